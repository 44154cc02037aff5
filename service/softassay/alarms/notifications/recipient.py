"""One address that alarms are sent to, through Apprise."""

import hashlib
import logging
from datetime import tzinfo

from softassay.alarms.alarm import ACTIONS, Alarm
from softassay.common import times
from softassay.common.errors import UserError
from softassay.common.supervision import FaultLog
from softassay.common.wording import counted

log = logging.getLogger(__name__)
MAX_IN_A_MESSAGE = 20


class Recipient:
    """An Apprise address. It holds a secret, so logs give only its number, and the store only its `key`."""

    def __init__(self, number: int, url: str, zone: tzinfo) -> None:
        try:
            import apprise
        except ImportError:
            raise UserError('SOFTASSAY_NOTIFY needs Apprise; in the clone, run: pip install ".[notify]"') from None
        self._apprise, self.zone = apprise.Apprise(), zone
        if not self._apprise.add(url):
            raise UserError(f"Apprise does not understand address {number} of SOFTASSAY_NOTIFY")
        self.fault = FaultLog(log, f"sending alarms to address {number} of SOFTASSAY_NOTIFY")
        # The secret may be a weak password, so the hash is a slow one.
        self.key = hashlib.scrypt(url.encode(), salt=b"softassay recipient", n=2**14, r=8, p=1, dklen=16).hex()

    def send(self, alarms: list[Alarm]) -> bool:
        """Send the alarms as one message, and say whether that worked. This blocks."""
        lines = [self._line(alarm) for alarm in alarms[:MAX_IN_A_MESSAGE]]
        if more := len(alarms) - len(lines):
            lines.append(f"and {more} more")
        title = f"softassay: {counted(len(alarms), 'alarm')}"
        return bool(self._apprise.notify("\n".join(lines), title, "warning", body_format="text"))

    def _line(self, alarm: Alarm) -> str:
        advice = ACTIONS[alarm.kind]
        if alarm.cleared_at is not None:
            advice = f"It cleared at {times.show(alarm.cleared_at, self.zone)}."
        return f"{times.show(alarm.raised_at, self.zone)}: {alarm.message}. {advice}"
