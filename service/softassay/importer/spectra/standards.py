"""Tables of calibration standards, joined and brought into the analytes' units."""

from collections.abc import Mapping, Sequence

import numpy as np

from softassay.common.errors import UserError
from softassay.common.units import linear
from softassay.importer.spectra.channels import on_one_axis
from softassay.importer.spectra.wide import StandardsTable
from softassay.preparation.names import find_name, look_up
from softassay_models.data.arrays import Floats
from softassay_models.data.card import Variable
from softassay_models.data.spectra import Standards


def standards_of(
    tables: Sequence[StandardsTable], analytes: Sequence[Variable], molar_masses: Mapping[str, float]
) -> tuple[Standards, list[str]]:
    """Return the standards that have a concentration of one of the analytes, and notes on them."""
    axis, intensities, notes = on_one_axis([table.block for table in tables], "the standards")
    assays = np.vstack(
        [np.column_stack([_concentrations(table, each, molar_masses) for each in analytes]) for table in tables]
    )
    is_known = ~np.isnan(assays).all(axis=1)
    if not is_known.any():
        names = dict.fromkeys(name for table in tables for name in table.sheet.units)
        wanted = " or ".join(each.name for each in analytes)
        raise UserError(f"the standards have no concentration of {wanted}; they have {', '.join(names)}")
    if not is_known.all():
        notes.append(f"left out, because they have no concentration: {(~is_known).sum()} of the standards")
    return Standards(axis, intensities[is_known], assays[is_known]), notes


def _concentrations(table: StandardsTable, analyte: Variable, molar_masses: Mapping[str, float]) -> Floats:
    sheet = table.sheet
    if (name := find_name(analyte.name, sheet.units)) is None:
        return np.full(len(sheet.rows), np.nan)
    if name in sheet.problems:
        raise UserError(sheet.problems[name])
    try:
        scale, offset = linear(sheet.units[name], analyte.unit, look_up(name, molar_masses))
    except UserError as error:
        raise UserError(f"{sheet.name}, column {name}: {error}") from None
    return (sheet.rows[name] * scale + offset).to_numpy()
