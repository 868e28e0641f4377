"""Images from files and folders at their full depth, and pictures of their differences."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from leastwise.data.table import Array
from leastwise.data.writing import atomic
from leastwise.errors import LeastwiseError, listing, require

# The codec for each suffix. A file is also tried with the others, in case it is misnamed.
_CODECS = {
    ".png": "png",
    ".jpg": "jpeg8",
    ".jpeg": "jpeg8",
    ".tif": "tiff",
    ".tiff": "tiff",
    ".webp": "webp",
    ".bmp": "bmp",
    ".gif": "gif",
    ".jp2": "jpeg2k",
    ".jxl": "jpegxl",
    ".avif": "avif",
    ".npy": "",
}


def read_image(path: Path) -> Array:
    """An image as height by width, or height by width by channels."""
    try:
        if path.suffix.lower() == ".npy":
            return np.asarray(np.load(path, allow_pickle=False))
        data = path.read_bytes()
    except (OSError, ValueError, EOFError) as error:
        reason = getattr(error, "strerror", None) or "it is not an array of numbers"
        raise LeastwiseError(f"Cannot read {path}: {reason}.") from error
    imagecodecs = require("imagecodecs", "images")
    codecs = dict.fromkeys([_CODECS.get(path.suffix.lower()), *_CODECS.values()])

    # By default only a TIFF's first page would be read, and the others silently left out.
    def all_pages(encoded: bytes) -> Array:
        return np.asarray(imagecodecs.tiff_decode(encoded, index=None))

    decoders = [all_pages if codec == "tiff" else codec for codec in codecs if codec]
    try:
        image = np.asarray(imagecodecs.imread(data, codec=decoders))
    except (ValueError, MemoryError) as error:
        raise LeastwiseError(
            f"Cannot read {path}: it is damaged, too large, or not one of "
            f"{listing(_CODECS, most=20)}."
        ) from error
    image = image[0] if image.ndim == 4 and len(image) == 1 else image
    planar = image.ndim == 3 and len(image) <= 4 < image.shape[2]
    return np.moveaxis(image, 0, -1) if planar else image


def matching_files(reference: Path, other: Path) -> dict[str, tuple[Path, Path]]:
    """The images of two folders, paired by their paths inside them, less the suffix if need be."""
    files = [_images_in(reference), _images_in(other)]
    if files[0].keys() != files[1].keys():
        stems = [{os.path.splitext(name)[0]: path for name, path in f.items()} for f in files]
        files = stems if list(map(len, stems)) == list(map(len, files)) else files
    for own, theirs, folder in zip(files, files[::-1], (other, reference), strict=True):
        if lone := [own[name] for name in own if name not in theirs]:
            raise LeastwiseError(f"{folder} has no image to match {listing(lone, most=3)}.")
    return {name: (path, files[1][name]) for name, path in files[0].items()}


def _images_in(folder: Path) -> dict[str, Path]:
    found = {
        path.relative_to(folder).as_posix(): path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in _CODECS and path.is_file()
    }
    found = {name: path for name, path in found.items() if "/." not in f"/{name}"}
    if not found:
        raise LeastwiseError(f"There are no images in {folder}.")
    return found


def write_difference(path: Path, sizes: Array, inputs: Sequence[Path]) -> None:
    """A PNG that is black where the images agree, and runs through red and yellow to white."""
    # The root lifts small differences into sight, and rounding up keeps any from turning black.
    levels = np.ceil(255 * np.sqrt(sizes / (sizes.max() or 1))).astype(np.uint8)
    heat = (3 * np.arange(256)[:, None] - [0, 255, 510]).clip(0, 255).astype(np.uint8)
    encoded = require("imagecodecs", "images").png_encode(heat[levels], level=3)
    with atomic(path, inputs) as file:
        file.write(encoded)
