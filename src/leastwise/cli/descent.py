"""The flags of gradient descent and networks."""

from dataclasses import dataclass
from typing import Annotated, Any

from leastwise.cli.flags import Option
from leastwise.errors import LeastwiseError


def _sizes(text: str) -> tuple[int, ...]:
    words = text.replace(",", " ").replace("x", " ").split()
    if not all(word.removeprefix("-").isdecimal() for word in words):
        raise LeastwiseError(f"--hidden takes the layers' sizes, such as 64,64, not {text!r}.")
    return tuple(map(int, words))


def _batch(text: str) -> int | str:
    return int(text) if text.removeprefix("-").isdecimal() else text


def _share_or_file(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _descent(help: str, **more: Any) -> Any:
    return Option(help=help, section="Gradient descent", **more)


def _network(help: str, **more: Any) -> Any:
    return Option(help=help, section="Networks and autoencoders", **more)


@dataclass(frozen=True)
class DescentFlags:
    loss: Annotated[
        str | None,
        _descent(
            "squared, absolute, huber, pinball or squared-log; for classes, cross-entropy or "
            "squared. Any but the usual one is minimised by descent.",
            metavar="NAME",
        ),
    ] = None
    quantile: Annotated[float | None, _descent("The pinball loss's quantile.")] = None
    delta: Annotated[float | None, _descent("The error at which Huber's loss turns linear.")] = None
    method: Annotated[
        str | None, _descent("Train by descent: plain, momentum or adam.", metavar="NAME")
    ] = None
    rate: Annotated[float | None, _descent("The learning rate. By default, from the data.")] = None
    batch: Annotated[
        Any, _descent("The rows in a step: 128 by default, or full.", parser=_batch, metavar="ROWS")
    ] = None
    epochs: Annotated[int | None, _descent("The most passes over the rows.")] = None
    patience: Annotated[
        int | None, _descent("Stop after this many epochs with no better validation loss.")
    ] = None
    validation: Annotated[
        Any,
        _descent(
            "The rows that early stopping watches.", parser=_share_or_file, metavar="SHARE|FILE"
        ),
    ] = None
    schedule: Annotated[
        str | None, _descent("How the rate runs: constant, linear or inverse.", metavar="NAME")
    ] = None
    momentum: Annotated[float | None, _descent("The share of a step that the next keeps.")] = None
    tolerance: Annotated[
        float | None, _descent("Stop once the loss can fall by only this share.")
    ] = None
    hidden: Annotated[
        Any, _network("The hidden layers, such as 64,64.", parser=_sizes, metavar="SIZES")
    ] = None
    activation: Annotated[
        str | None, _network("relu, tanh, sigmoid or linear.", metavar="NAME")
    ] = None
    restarts: Annotated[int | None, _network("Train this often, and keep the best.")] = None
    scale: Annotated[
        bool | None, _network("Whether a penalty, autoencoder or map sees standardised columns.")
    ] = None
    unusual: Annotated[int | None, _network("How many of the most unusual rows to list.")] = None
