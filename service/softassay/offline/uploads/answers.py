"""What an engineer answers in the preview of past batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from softassay.api.fields import Label
from softassay.lab.uploads.answers import Answer, Answers

FileRole = Literal["online", "spectra", "assays", "additions", "conditions", "metadata", "unused"]


class ImportAnswer(Answer):
    """One answer: anything that the preview of a lab file takes, or one of these."""

    roles: dict[str, FileRole] = Field(default={}, description="What each file holds, by its name in the preview.")
    profiles: dict[str, Label | None] = Field(default={}, description="Each lab file's profile, or null for none.")
    recipe: Label | None = Field(default=None, description="For batches whose files name none.")
    probe: Label | None = Field(default=None, description="Whose the spectra are. Default: the plant's only probe.")


@dataclass(frozen=True)
class ImportAnswers:
    """The answers so far. A later one outranks an earlier one."""

    given: Sequence[ImportAnswer]
    asking: bool
    """Whether the caller answers questions."""

    @property
    def common(self) -> Answers:
        """The answers that hold for all files."""
        return Answers(asking=self.asking).followed_by(self.given)

    @property
    def roles(self) -> dict[str, FileRole]:
        return {name: role for answer in self.given for name, role in answer.roles.items()}

    @property
    def profiles(self) -> dict[str, str | None]:
        return {name: profile for answer in self.given for name, profile in answer.profiles.items()}

    @property
    def recipe(self) -> str | None:
        return next((answer.recipe for answer in reversed(self.given) if answer.recipe), None)

    @property
    def probe(self) -> str | None:
        return next((answer.probe for answer in reversed(self.given) if answer.probe), None)
