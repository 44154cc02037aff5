"""The drawing of one probe's spectra in a report, with the bands that the batch's models use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from softassay.reports.charts import Chart
from softassay.trends.thinning import thinned_channels
from softassay_models.data.arrays import Floats

SHOWN_SPECTRA, CHANNELS, STRIP_CELLS = 8, 600, 150
SIZE = 700, 190


class ShownSpectrum(NamedTuple):
    time_h: float
    axis: Floats
    intensities: Floats
    fault: str


@dataclass(frozen=True)
class SpectraSection:
    probe: str
    count: int
    shown: Sequence[ShownSpectrum]
    """At least one. The last is the batch's last."""
    bands: Mapping[str, tuple[Floats, Floats]]
    """By analyte, a model's axis and how much the estimate rests on each channel."""
    problem: str | None = None

    @cached_property
    def chart(self) -> Chart:
        first, last = min(each.axis[0] for each in self.shown), max(each.axis[-1] for each in self.shown)
        return Chart.fitting(*SIZE, float(last), [each.intensities for each in self.shown], start=float(first))

    def lines(self) -> list[tuple[str, float]]:
        """Return each spectrum's path and opacity. The later, the darker."""
        thinned = (thinned_channels(each.axis, [each.intensities], CHANNELS) for each in self.shown)
        opacities = np.linspace(1, 0.2, len(self.shown))[::-1].round(2).tolist()
        return list(zip((self.chart.line(axis, curves[0]) for axis, curves in thinned), opacities, strict=True))

    def strip(self, analyte: str) -> list[tuple[float, float, float]]:
        """Return the left edge, width and opacity of each cell in an analyte's strip."""
        axis, sizes = self.bands[analyte]
        starts = np.unique(np.linspace(0, len(axis) - 1, STRIP_CELLS, endpoint=False).astype(np.intp))
        edges = [
            self.chart.x(edge) for edge in np.append(axis[starts], axis[-1]).clip(self.chart.start, self.chart.end)
        ]
        opacities = np.maximum.reduceat(sizes, starts).round(2).tolist()
        return list(zip(edges, np.diff(edges).round(1).tolist(), opacities, strict=False))
