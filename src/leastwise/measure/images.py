"""MSE, SNR and PSNR of images against their references, overall and for each channel."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from leastwise.data.frames import as_array
from leastwise.data.table import Array
from leastwise.data.writing import check_output
from leastwise.engine import progress
from leastwise.engine.loop import merge
from leastwise.engine.threads import map_in_order
from leastwise.errors import LeastwiseError, listing
from leastwise.losses import absolute
from leastwise.measure.batches import Batch
from leastwise.measure.floats import decibels, peak_of
from leastwise.measure.image_files import matching_files, read_image, write_difference
from leastwise.measure.sources import from_arrays
from leastwise.results.images import Fidelity, ImageComparison, ImagePair
from leastwise.summaries.picks import Highest, Keyed

_CHANNELS = {1: "grey", 2: "grey alpha", 3: "red green blue", 4: "red green blue alpha"}


def compare_images(
    reference: Any,
    other: Any,
    *,
    peak: float | None = None,
    difference: str | os.PathLike[str] | None = None,
) -> ImageComparison:
    """Compare two images, or the images of two folders, which are paired by name.

    An image is a file or an array: height by width, or height by width by channels. PSNR is
    10 log10(peak² / MSE), and the peak must be given unless the images have 8 or 16 bits.
    `difference` is a PNG file, or for folders a folder, in which to draw where they differ.

    >>> round(compare_images(np.uint8([[10, 200]]), np.uint8([[42, 8]])).overall.psnr, 3)
    5.356
    """
    sides = [
        Path(x).expanduser() if isinstance(x, str | os.PathLike) else x for x in (reference, other)
    ]
    folders = [isinstance(side, Path) and side.is_dir() for side in sides]
    for side in sides:
        if isinstance(side, Path) and not side.exists():
            raise LeastwiseError(f"There is no file or folder {side}.")
    if folders[0] != folders[1]:
        raise LeastwiseError("Give two images or two folders, not one of each.")
    titles = [
        str(s) if isinstance(s, Path) else n
        for s, n in zip(sides, ("reference", "other"), strict=True)
    ]
    pairs = matching_files(*sides) if folders[0] else {titles[1]: (sides[0], sides[1])}
    pictures = _pictures(difference, list(pairs), sides, folders[0])
    jobs, measured = [(name, *pair, pictures.get(name)) for name, pair in pairs.items()], []
    with progress.task("Comparing", len(jobs), "images") as advance:
        for found in map_in_order(lambda job: _measure(peak, *job), jobs):
            measured.append(found)
            advance(1)
    return _pooled(titles, measured, difference)


def _pictures(
    difference: Any, names: list[str], sides: list[Any], folders: bool
) -> dict[str, Path]:
    """Where to draw each pair's difference, once it is sure that no input would be lost."""
    if difference is None:
        return {}
    target = Path(difference).expanduser()
    if not folders:
        check_output(target, [side for side in sides if isinstance(side, Path)])
        if target.suffix.lower() != ".png":
            raise LeastwiseError(f"The picture is a PNG, so its name must end in .png: {target}.")
        return {names[0]: target}
    if any(target.resolve().is_relative_to(side.resolve()) for side in sides):
        raise LeastwiseError(f"{target} is among the inputs. Name a folder outside them.")
    pictures = {name: target / f"{name}.difference.png" for name in names}
    for folder in {picture.parent for picture in pictures.values()}:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise LeastwiseError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    return pictures


@dataclass(frozen=True)
class _Measured:
    """`sums` holds the count, squared error and squared signal of each channel."""

    pair: ImagePair
    sums: Keyed
    peak: float
    opaque: bool


def _measure(
    peak: float | None, name: str, first: Any, second: Any, picture: Path | None
) -> _Measured:
    given = {"reference": first, "other": second}
    titles = [str(side) if isinstance(side, Path) else role for role, side in given.items()]
    loaded = list(map_in_order(lambda job: _load(*job), zip(given.values(), titles, strict=True)))
    (a, b), opaque = [image for image, _ in loaded], False
    if any(clear for _, clear in loaded) and all(c or i.shape[2] % 2 for i, c in loaded):
        (a, b), opaque = [image[..., :-1] if clear else image for image, clear in loaded], True
    if a.shape != b.shape:
        sizes = [f"{x.shape[1]} x {x.shape[0]} x {x.shape[2]}" for x in (a, b)]
        raise LeastwiseError(
            f"{titles[0]} is {sizes[0]}, but {titles[1]} is {sizes[1]} (width x height x "
            "channels). Images must be the same size: nothing is resized."
        )
    if a.dtype.kind == b.dtype.kind == "u" and a.dtype.itemsize != b.dtype.itemsize and not peak:
        raise LeastwiseError(
            f"{titles[0]} has {8 * a.itemsize} bits, but {titles[1]} has {8 * b.itemsize}. Convert "
            "one, or give peak= (--peak) if their values are on one scale."
        )
    used = peak_of(peak, a.dtype, b.dtype)
    source = from_arrays({"actual": a, "predicted": b})
    quick = partial(_byte_sums, a.shape[2]) if a.dtype == b.dtype == np.uint8 else None
    totals, largest = source.summarise(partial(_sums, a.shape[2]), chunk=2**16, quick=quick)
    channels = _CHANNELS.get(a.shape[2], "").split() or map(str, range(a.shape[2]))
    sums = Keyed(zip(channels, totals.T, strict=True))
    if picture is not None:
        write_difference(
            picture, _distances(a, b), [x for x in (first, second) if isinstance(x, Path)]
        )
    overall, by_channel = _fidelities(sums, used)
    pair = ImagePair(name, len(a), a.shape[1], overall, by_channel, float(largest.chosen()[0, 0]))
    return _Measured(pair, sums, used, opaque)


