"""An alarm as the routes and the stream give it."""

from datetime import datetime

from pydantic import BaseModel, Field

from softassay.alarms import alarm as domain
from softassay.common import times
from softassay.config.plant import Plant


class Alarm(BaseModel):
    id: str
    kind: domain.Kind
    state: domain.State = Field(description="Returned: its cause is gone, and nobody has acknowledged it.")
    source: str
    vessel: str | None = Field(description="Null where it concerns all vessels of the source.")
    analyte: str | None
    batch: str | None = Field(description="The batch in which it was raised. Null for an alarm about a server.")
    message: str
    action: str
    raised: datetime | None
    cleared: datetime | None = Field(description="When its cause went away. A shelved alarm can have cleared too.")
    shelved_until: datetime | None
    answered_by: str | None

    @classmethod
    def of(cls, alarm: domain.Alarm, plant: Plant) -> "Alarm":
        derived = {
            "state": alarm.state(times.now()),
            "action": domain.ACTIONS[alarm.kind],
            "raised": plant.local_time(alarm.raised_at),
            "cleared": plant.local_time(alarm.cleared_at),
            "shelved_until": plant.local_time(alarm.shelved_until),
        }
        return cls.model_validate(vars(alarm) | derived)
