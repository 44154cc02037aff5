"""The spectra of a prediction request."""

from collections.abc import Sequence

import numpy as np

from softassay.common.errors import UserError
from softassay.config.axes import checked_axis
from softassay.store.spectra import Spectrum
from softassay_models.data.arrays import Floats
from softassay_models.data.spectra import Spectra

SPECTRA, AXIS = "spectra", "axis"


def request_spectra(
    axis: Sequence[float] | None, ages: Floats, rows: Sequence[Sequence[float | None] | Floats | None]
) -> Spectra | None:
    """Return the spectra of those rows that have one. Each is taken as measured at its row's age."""
    given = {index: row for index, row in enumerate(rows) if row is not None}
    if not given:
        return None
    if axis is None:
        raise UserError(f"spectra need their {AXIS}: give the wavenumber or wavelength of each channel")
    try:
        positions = np.array(checked_axis(axis), float)
    except ValueError as error:
        raise UserError(str(error)) from None
    for index, row in given.items():
        if len(row) != len(axis):
            raise UserError(f"the spectrum of row {index} has {len(row):,} channels, but the axis has {len(axis):,}")
    spectra = [Spectrum.of(0, positions, np.asarray(row, float)) for row in given.values()]
    return Spectra(spectra[0].axis, ages[list(given)], np.array([each.intensities for each in spectra]))
