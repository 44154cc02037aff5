"""The axis of a probe in plant.toml: the wavenumber or wavelength of each channel, in the order that it sends them."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Discriminator, Tag, model_validator

from softassay.config.fields import Node, Section


def _check_length(channels: int) -> None:
    # The command's help imports this module, and must not wait for NumPy.
    from softassay_models.data.spectra import MAX_CHANNELS, MIN_CHANNELS

    if not MIN_CHANNELS <= channels <= MAX_CHANNELS:
        raise ValueError(f"an axis needs {MIN_CHANNELS} to {MAX_CHANNELS:,} channels, but this has {channels:,}")


def checked_axis(positions: Sequence[float]) -> Sequence[float]:
    """Return the axis. Raises ValueError unless it has a usual length, and only rises or only falls."""
    _check_length(len(positions))
    rising = positions if positions[0] < positions[-1] else positions[::-1]
    if not math.isfinite(rising[-1] - rising[0]) or not all(one < later for one, later in pairwise(rising)):
        raise ValueError("the numbers of an axis must all rise or all fall, and none may be repeated or missing")
    return positions


def even_axis(first: float, last: float, channels: int) -> Sequence[float]:
    """Return an axis in equal steps, or raise ValueError."""
    _check_length(channels)
    step = (last - first) / (channels - 1)
    return checked_axis([*(first + index * step for index in range(channels - 1)), last])


class EvenAxis(Section):
    """An axis in equal steps. The number of channels is stated, so that a spectrum of another length is noticed."""

    first: float
    last: float
    channels: int

    @property
    def positions(self) -> Sequence[float]:
        return even_axis(self.first, self.last, self.channels)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        even_axis(self.first, self.last, self.channels)
        return self


class AxisNode(Section):
    """A node whose array is the axis."""

    node: Node


def _form_of(given: Any) -> str:
    if isinstance(given, list | tuple):
        return "list"
    return "server" if isinstance(given, AxisNode) or (isinstance(given, dict) and "node" in given) else "range"


Axis = Annotated[
    Annotated[EvenAxis, Tag("range")]
    | Annotated[AxisNode, Tag("server")]
    | Annotated[tuple[float, ...], AfterValidator(checked_axis), Tag("list")],
    Discriminator(_form_of),
]
