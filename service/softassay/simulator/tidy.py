"""Simulated batches as the tidy files that `train`, `evaluate` and `import` read."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from softassay.common.errors import UserError
from softassay.common.files import write_atomically
from softassay.simulator.lab import Samples
from softassay.simulator.pensim import ANALYTES, TAGS, Run


def batch_name(index: int) -> str:
    """Return the name of a batch: B001 for index 0."""
    return f"B{index + 1:03d}"


def write_tidy(folder: Path, runs: Sequence[Run], samples: Sequence[Samples]) -> None:
    """Write online.csv, assays.csv, conditions.csv, truth.csv and, if the runs have spectra, spectra.csv.

    `samples` has one entry for each run.
    """
    if len(runs) != len(samples):
        raise ValueError(f"{len(runs)} runs need as many sets of samples, not {len(samples)}")
    files = {
        "online.csv": _csv(TAGS, [(run.time_h, run.tags) for run in runs]),
        "assays.csv": _csv(ANALYTES, [(drawn.time_h, drawn.values) for drawn in samples]),
        "conditions.csv": _conditions_csv(runs),
        "truth.csv": _csv(ANALYTES, [(run.time_h, run.truth) for run in runs]),
    }
    if spectra := [run.spectra for run in runs if run.spectra is not None]:
        channels = [f"{wavenumber:g}" for wavenumber in spectra[0].axis]
        files["spectra.csv"] = _csv(channels, [(each.time_h, each.intensities.astype(np.int32)) for each in spectra])
    try:
        for name, content in files.items():
            write_atomically(folder / name, content)
    except OSError as error:
        raise UserError(f"Cannot write into {folder}: {error.strerror}. Name a folder that you may write to.") from None


def _conditions_csv(runs: Sequence[Run]) -> bytes:
    rows = [{"batch": batch_name(index), **run.conditions} for index, run in enumerate(runs)]
    return pl.DataFrame(rows).write_csv().encode()


def _csv(columns: Iterable[str], batches: Sequence[tuple[NDArray[np.floating], NDArray[np.number]]]) -> bytes:
    tables = [
        pl.DataFrame({"batch": batch_name(index), "time_h": time_h, **dict(zip(columns, values.T, strict=True))})
        for index, (time_h, values) in enumerate(batches)
    ]
    return pl.concat(tables).write_csv().encode()
