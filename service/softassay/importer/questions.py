"""What a file leaves open, as a question that a person answers through the mapping."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from softassay.common.errors import UserError

QuestionKind = Literal[
    "encoding", "column", "unit", "decimal", "dates", "clock_change", "row", "cell", "sample", "start", "words"
]
MAX_CHOICES_ADVISED = 4


@dataclass(frozen=True)
class Choice:
    """One answer to a question."""

    label: str
    answer: dict[str, Any]
    """The keys of a mapping that give this answer. `Mapping.with_answer` adds them."""


@dataclass(frozen=True)
class Place:
    """Where in a file something stands, as far as that is known."""

    file: str
    sheet: str | None = None
    line: int | None = None
    column: str | None = None

    def __str__(self) -> str:
        parts = {"sheet": self.sheet, "line": self.line, "column": self.column}
        return ", ".join([self.file, *(f"{word} {part}" for word, part in parts.items() if part is not None)])

    def at(self, line: int | None = None, column: str | None = None) -> "Place":
        """A line, column or cell of the same sheet."""
        return Place(self.file, self.sheet, line, column)

    def skipping(self) -> Choice:
        """The choice to leave out this cell or, if there is no column, this row."""
        keys = {"file": self.file, "sheet": self.sheet, "line": self.line, "column": self.column}
        skip = {key: value for key, value in keys.items() if value is not None}
        return Choice("Skip this cell" if self.column else "Skip this row", {"skip": [skip]})


@dataclass(frozen=True)
class Question:
    """Something that must be decided before a file can be read."""

    kind: QuestionKind
    place: Place | None
    cause: str
    """What is unclear. It names no setting, flag or configuration file, so a screen can show it."""
    choices: tuple[Choice, ...]
    """The likeliest comes first."""

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause

    @property
    def advice(self) -> str:
        """How to answer in a mapping file."""
        lines = [
            f"{key} = {_as_toml(value)}  # {choice.label}"
            for choice in self.choices[:MAX_CHOICES_ADVISED]
            for key, value in choice.answer.items()
        ]
        return "\n  ".join(["Say so in a mapping (--mapping FILE, or [files] in plant.toml):", *lines])


class OpenQuestion(UserError):
    """Reading cannot go on until `question` is answered. As text, it is the question with advice for a mapping file."""

    def __init__(self, question: Question) -> None:
        super().__init__(question)
        self.question = question

    def __str__(self) -> str:
        return f"{self.question}. {self.question.advice}" if self.question.choices else str(self.question)


def ask(kind: QuestionKind, place: Place | None, cause: str, *choices: Choice) -> OpenQuestion:
    """The error that puts a question."""
    return OpenQuestion(Question(kind, place, cause, choices))


def without_advice(error: UserError) -> str:
    """The message of an error, for a reader who does not write mappings."""
    return str(error.question if isinstance(error, OpenQuestion) else error)


def _as_toml(value: object) -> str:
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key, ensure_ascii=False)} = {_as_toml(each)}" for key, each in value.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_toml, value))}]"
    if hasattr(value, "isoformat"):
        return str(value.isoformat())
    return json.dumps(value, ensure_ascii=False)
