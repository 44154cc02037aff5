"""How well a formula does as a sensor that has no past batches, on tidy files.

    python benchmarks/day_one.py FOLDER FORMULA ANALYTE LAB_DELAY_H

Each assay is compared with the estimate at its sampling time, which was made before that assay was known.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from softassay.importer.calculated_tags import formulas_of
from softassay.importer.datasets import Dataset
from softassay.offline.predictions import Predictions
from softassay.sensors.formula_sensors.building import build_model
from softassay_models.data.arrays import rmse
from softassay_models.data.estimates import Quality


def main(folder: Path, formula: str, analyte: str, lab_delay_h: float) -> None:
    dataset = Dataset.read([folder / "online.csv"], [folder / "assays.csv"])
    (output,) = dataset.analytes([analyte], {})
    model = build_model(formula, output, {}, formulas_of(dataset, {}, [output]))
    predictions, tables = Predictions.of(model, dataset, lab_delay_h), []
    for name, batch in predictions.batches.items():
        ages, assays = batch.assay_time_h, batch.assays[:, 0]
        ledger = replace(batch.ledger(lab_delay_h), earlier=predictions.earlier[name])
        found = model.predict(batch, ages, ledger)[:, 0]
        last_known = np.r_[np.nan, assays][np.searchsorted(ages + lab_delay_h, ages)]
        covered = (found.lower <= assays) & (assays <= found.upper)
        tables.append(np.column_stack([found.quality, found.value - assays, last_known - assays, covered]))
    for label, table in (("first batch", tables[0]), ("all batches", np.vstack(tables))):
        quality, error, holding_error, covered = table.T
        for which, rows in (("with a value", quality != Quality.BAD), ("good", quality == Quality.GOOD)):
            line = f"{label}, {which}: {rows.sum()} of {len(rows)} assays"
            if rows.any():
                holding = rmse(holding_error[rows & np.isfinite(holding_error)])
                line += f", RMSE {rmse(error[rows]):.3g} (last assay {holding:.3g}), covered {covered[rows].mean():.0%}"
            print(line)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], float(sys.argv[4]))
