"""What an analyst answers in the preview of a file."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import Field

from softassay.api.fields import MAX_ID, Body, Label, Number
from softassay.lab.profiles.settings import Settings


class SampleAnswer(Body):
    """Where one of a file's samples belongs. What is not given is as the file says."""

    skip: bool = False
    number: int | None = Field(default=None, ge=1, le=MAX_ID, description="It is this logged sample.")
    move: bool = Field(default=False, description="The logged sample is moved to where the file says it is from.")
    batch: Label | None = None
    time: datetime | None = None
    time_h: Number | None = None


class Answer(Settings):
    """One answer. It may be about every file of this kind, or about this file's samples."""

    samples: dict[str, SampleAnswer] = Field(default={}, description="By the `key` that the preview gave.")


@dataclass(frozen=True)
class Answers:
    """All that is known about one file."""

    settings: Settings = field(default_factory=Settings)
    samples: dict[str, SampleAnswer] = field(default_factory=dict)
    asking: bool = False
    """Whether the caller answers questions. If not, a column without a unit is read in its analyte's."""

    def followed_by(self, later: Iterable[Answer]) -> "Answers":
        settings, samples = self.settings, dict(self.samples)
        for answer in later:
            settings = answer.over(settings)
            samples |= answer.samples
        return Answers(settings, samples, self.asking)
