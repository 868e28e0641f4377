"""What comparing images returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from leastwise.results.base import Result


@dataclass(frozen=True)
class Fidelity:
    """How close some values are to their reference. SNR and PSNR are in decibels."""

    mse: float
    snr: float
    psnr: float


@dataclass(frozen=True)
class ImagePair:
    """One image against its reference. `max_error` is the largest difference in any channel."""

    name: str
    height: int
    width: int
    overall: Fidelity
    channels: Mapping[str, Fidelity]
    max_error: float


@dataclass(frozen=True, repr=False)
class ImageComparison(Result):
    """`overall` and `channels` pool every pixel of every image; `mean_psnr` averages the images."""

    view = "images"

    reference: str
    other: str
    peak: float
    overall: Fidelity
    channels: Mapping[str, Fidelity]
    mean_psnr: float
    images: Sequence[ImagePair]
    notes: Sequence[str]
