"""Stored spectra as the tidy table that `--spectra` reads."""

import numpy as np
import polars as pl
from sqlalchemy import Connection

from softassay.batches.spectra.reading import SpectraList


def spectra_table(db: Connection, listed: SpectraList) -> pl.DataFrame:
    """Return `batch`, `time_h`, `known_h` and a column for each channel."""
    spectra = listed.read(db)
    place = pl.DataFrame({"batch": listed.batch.name, "time_h": spectra.time_h, "known_h": listed.known_h})
    headings = [np.format_float_positional(channel, trim="-") for channel in spectra.axis]
    return place.hstack(pl.DataFrame(spectra.intensities, headings, orient="row", nan_to_null=True))
