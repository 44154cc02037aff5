"""An alarm, and the states that it goes through."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Kind = Literal["high", "low", "source", "quality", "sample", "inoculation", "outage"]
State = Literal["unacknowledged", "acknowledged", "returned", "shelved", "closed"]
ACTIONS: dict[Kind, str] = {
    "high": "Check the batch, and confirm with a sample.",
    "low": "Check the batch, and confirm with a sample.",
    "source": "Go by the control system until data is back. The Sources page says what is wrong.",
    "quality": "Check the probes, or go by the lab until the estimate is back.",
    "sample": "Take a sample; its result narrows the interval.",
    "inoculation": "Enter the time at which the batch was inoculated.",
    "outage": "Confirm that it is one batch, or split it. Until then its estimates are uncertain.",
}
# These alarms ask a person for something. The answer closes them, so they need no acknowledgement besides.
QUESTIONS: tuple[Kind, ...] = "inoculation", "outage"


class Key(NamedTuple):
    """What an alarm is about. At most one alarm with each key has its cause present."""

    kind: Kind
    source: str
    vessel: str | None = None
    analyte: str | None = None
    batch_id: str | None = None


@dataclass(frozen=True)
class Alarm:
    id: str
    kind: Kind
    source: str
    vessel: str | None
    analyte: str | None
    batch_id: str | None
    message: str
    raised_at: int
    cleared_at: int | None = None
    acknowledged_at: int | None = None
    shelved_until: int | None = None
    answered_by: str | None = None
    """Who acknowledged or shelved it."""
    batch: str | None = None
    """The present name of its batch."""

    @property
    def key(self) -> Key:
        return Key(self.kind, self.source, self.vessel, self.analyte, self.batch_id)

    def state(self, now: int) -> State:
        """Return the state. An alarm whose cause is gone stays open, as returned, until it is acknowledged."""
        if self.cleared_at is not None and self.kind in QUESTIONS:
            return "closed"
        if now < (self.shelved_until or 0):
            return "shelved"
        if self.cleared_at is None:
            return "acknowledged" if self.acknowledged_at else "unacknowledged"
        return "closed" if self.acknowledged_at or self.cleared_at <= (self.shelved_until or 0) else "returned"
