"""What the preview asks and says about the samples that have no place."""

import re
from collections.abc import Sequence

from softassay.common.wording import counted
from softassay.config.plant import Plant
from softassay.importer.grids import LINE
from softassay.importer.questions import Choice
from softassay.importer.samples import USUAL_PATTERN
from softassay.lab.uploads.answers import Answers
from softassay.lab.uploads.columns import Row
from softassay.lab.uploads.placing import Skipped, Unplaced
from softassay.lab.uploads.receipt import Question, Receipt, UnplacedSample

MAX_NAMED = 20


def ask_for_places(plant: Plant, answers: Answers, found: Sequence[tuple[Row, Unplaced]], receipt: Receipt) -> None:
    """List each sample that has no place, and ask what would place or skip many at once."""
    first: dict[str, tuple[Row, Unplaced]] = {}
    for row, unplaced in found:
        first.setdefault(row["key"], (row, unplaced))
    for key, (row, unplaced) in first.items():
        needs_time, time = row["time"] is None and row["time_h"] is None, plant.local_time(row["written_time"])
        receipt.unplaced.append(
            UnplacedSample(
                key, row["sample"], row[LINE], row["sheet"], unplaced.cause, needs_time, time, unplaced.choices
            )
        )
    if first:
        text = "Where are these samples from? Place or skip each."
        receipt.questions.append(Question("sample", text, _general_choices(answers, list(first.values()))))


def _general_choices(answers: Answers, found: list[tuple[Row, Unplaced]]) -> list[Choice]:
    choices, unknown = [], [row for row, unplaced in found if unplaced.is_unknown]
    if unknown:
        skips = {row["key"]: {"skip": True} for row in unknown}
        choices += [
            Choice(f"Skip {counted(len(skips), 'unlogged sample')}", {"samples": skips}),
            Choice("Always skip unlogged samples", {"skip_unlogged": True}),
        ]
    if not answers.settings.mapping.sample_pattern and any(re.search(USUAL_PATTERN, row["sample"]) for row in unknown):
        choices.append(Choice("The ids tell the batch and the age", {"mapping": {"sample_pattern": USUAL_PATTERN}}))
    if any(row["time"] is None and row["written_time"] is not None for row in unknown):
        choices.append(Choice("Samples are measured as they are drawn", {"mapping": {"trust_analyser": True}}))
    lacking_batch = (unplaced.choices and row["time"] is not None and not row["batch"] for row, unplaced in found)
    if not answers.settings.batch_by_time and any(lacking_batch):
        choices.append(Choice("Always take the batch that was running, if there was only one", {"batch_by_time": True}))
    return choices


def report_skipped(found: Sequence[tuple[Row, Skipped]], receipt: Receipt) -> None:
    """Count the values of the samples that were skipped."""
    for by_rule, why in ((False, "as asked"), (True, "as their samples are not logged")):
        if rows := [row for row, skipped in found if skipped.by_rule == by_rule]:
            names = list(dict.fromkeys(row["sample"] or f"line {row[LINE]}" for row in rows))
            more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
            receipt.notes.append(
                f"left out {why}: {counted(len(rows), 'value')} of {', '.join(names[:MAX_NAMED])}{more}"
            )
            if by_rule:
                asking = Choice("Ask about them", {"skip_unlogged": False})
                receipt.settled.append(Question("sample", "Samples that are not logged are skipped.", [asking]))
