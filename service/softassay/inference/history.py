"""What earlier rows of a batch leave behind for later ones, in every stage from raw tags to estimates."""

from collections.abc import Mapping

import numpy as np

from softassay.formulas.inputs import calculation_for
from softassay.preparation.totalisers import BatchTotals
from softassay_models.data.arrays import Bools, Floats
from softassay_models.data.conditions import Conditions
from softassay_models.data.ledger import Ledger, condition_entries
from softassay_models.data.spectra import Spectra
from softassay_models.sensor_model import SensorModel
from softassay_models.spectral.calibration import TIME

_NOTHING: Floats = np.empty(0)


class History:
    """One batch's history. Its size depends on the model alone, and not on the number of rows."""

    plant_names: Mapping[str, str] | None = None

    def __init__(self, model: SensorModel, conditions: Conditions) -> None:
        self.first_h = self.last_h = np.nan
        self.model_state = model.start_batch(Ledger(conditions=condition_entries(conditions)) if conditions else None)
        self.calculation = calculation = calculation_for(model.card)
        self.formula_state = calculation.program.start()[0] if calculation else _NOTHING
        self.formula_conditions = calculation.numbers(conditions) if calculation else _NOTHING
        self._totals = BatchTotals.of(model.raw_tags) if any(tag.totaliser for tag in model.raw_tags) else None
        self._calibration = model.calibration
        self._last_spectrum = np.full(model.calibration.width, np.nan) if model.calibration else _NOTHING

    def take_rows(self, table: Floats) -> Bools | None:
        """Count the totalisers of the next rows in place, and return which readings (rows, raw tags) are uncertain."""
        if np.isnan(self.first_h):
            self.first_h = table[0, 0]
        self.last_h = table[-1, 0]
        if self._totals is None:
            return None
        # Only a row at inoculation shows where a totaliser began. Otherwise it is taken as counted from there.
        readings = table[:, 1:]
        readings[:] = self._totals.count(readings) if self.first_h == 0 else self._totals.unwrap(readings)
        return self._totals.with_uncertain(np.zeros(readings.shape, bool))

    def take_spectra(self, spectra: Spectra | None, age: Floats) -> Floats | None:
        """Return the calibration's values (rows, width) of the spectrum that each of the next rows holds."""
        if self._calibration is None:
            return None
        calibrated = self._calibration.framed(spectra, age)
        calibrated[np.isnan(calibrated[:, TIME])] = self._last_spectrum
        self._last_spectrum = calibrated[-1]
        return calibrated

    def _parts(self) -> list[Floats]:
        ages, totals = np.array([self.first_h, self.last_h]), self._totals.save() if self._totals else _NOTHING
        return [ages, self.model_state.save(), self.formula_state, totals, self._last_spectrum]

    def save(self) -> Floats:
        return np.concatenate(self._parts())

    def load(self, saved: Floats) -> None:
        """Go on from what `save` gave. Raises ValueError if that has another size or layout."""
        parts, end = [], 0
        for part in self._parts():
            parts.append(saved[end : (end := end + len(part))])
        if end != len(saved):
            raise ValueError("the state has another size")
        (self.first_h, self.last_h), model_state, self.formula_state, totals, self._last_spectrum = parts
        self.model_state.load(model_state)
        if self._totals:
            self._totals.load(totals)
