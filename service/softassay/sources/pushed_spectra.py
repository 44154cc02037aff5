"""A spectrum in a request: as a caller gives it, and checked against its probe."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from softassay.common.errors import UserError
from softassay.config.axes import checked_axis
from softassay.config.vessels import Tag
from softassay.live.pushed_rows import PushedSpectrum
from softassay_models.data.spectra import MAX_CHANNELS

_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Channels = Annotated[list[_Number | None], Field(max_length=MAX_CHANNELS, fail_fast=True)]


class SpectrumWithAxis(BaseModel):
    """A spectrum with the wavenumber or wavelength of each channel."""

    model_config = ConfigDict(extra="forbid")

    axis: Annotated[list[_Number], Field(max_length=MAX_CHANNELS, fail_fast=True)]
    intensities: Channels


class ProbeSpectra:
    """Checks the spectra that one push gives for one probe."""

    def __init__(self, name: str, vessel: str, tag: Tag) -> None:
        self._probe, self._axis = f"{name} of {vessel}", tag.stated_axis

    def checked(self, given: list[float | None] | SpectrumWithAxis | float | str) -> PushedSpectrum:
        if isinstance(given, SpectrumWithAxis):
            try:
                axis, intensities = checked_axis(given.axis), given.intensities
            except ValueError as error:
                raise UserError(f"the axis that was sent for {self._probe} cannot be used: {error}") from None
            whose, cure = "the axis that was sent with it", "send a number or null for each channel"
        elif not isinstance(given, list):
            raise UserError(f"{self._probe} is a probe; give its spectrum as a list of numbers")
        elif self._axis is None:
            raise UserError(
                f"{self._probe} has no axis in plant.toml; give it one there, "
                'or send {"axis": [...], "intensities": [...]}'
            )
        else:
            axis, intensities = self._axis, given
            whose, cure = "its axis in plant.toml", "correct that axis, or send the spectrum with its own"
        if len(intensities) != len(axis):
            raise UserError(
                f"a spectrum for {self._probe} has {len(intensities):,} channels, but {whose} has {len(axis):,}; {cure}"
            )
        return PushedSpectrum.of(axis, intensities)
