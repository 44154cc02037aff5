"""The plant's changes as server-sent events. A client that reads slowly skips states, so nothing queues up for it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager

from pydantic_core import to_json

from softassay.alarms.monitor import Monitor
from softassay.alarms.schemas import Alarm
from softassay.auth.authentication import Authenticator
from softassay.common.errors import TooMany
from softassay.health.readiness import problems
from softassay.live.runtime import Runtime
from softassay.vessels.overview import Overview

TICK_S = 0.5
MAX_STREAMS = 200


class Streams:
    """Makes each client's events. They end when `is_stopping` says so, or the client's secret stops working."""

    def __init__(
        self,
        runtime: Runtime,
        overview: Overview,
        monitor: Monitor,
        authenticator: Authenticator,
        is_stopping: Callable[[], bool],
    ) -> None:
        self._runtime, self._overview, self._monitor = runtime, overview, monitor
        self._authenticator, self._is_stopping = authenticator, is_stopping
        self._open = 0

    @contextmanager
    def admit(self) -> Iterator[None]:
        """Count a client for as long as it is connected, or refuse it."""
        if self._open >= MAX_STREAMS:
            raise TooMany(f"{MAX_STREAMS} streams are open already; close some consoles")
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1

    async def events(self, secret: str | None) -> AsyncIterator[str]:
        """Yield each event's JSON."""
        sent_vessels: dict[str, bytes] = {}
        sent_alarms, sent_plant = None, self._runtime.plant
        while not self._is_stopping() and (caller := await self._authenticator.identify(secret)):
            plant = self._runtime.plant
            if is_new_plant := plant is not sent_plant:
                sent_vessels, sent_alarms, sent_plant = {}, None, plant
            vessels, alarms = await self._overview.vessels(), await self._monitor.states()
            changed = b",".join(json for name, json in vessels.items() if json is not sent_vessels.get(name))
            rest = {
                "alarms": None
                if alarms == sent_alarms
                else [Alarm.of(each, self._runtime.plant) for each, _ in alarms],
                "revision": await self._overview.revision(),
                "role": caller.role,
                "problems": [problem.detail for problem in problems(self._runtime)],
                "new_plant": is_new_plant,
                "plant_notice": self._runtime.plant_notice,
            }
            # The vessels are JSON already, so they are put in front of the other keys as they are.
            yield (b'{"vessels":[%b],%b' % (changed, to_json(rest).removeprefix(b"{"))).decode()
            sent_vessels, sent_alarms = vessels, alarms
            await asyncio.sleep(TICK_S)
