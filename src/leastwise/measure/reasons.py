"""Why a figure is undefined or infinite, in the words that warnings and notes share."""

CONSTANT = "R² is undefined: the actual values are all the same, so there is nothing to explain."
NO_SIGNAL = "SNR is undefined: the actual values are all 0."
NO_NOISE = "There is no error, so the ratio of signal to noise is infinite."
OVERFLOW = "The mean loss is too large for a float, and is given as infinite. Use larger units."


def zero_actual(place: str) -> str:
    return f"MAPE is undefined: it divides by the actual value, which is 0 at {place}."


def ruled_out(place: str) -> str:
    return (
        f"Log loss is infinite: the actual class was given probability 0 at {place}. To bound it, "
        "pass a least probability such as clip=1e-15 (--clip)."
    )
