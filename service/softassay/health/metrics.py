"""Prometheus metrics, as the board and the store have them at each scrape."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from sqlalchemy import Connection, func, select

from softassay.alarms.queries import Alarm, State
from softassay.api.context import Context, Ctx
from softassay.common import metrics, times
from softassay.config.plant import Plant
from softassay.sensors import performance
from softassay.sensors import queries as sensors
from softassay.store import tables

router = APIRouter(tags=["health"])

JUDGING_S = 0.7
Samples = Mapping[Any, float]
Standings = dict[tuple[str, str], performance.Standing]


class Judge:
    """The live sensors' standings. A vessel is judged again after a change, and only so many at each scrape."""

    def __init__(self, plant: Plant) -> None:
        self.plant = plant
        self._known: dict[int, tuple[object, list[performance.Standing]]] = {}

    def read(self, db: Connection) -> Standings:
        events, until = tables.events.c, time.monotonic() + JUDGING_S
        query = select(events.vessel_id, func.count(), func.count(events.first_frame)).group_by(events.vessel_id)
        changes = {row[0]: tuple(row) for row in db.execute(query)}
        live = sensors.listed(db, tables.sensors.c.mode == "live")
        for sensor in live:
            known = self._known.get(sensor.id)
            if (known is None or known[0] != changes.get(sensor.vessel_id)) and time.monotonic() < until:
                self._known[sensor.id] = changes.get(sensor.vessel_id), performance.standings(db, self.plant, sensor)[0]
        judged = (sensor for sensor in live if sensor.id in self._known)
        return {(each.vessel, own.agreement.analyte): own for each in judged for own in self._known[each.id][1]}


def _family(name: str, words: str, labels: str, samples: Samples) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"softassay_{name}", words, labels=labels.split())
    for values, number in samples.items():
        family.add_metric(values, number)
    return family


class _Scrape:
    def __init__(self, context: Context, standings: Standings, alarms: list[tuple[Alarm, State]]) -> None:
        self.context, self.standings, self.alarms = context, standings, alarms

    def collect(self) -> Iterator[Metric]:
        runtime, plant, board = self.context.runtime, self.context.plant, self.context.board
        links, writer, now = runtime.links.items(), runtime.writer, times.now()
        up = {name: any(not board[each].link_problem for each in plant.vessels_of(name)) for name in plant.sources}
        for name, words, values in (
            ("up", "Whether data is arriving", up),
            ("owned", "Whether this instance runs it", {name: name in runtime.owned for name in plant.sources}),
            ("readings_total", "Values received over OPC UA", {name: link.readings for name, link in links}),
            (
                "overflows_total",
                "Times that the server dropped samples",
                {name: link.overflows for name, link in links},
            ),
            ("bad_nodes", "Nodes with a problem", {name: len(link.nodes) for name, link in links}),
            ("skew_seconds", "The server's clock less ours", {name: link.skew / times.SECOND for name, link in links}),
        ):
            yield _family(f"source_{name}", words, "source", {(key,): value for key, value in values.items()})
        lags: Samples = {(name,): (now - each.time) / times.SECOND for name, each in board.items() if each.time}
        yield _family("frame_lag_seconds", "The age of the last frame", "vessel", lags)
        for name, words, number in (
            ("database_up", "Whether frames can be stored", not writer.trouble.problem),
            ("buffer_frames", "Frames that wait to be stored", writer.waiting_frames),
            ("buffer_capacity_frames", "Frames that may wait", writer.most_frames),
            ("lost_frames_total", "Frames that did not fit in the buffer", writer.dropped_frames),
            ("refused_frames_total", "Frames of a source that another instance had taken over", writer.refused_frames),
        ):
            yield _family(name, words, "", {(): number})
        shown = {(name, each.analyte): each for name, posting in board.items() for each in posting.estimates()}
        own, numbers = "vessel analyte", {key: each.value for key, each in shown.items() if each.value is not None}
        yield _family(
            "estimate_quality", "0 good, 1 uncertain, 2 bad", own, {key: each.quality for key, each in shown.items()}
        )
        yield _family("estimate_value", "In the analyte's unit", own, numbers)
        for figure in ("rmse", "bias", "coverage"):
            figures = {key: getattr(each.agreement, figure) for key, each in self.standings.items()}
            yield _family(f"estimate_{figure}", "Against the latest assays", own, figures)
        drifts = {key: bool(each.drift) for key, each in self.standings.items()}
        yield _family("estimate_drifting", "Whether there is a drift notice", own, drifts)
        yield _family(
            "alarms",
            "Those that are not closed",
            "kind state",
            dict(Counter((each.kind, state) for each, state in self.alarms)),
        )


@router.get("/metrics", response_class=Response)
async def get_metrics(request: Request, context: Ctx) -> Response:
    scrape = CollectorRegistry(auto_describe=False)
    scrape.register(_Scrape(context, await request.app.state.standings.get(), await context.monitor.states()))
    return Response(generate_latest(metrics.REGISTRY) + generate_latest(scrape), media_type=CONTENT_TYPE_LATEST)
