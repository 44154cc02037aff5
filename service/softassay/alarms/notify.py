"""Sending alarms out through Apprise."""

import asyncio
import logging
from collections import deque

from softassay.alarms.alarm import ACTIONS, Alarm
from softassay.common import times
from softassay.common.errors import UserError
from softassay.common.supervision import FaultLog
from softassay.common.wording import counted
from softassay.config.plant import Plant

log = logging.getLogger(__name__)

MAX_WAITING, MAX_IN_A_MESSAGE = 1000, 20
RETRY_S = 30.0


class Recipient:
    """One Apprise address. Alarms that come together go out as one message, and wait while it cannot be reached."""

    def __init__(self, number: int, url: str, plant: Plant) -> None:
        try:
            import apprise
        except ImportError:
            raise UserError('SOFTASSAY_NOTIFY needs Apprise; in the clone, run: pip install ".[notify]"') from None
        self._apprise, self.zone = apprise.Apprise(), plant.timezone
        # The address holds a secret, so messages give only its number.
        if not self._apprise.add(url):
            raise UserError(f"Apprise does not understand address {number} of SOFTASSAY_NOTIFY")
        self.fault = FaultLog(log, f"sending alarms to address {number} of SOFTASSAY_NOTIFY")
        self._waiting: deque[Alarm] = deque(maxlen=MAX_WAITING)
        self._has_work = asyncio.Event()

    def put(self, alarm: Alarm) -> None:
        self._waiting.append(alarm)
        self._has_work.set()

    async def run(self) -> None:
        while await self._has_work.wait():
            self._has_work.clear()
            taken = list(self._waiting)
            if await asyncio.to_thread(self._send, taken):
                self.fault.clear()
                sent = set(taken)
                self._waiting = deque((alarm for alarm in self._waiting if alarm not in sent), MAX_WAITING)
            else:
                self.fault.report("it cannot be reached or refuses; trying again")
                await asyncio.sleep(RETRY_S)
                self._has_work.set()

    def _send(self, alarms: list[Alarm]) -> bool:
        lines = [
            f"{times.show(alarm.raised_at, self.zone)}: {alarm.message}. {ACTIONS[alarm.kind]}"
            for alarm in alarms[:MAX_IN_A_MESSAGE]
        ]
        if more := len(alarms) - len(lines):
            lines.append(f"and {more} more")
        title = f"softassay: {counted(len(alarms), 'alarm')}"
        return not alarms or bool(self._apprise.notify("\n".join(lines), title, "warning", body_format="text"))
