import json

import imagecodecs
import numpy as np
import pytest
import tifffile
from skimage.metrics import peak_signal_noise_ratio

import leastwise as lw

generator = np.random.default_rng(0)
DEEP = generator.integers(0, 2**16, (20, 30, 3), np.uint16)
SHALLOW = (DEEP >> 8).astype(np.uint8)


def save(path, image):
    path.parent.mkdir(exist_ok=True)
    write = tifffile.imwrite if path.suffix == ".tif" else imagecodecs.imwrite
    write(path, np.ascontiguousarray(image))
    return path


@pytest.mark.parametrize(
    ("image", "other", "suffix", "peak"),
    [
        (SHALLOW, SHALLOW[::-1], "png", None),
        (DEEP, DEEP ^ 1, "png", None),
        (DEEP[..., 0], DEEP[..., 1], "tif", None),
        (np.float32(DEEP / 2**16), np.float32(DEEP[::-1] / 2**16), "tif", 1),
    ],
)
def test_files_are_read_at_full_depth(image, other, suffix, peak, tmp_path):
    files = save(tmp_path / f"a.{suffix}", image), save(tmp_path / f"b.{suffix}", other)
    result = lw.compare_images(*files, peak=peak)
    expected = peak_signal_noise_ratio(
        image * np.float64(1), other * np.float64(1), data_range=result.peak
    )
    assert result.peak == (peak or np.iinfo(image.dtype).max)
    assert result.overall.psnr == pytest.approx(expected, rel=1e-12)
    assert result.overall.snr == pytest.approx(lw.snr(image, other), rel=1e-12)
    each = lw.mse(np.atleast_3d(image), np.atleast_3d(other), per_output=True)
    assert [channel.mse for channel in result.channels.values()] == pytest.approx(each)


def test_folders_give_the_pooled_and_the_mean_psnr(tmp_path, run):
    for name, rows, error in (("x", 20, 1), ("y", 10, 8)):
        save(tmp_path / "a" / f"{name}.png", SHALLOW[:rows])
        save(tmp_path / "b" / f"{name}.tif", SHALLOW[:rows] ^ error)
    arguments = ("images", tmp_path / "a", tmp_path / "b")
    result = json.loads(run(*arguments, "--json", "--difference", tmp_path / "where").out)
    assert result["overall"]["psnr"] == pytest.approx(10 * np.log10(255**2 / 22))
    assert result["mean_psnr"] == pytest.approx(10 * np.log10(255**2 / 8))
    assert len(list((tmp_path / "where").iterdir())) == 2
    assert all(words in run(*arguments).out for words in ("pooled PSNR", "mean PSNR", "peak 255"))
    assert "among the inputs" in run(*arguments, "--difference", tmp_path / "b").err
    (tmp_path / "b" / "y.tif").unlink()
    assert "has no image to match" in run(*arguments).err


def test_the_picture_shows_the_least_difference_and_never_replaces_an_input(tmp_path):
    other = DEEP.copy()
    other[3, 4, 0] ^= 1
    other[5, 6, 2] ^= 2**15
    files = save(tmp_path / "a.png", DEEP), save(tmp_path / "b.png", other)
    lw.compare_images(*files, difference=tmp_path / "where.png")
    picture = imagecodecs.imread(tmp_path / "where.png")
    assert np.argwhere(picture.any(axis=2)).tolist() == [[3, 4], [5, 6]]
    with pytest.raises(lw.LeastwiseError, match="is an input"):
        lw.compare_images(*files, difference=files[1])


def test_an_unused_alpha_channel_changes_nothing(tmp_path):
    opaque = np.dstack([SHALLOW, np.full((20, 30), 255, np.uint8)])
    result = lw.compare_images(save(tmp_path / "a.png", opaque), SHALLOW ^ 3)
    assert result.overall == lw.compare_images(SHALLOW, SHALLOW ^ 3).overall


def test_identical_images_have_no_finite_psnr():
    result = lw.compare_images(SHALLOW, SHALLOW).to_dict()
    assert result["overall"] == {"mse": 0, "snr": None, "psnr": None}
    assert "identical" in result["notes"][0]


@pytest.mark.parametrize(
    ("other", "peak", "message"),
    [
        (SHALLOW[:10], None, "30 x 20 x 3, but other is 30 x 10 x 3"),
        (SHALLOW[..., 0], None, "30 x 20 x 1"),
        (DEEP, None, "8 bits, but other has 16"),
        (SHALLOW / 255, None, "PSNR needs the peak"),
        (np.where(DEEP[2, 3, 1] == DEEP, np.nan, 1), 1, "nan at row 2, column 3, channel 1"),
        ("nowhere.png", None, "no file or folder"),
        (__file__, None, "Cannot read"),
    ],
)
def test_bad_input(other, peak, message):
    with pytest.raises(lw.LeastwiseError, match=message):
        lw.compare_images(SHALLOW, other, peak=peak)
