"""What became, or would become, of a file: its results, its columns, and what is still to be asked."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from softassay.common.errors import UserError
from softassay.importer import questions
from softassay.importer.questions import Choice
from softassay.lab.bulk_entry import Outcome
from softassay.lab.profiles.settings import Usual

ERRORS_SHOWN = 20


@dataclass
class Question:
    """Something that must be answered before the file is stored. Each choice's `answer` is one item of `answers`."""

    kind: str
    text: str
    choices: list[Choice] = field(default_factory=list)

    @classmethod
    def of(cls, asked: questions.Question) -> "Question":
        """One of the importer's questions, whose choices give keys of a mapping."""
        part = "usual" if asked.kind in Usual.model_fields else "mapping"
        return cls(asked.kind, str(asked), [Choice(each.label, {part: each.answer}) for each in asked.choices])


@dataclass
class UnplacedSample:
    """A sample, or all the rows without an id, whose batch or time is not known."""

    key: str
    sample: str | None
    line: int
    sheet: str | None
    cause: str
    needs_time: bool
    time: datetime | None
    """The time in its row, which may be that of measuring."""
    choices: list[Choice] = field(default_factory=list)


@dataclass
class FileColumn:
    """A column of values or, in a long table, a name. It is listed once for each unit that the file gives it."""

    heading: str
    written_unit: str | None
    values: int
    example: float | None
    analyte: str | None
    unit: str | None
    """The unit that it is read in."""
    molar_mass: float | None = None
    needs_molar_mass: bool = False
    """Whether its conversion takes a molar mass that the analyte does not have."""


@dataclass
class Line:
    """What became, or would become, of one result."""

    line: int
    column: str
    sample: str | None = None
    batch: str | None = None
    time_h: float | None = None
    value: float | None = None
    unit: str | None = None
    bound: str | None = None
    status: str | None = None
    outcome: Outcome | None = None
    error: str | None = None
    analyte: str | None = None
    needs_reason: bool = False
    remark: str | None = None
    """Why the stored result is not the file's value."""
    cells: list[dict[str, Any]] = field(default_factory=list)
    """The line, column, sheet and written value of each replicate."""
    tables: list[str] = field(default_factory=list)
    """For each of `cells`, the name of the table that it is in."""


@dataclass
class Receipt:
    lines: list[Line] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    columns: list[FileColumn] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    unplaced: list[UnplacedSample] = field(default_factory=list)
    settled: list[Question] = field(default_factory=list)
    """What earlier answers have decided, with the choices that would change it."""

    @property
    def outcomes(self) -> Counter[str]:
        return Counter(each.outcome for each in self.lines if each.outcome)

    def extend(self, other: "Receipt") -> None:
        """Add all that another receipt lists."""
        for name, own in vars(self).items():
            own.extend(getattr(other, name))

    def check(self) -> "Receipt":
        """Raise an error that lists every wrong line and open question, and so undoes the transaction."""
        wrong: dict[object, str] = {each.text: each.text for each in self.questions}
        wrong |= {each.key: f"line {each.line}: {each.cause}" for each in self.unplaced}
        for each in self.lines:
            if each.error:
                wrong.setdefault((each.line, each.error), f"line {each.line}: {each.error} (column {each.column})")
        if wrong:
            more = [f"and {len(wrong) - ERRORS_SHOWN} more"] if len(wrong) > ERRORS_SHOWN else []
            raise UserError("\n".join([*list(wrong.values())[:ERRORS_SHOWN], *more, "nothing was stored"]))
        return self