def _load(side: Any, title: str) -> tuple[Array, bool]:
    """An image as height by width by channels, and whether it is a file with an unused alpha."""
    image = read_image(side) if isinstance(side, Path) else as_array(side, title)
    if image.ndim not in (2, 3) or image.dtype.kind not in "fiub" or not image.size:
        raise LeastwiseError(
            f"{title} is not one image: it holds {image.dtype.name} in the shape {image.shape}."
        )
    image = np.atleast_3d(image)
    if image.dtype.kind == "f" and not np.isfinite([image.min(), image.max()]).all():
        at = tuple(np.argwhere(~np.isfinite(image))[0].tolist())
        raise LeastwiseError(
            f"{title} is {image[at]} at row {at[0]}, column {at[1]}, channel {at[2]}. "
            "Every value must be finite."
        )
    # Counting a channel that cannot differ would add 1.25 dB to the same picture saved as RGB.
    has_alpha = isinstance(side, Path) and image.dtype.kind == "u" and image.shape[2] in (2, 4)
    return image, has_alpha and bool(image[..., -1].min() == np.iinfo(image.dtype).max)


def _sums(channels: int, batch: Batch) -> tuple[Array, Highest]:
    actual, predicted = batch.columns["actual"], batch.columns["predicted"]
    return _by_channel(channels, actual, absolute.value(actual, predicted))


def _byte_sums(channels: int, batch: Batch) -> Any:
    """The same for 8 bits, in float32, which holds a sum of 256 such squares exactly."""
    whole = None
    for some in batch.cut(min(256, 2**18 // batch.columns["actual"][0].size + 1)):
        a, b = some.columns["actual"], some.columns["predicted"]
        sizes = np.maximum(a, b) - np.minimum(a, b)
        whole = merge(whole, _by_channel(channels, np.float32(a), np.float32(sizes)))
    return whole


def _by_channel(channels: int, actual: Any, sizes: Any) -> tuple[Array, Highest]:
    rows = (values.reshape(len(values), -1) for values in (sizes, actual))
    columns = np.array([np.einsum("ij,ij->j", values, values) for values in rows], float)
    sums = np.ones(columns.shape[1] // channels) @ columns.reshape(2, -1, channels)
    counts = np.full(channels, actual.size // channels)
    return np.vstack([counts, sums]), Highest.of(1, sizes.max(keepdims=True).ravel())


def _distances(first: Array, second: Array) -> Array:
    """Each pixel's largest difference in any channel."""
    rows = (np.abs(x - y.astype(float)) for x, y in zip(first, second, strict=True))
    return np.array([reduce(np.maximum, row.T) for row in rows])


def _fidelities(sums: Keyed, peak: float) -> tuple[Fidelity, dict[str, Fidelity]]:
    def fidelity(count: float, noise: float, signal: float) -> Fidelity:
        snr = decibels(signal, noise) if signal else math.nan
        return Fidelity(noise / count, snr, decibels(peak * peak, noise / count))

    by_channel = {name: fidelity(*own.tolist()) for name, own in sums.items()}
    return fidelity(*np.sum(list(sums.values()), axis=0).tolist()), by_channel


def _pooled(titles: list[str], measured: Sequence[_Measured], difference: Any) -> ImageComparison:
    peak, sums, pairs = measured[0].peak, Keyed(), [one.pair for one in measured]
    for one in measured:
        sums = sums.merge(one.sums)
        if one.peak != peak:
            raise LeastwiseError(
                f"{pairs[0].name} has the peak {peak:g}, but {one.pair.name} has {one.peak:g}, so "
                "they cannot be pooled. Compare each depth in its own folder."
            )
    overall, channels = _fidelities(sums, peak)
    figures = [f for pair in pairs for f in (pair.overall, *pair.channels.values())]
    notes = ["The alpha channel is fully opaque, and is left out."] * any(
        m.opaque for m in measured
    )
    if same := [pair.name for pair in pairs if not pair.overall.mse]:
        which = f" for {listing(same, most=3)}, and so is the mean PSNR" if len(pairs) > 1 else ""
        notes.append(f"The images are identical, so SNR and PSNR are infinite{which}.")
    elif not all(figure.mse for figure in figures):
        notes.append("SNR and PSNR are infinite for a channel that is identical in both images.")
    if any(math.isnan(figure.snr) for figure in figures):
        notes.append("SNR is undefined where the reference is 0 throughout.")
    if difference is not None:
        notes.append(
            f"Drawn in {difference}: black where the images agree, then red and yellow, to white "
            "at an image's largest difference."
        )
    mean = sum(pair.overall.psnr for pair in pairs) / len(pairs)
    return ImageComparison(titles[0], titles[1], peak, overall, channels, mean, pairs, notes)
