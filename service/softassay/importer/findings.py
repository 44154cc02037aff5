"""What decided the reading of a table, and what was left out of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from softassay.common.wording import counted

Subject = Literal["encoding", "layout", "decimal", "dates", "timezone", "time", "age", "batch", "vessel", "sample"]
Reason = Literal["text", "missing", "unreadable", "bad", "control", "skipped", "not_data", "unused", "unnamed", "copy"]
SUBJECTS: dict[Subject, str] = {
    "encoding": "encoding",
    "layout": "layout",
    "decimal": "decimal mark",
    "dates": "date order",
    "timezone": "time zone",
    "time": "time column",
    "age": "age column",
    "batch": "batch column",
    "vessel": "vessel column",
    "sample": "sample id column",
}
REASONS: dict[Reason, str] = {
    "text": "as text",
    "missing": "as marked missing",
    "unreadable": "as unreadable",
    "bad": "for a bad status",
    "control": "as controls, standards or blanks",
    "skipped": "as asked",
    "not_data": "as titles, totals or remarks",
    "unused": "as columns that are not needed",
    "unnamed": "for want of a name",
    "copy": "as a copy of another file",
}
MAX_LINES, MAX_COLUMNS_NAMED = 5, 12


@dataclass(frozen=True)
class Decision:
    """One thing that decided how a table was read, such as its decimal mark."""

    subject: Subject
    value: str

    def __str__(self) -> str:
        return f"{SUBJECTS[self.subject]}: {self.value}"


@dataclass(frozen=True)
class LeftOut:
    """Some cells of one column, or without a column some whole rows, that give no value."""

    reason: Reason
    count: int
    column: str | None = None
    lines: tuple[int, ...] = ()
    """The first few of their lines."""

    def __str__(self) -> str:
        what = f"{counted(self.count, 'cell')} of {self.column}" if self.column else counted(self.count, "row")
        if not self.lines:
            return what
        return f"{what} ({'line' if self.count == 1 else 'from line'} {self.lines[0]})"


@dataclass
class Findings:
    """The decisions and omissions of one table, gathered while it is read."""

    decisions: list[Decision] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    """Sentences on what the file did not say, and what was taken instead."""

    def decide(self, subject: Subject, value: str) -> None:
        if (decision := Decision(subject, value)) not in self.decisions:
            self.decisions.append(decision)

    def withdraw(self, *subjects: Subject) -> None:
        """Forget the decisions that a later one has overruled."""
        self.decisions = [each for each in self.decisions if each.subject not in subjects]

    def leave_out(self, reason: Reason, count: int, lines: Iterable[int] = (), column: str | None = None) -> None:
        if count:
            self.left_out.append(LeftOut(reason, count, column, tuple(islice(lines, MAX_LINES))))


def describe_left_out(left_out: Iterable[LeftOut]) -> list[str]:
    """A sentence for each reason."""
    by_reason: dict[Reason, list[LeftOut]] = {}
    for each in left_out:
        by_reason.setdefault(each.reason, []).append(each)
    sentences = []
    for reason, own in by_reason.items():
        named, others = own[:MAX_COLUMNS_NAMED], own[MAX_COLUMNS_NAMED:]
        more = f", and {sum(each.count for each in others)} in {counted(len(others), 'more column')}" if others else ""
        sentences.append(f"left out {REASONS[reason]}: {', '.join(map(str, named))}{more}")
    return sentences
