"""A comparison of images as text."""

from collections.abc import Iterator

from leastwise.errors import counted
from leastwise.report.text.layout import number, section, table
from leastwise.results.images import Fidelity, ImageComparison

_MOST_IMAGES = 20


def render(result: ImageComparison) -> Iterator[list[str]]:
    first, several = result.images[0], len(result.images) > 1
    size = counted(len(result.images), "image") if several else f"{first.width} x {first.height}"
    yield [f"{result.other} against {result.reference}", f"{size}, peak {result.peak:g}"]
    channels = result.channels if len(result.channels) > 1 else {}
    yield _table({"pooled" if several else "overall": result.overall, **channels})
    if several:
        rows = [
            ["pooled PSNR", f"{_decibels(result.overall.psnr)} dB", "from the MSE of all pixels"],
            ["mean PSNR", f"{_decibels(result.mean_psnr)} dB", "the mean of each image's PSNR"],
        ]
        yield table(rows, "<><")
        worst = sorted(result.images, key=lambda pair: pair.overall.psnr)[:_MOST_IMAGES]
        title = "Worst first" if len(worst) == len(result.images) else f"The {len(worst)} worst"
        yield [title, *_table({pair.name: pair.overall for pair in worst})]
    else:
        yield [f"  The largest difference is {first.max_error:g}."]
    yield section("Notes", result.notes)


def _table(figures: dict[str, Fidelity]) -> list[str]:
    rows = [[n, number(f.mse), _decibels(f.snr), _decibels(f.psnr)] for n, f in figures.items()]
    return table([["", "MSE", "SNR, dB", "PSNR, dB"], *rows], "<>>>")


def _decibels(value: float) -> str:
    return f"{value:.3f}" if value == value else "-"
