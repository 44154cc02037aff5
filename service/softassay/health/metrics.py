"""Prometheus metrics, read from the plant's status and the store at each scrape."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from softassay.alarms.monitor import Monitor
from softassay.common import times
from softassay.common.metrics import REGISTRY
from softassay.live.runtime import Runtime
from softassay.sensors import queries as sensors
from softassay.sensors.performance import AnalytePerformance, assess
from softassay.sensors.queries import DeployedSensor
from softassay.store import events
from softassay.store.cache import TTLCache
from softassay.store.database import Database

log = logging.getLogger(__name__)
# How long one scrape may spend on assessing sensors. The rest wait for the next.
ASSESSMENT_BUDGET_S = 0.7
Performances = dict[tuple[str, str], AnalytePerformance]
"""By vessel and analyte."""


def _family(name: str, description: str, labels: str, samples: Mapping[Any, float]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"softassay_{name}", description, labels=labels.split())
    for label_values, number in samples.items():
        family.add_metric(label_values, number)
    return family


@dataclass(frozen=True)
class _Collected:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


class Metrics:
    """Makes the text of /metrics."""

    def __init__(self, runtime: Runtime, database: Database, monitor: Monitor) -> None:
        self._runtime, self._monitor = runtime, monitor
        self._assessed: dict[int, tuple[object, list[AnalytePerformance]]] = {}
        """By sensor id: the counts of its vessel's events when it was assessed, and the result."""
        self._performances: TTLCache[Performances] = TTLCache(database, self._assess_live_sensors, initial={})

    async def scrape(self) -> bytes:
        performances, alarms = await self._performances.get(), await self._monitor.states()
        counts = Counter((alarm.kind, state) for alarm, state in alarms)
        families = [
            *self._of_sources(),
            *self._of_storage(),
            *self._of_faults(),
            *self._of_estimates(performances),
            _family("alarms", "Alarms that are not closed", "kind state", dict(counts)),
        ]
        return generate_latest(REGISTRY) + generate_latest(_Collected(families))

    def _assess_live_sensors(self, db: Connection) -> Performances:
        """Assess those live sensors again whose vessel has had an event, as far as the time allows."""
        deadline, event_counts = time.monotonic() + ASSESSMENT_BUDGET_S, events.counts(db)
        found: Performances = {}
        for sensor in sensors.list_sensors(db, modes=["live"]):
            known, counts = self._assessed.get(sensor.id), event_counts.get(sensor.vessel_id)
            if (known is None or known[0] != counts) and time.monotonic() < deadline:
                known = self._assessed[sensor.id] = counts, self._assess(db, sensor)
            if known:
                live = (each for each in known[1] if each.agreement.analyte in sensor.live_analytes)
                found |= {(sensor.vessel, each.agreement.analyte): each for each in live}
        return found

    def _assess(self, db: Connection, sensor: DeployedSensor) -> list[AnalytePerformance]:
        """Assess one sensor. If that fails it has no figures, and the scrape gives all the others."""
        try:
            return assess(db, self._runtime.plant, sensor)[0]
        except SQLAlchemyError:
            raise
        except Exception:
            log.warning("sensor %d cannot be compared with its assays", sensor.id, exc_info=True)
            return []

    def _of_sources(self) -> Iterator[Metric]:
        plant, status = self._runtime.plant, self._runtime.status

        def is_up(source: str) -> bool:
            return any(not status.vessels[name].link_problem for name in plant.vessels_of(source))

        for name, description, measure in (
            ("up", "Whether data is arriving", is_up),
            ("owned", "Whether this instance runs it", lambda source: source in status.owned),
            ("readings_total", "Values received over OPC UA", lambda source: status.sources[source].readings),
            (
                "overflows_total",
                "Times that the server dropped samples",
                lambda source: status.sources[source].overflows,
            ),
            ("bad_nodes", "Nodes with a problem", lambda source: len(status.sources[source].nodes)),
            ("skew_seconds", "The server's clock less ours", lambda source: status.sources[source].skew / times.SECOND),
        ):
            yield _family(f"source_{name}", description, "source", {(each,): measure(each) for each in plant.sources})
        now = times.now()
        lags = {(name,): (now - each.time) / times.SECOND for name, each in status.vessels.items() if each.time}
        yield _family("frame_lag_seconds", "The age of the last frame", "vessel", lags)

    def _of_storage(self) -> Iterator[Metric]:
        writer = self._runtime.writer
        for name, description, number in (
            ("database_up", "Whether frames can be stored", not writer.fault.problem),
            ("buffer_frames", "Frames that wait to be stored", writer.waiting_frames),
            ("buffer_capacity_frames", "Frames that may wait", writer.capacity),
            ("lost_frames_total", "Frames that did not fit in the buffer", writer.dropped_frames),
            ("refused_frames_total", "Frames of a source that another instance had taken over", writer.refused_frames),
        ):
            yield _family(name, description, "", {(): number})

    def _of_faults(self) -> Iterator[Metric]:
        status = self._runtime.status
        stopped = {(name,): bool(vessel.fault) for name, vessel in status.vessels.items()}
        yield _family("vessel_stopped", "Whether a fault has stopped the vessel", "vessel", stopped)
        failing = {(name,): len(vessel.sensor_faults) for name, vessel in status.vessels.items()}
        yield _family("sensors_failing", "Live and shadow sensors that cannot run", "vessel", failing)
        jobs = {(name,): 1 for name in status.failing_jobs}
        yield _family("job_failing", "A background job that has failed and not yet recovered", "job", jobs)

    def _of_estimates(self, performances: Performances) -> Iterator[Metric]:
        vessels, labels = self._runtime.status.vessels, "vessel analyte"
        current = {(name, each.analyte): each for name, vessel in vessels.items() for each in vessel.estimates()}
        qualities = {key: each.quality for key, each in current.items()}
        values = {
            key: self._runtime.plant.for_display(each.analyte, each.sensor.analytes[each.analyte])(each.value)
            for key, each in current.items()
            if each.value is not None
        }
        yield _family("estimate_quality", "0 good, 1 uncertain, 2 bad", labels, qualities)
        yield _family("estimate_value", "In the analyte's unit", labels, values)
        for figure in ("rmse", "bias", "coverage"):
            figures = {key: getattr(each.agreement, figure) for key, each in performances.items()}
            yield _family(f"estimate_{figure}", "Against the latest assays", labels, figures)
        drifting = {key: bool(each.drift) for key, each in performances.items()}
        yield _family("estimate_drifting", "Whether there is a drift notice", labels, drifting)
