"""What it costs an estimate that a condition of its batch is missing, or is unlike those of the training batches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.conditions import Condition, Conditions, ConditionValue
from softassay_models.data.wording import ShownTag

# A number is unseen beyond this share of the training range, plus this share of its own size, from that range.
RANGE_MARGIN, SIZE_MARGIN = 0.5, 0.1
# An interval is at least this much wider where a condition is unknown, and at most LARGEST_FACTOR times as wide.
LEAST_FACTOR, LARGEST_FACTOR = 1.2, 5.0
MAX_NAMED_WORDS = 5


class ConditionDoubt(NamedTuple):
    reason: str
    factors: Floats
    """(analytes,): how much wider the intervals are."""


def _doubt(condition: Condition, value: ConditionValue | None) -> str | None:
    """Return why a condition's value is of no use to the model, or None if it is like those in training."""
    name = condition.name
    if value is None:
        return f"the condition {name} is missing"
    if condition.low is None or condition.high is None:
        if value in condition.words:
            return None
        seen = ", ".join(condition.words[:MAX_NAMED_WORDS])
        more = " and others" if len(condition.words) > MAX_NAMED_WORDS else ""
        return f"the condition {name} is {value}, and training had {seen}{more}"
    if isinstance(value, str):
        return f"the condition {name} is {value}, and training had numbers"
    low, high = condition.low, condition.high
    margin = RANGE_MARGIN * (high - low) + SIZE_MARGIN * max(abs(low), abs(high))
    if low - margin <= value <= high + margin:
        return None
    seen = f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}"
    return f"the condition {name} is {ShownTag(name, condition.unit).amount(value)}, and training had {seen}"


def doubt_about(known: Sequence[Condition], conditions: Conditions, relative_losses: Floats) -> ConditionDoubt | None:
    """Return the doubt about a batch's conditions, if any.

    `relative_losses` (conditions, analytes) is the error that the loss of each adds, as a share of the model's error.
    """
    doubts = [_doubt(condition, conditions.get(condition.name)) for condition in known]
    if not any(doubts):
        return None
    factors = np.sqrt(1 + np.square(relative_losses[[bool(each) for each in doubts]]).sum(axis=0))
    return ConditionDoubt("; ".join(filter(None, doubts)), factors.clip(LEAST_FACTOR, LARGEST_FACTOR))
