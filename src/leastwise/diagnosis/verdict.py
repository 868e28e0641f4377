"""The verdict, and its words."""

from collections.abc import Sequence

from leastwise.diagnosis.budget import Shares
from leastwise.errors import counted, listing
from leastwise.results.diagnosis import Verdict

#: A share of the loss counts from here.
MATERIAL_SHARE = 0.15
#: Finding nothing wrong shows little below this many rows, or if bias may be as large as this.
_TOO_FEW, _IN_DOUBT = 30, 0.4


def judge(shares: Shares, signal: bool | None, rows: int) -> Verdict:
    if not signal:
        return "unclear" if signal is None else "no_signal"
    large = {n for n in ("bias", "variance") if getattr(shares, n).value >= MATERIAL_SHARE}
    counts = large & shares.resolved
    if counts:
        return "both" if len(counts) == 2 else "underfit" if "bias" in counts else "overfit"
    doubtful = large or shares.bias.high > _IN_DOUBT or rows < _TOO_FEW
    return "unclear" if doubtful else "good"


def of_quantile(quantile: float) -> str:
    return (
        f"The model aims at the {quantile:g} quantile, and so misses the mean on purpose: its "
        "squared error gives no verdict. To see what its terms miss, diagnose it with the squared "
        "loss."
    )


def in_words(
    verdict: Verdict, straight: bool, rows: int, tried: Sequence[str], separated: bool
) -> str:
    """`straight` is whether the model is a straight line in its columns."""
    model = "A straight line" if straight else "The model"
    misses = f"{model} misses a pattern in these data"
    follows = "follows chance in its training rows"
    left = "Most of the error is noise, as far as these columns go"
    return {
        "underfit": f"{misses}. More rows will not mend that.",
        "overfit": f"The model {follows}. More rows would help, or a simpler model.",
        "both": f"{misses}, and also {follows}.",
        "no_signal": "Nothing tried beats the baseline. Signal: none detectable in "
        f"{counted(rows, 'row')}.",
        "unclear": f"The model has found something, but these {counted(rows, 'row')} hold too "
        "few independent ones to tell what limits it.",
        "exact": "The model gives the target exactly, to within rounding.",
        "good": ("The model separates the classes, and leaves little error" if separated else left)
        + (f": little is gained by {listing(tried)}." if tried else "."),
    }[verdict]
