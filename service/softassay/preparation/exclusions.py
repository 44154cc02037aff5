"""Matching a stated exclusion to what a batch holds, and putting exclusions into a model's names."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from softassay.common.errors import UserError
from softassay.common.times import HOUR
from softassay.common.wording import first_few
from softassay.config.exclusions import StatedExclusion
from softassay.preparation.names import find_name, look_up
from softassay_models.data.exclusions import AGE_DECIMALS, ROUNDING_H, Exclusion

# An assay is found by its age as it is shown, which is to a tenth of an hour.
NEAR_H = 0.05


@dataclass(frozen=True)
class BatchContents:
    """What of a batch can be excluded, whether it is in files or in the store."""

    name: str
    tags: Collection[str]
    assay_ages_h: Mapping[str, Sequence[float]]
    """By analyte."""
    has_frames: Callable[[Exclusion], bool]
    """Says whether a frame lies in a stretch."""


def matched(stated: StatedExclusion, batch: BatchContents) -> Exclusion:
    """Return the exclusion with the batch's own names and ages. Raises UserError if it would leave nothing out."""
    exclusion = Exclusion(batch.name, stated.kind, stated.reason, from_h=stated.from_h, to_h=stated.to_h)
    if stated.analyte is not None and stated.time_h is not None:
        analyte = _name_in(batch, "assay of", stated.analyte, batch.assay_ages_h)
        age_h = _assay_age_h(batch, analyte, stated.time_h)
        return replace(exclusion, name=analyte, from_h=age_h, to_h=age_h)
    if stated.tag is not None:
        exclusion = replace(exclusion, name=_name_in(batch, "tag", stated.tag, batch.tags))
    assays = [(analyte, age_h) for analyte, ages_h in batch.assay_ages_h.items() for age_h in ages_h]
    if stated.kind == "batch" or any(exclusion.drops_assay(batch.name, *assay) for assay in assays):
        return exclusion
    if not batch.has_frames(exclusion):
        raise UserError(
            f"batch {batch.name} has nothing to leave out as {exclusion.description}; "
            "check the ages, which are hours since inoculation"
        )
    return exclusion


def _name_in(batch: BatchContents, what: str, wanted: str, names: Collection[str]) -> str:
    if (name := find_name(wanted, names)) is None:
        raise UserError(f"batch {batch.name} has no {what} {wanted!r}; it has {first_few(list(names), 30) or 'none'}")
    return name


def _assay_age_h(batch: BatchContents, analyte: str, wanted_h: float) -> float:
    nearest_h, *others_h = sorted(set(batch.assay_ages_h[analyte]), key=lambda age_h: abs(age_h - wanted_h))
    if (distance_h := abs(nearest_h - wanted_h)) > NEAR_H + ROUNDING_H:
        raise UserError(
            f"batch {batch.name} has no assay of {analyte} at {wanted_h:g} h; the nearest is at {nearest_h:.5g} h"
        )
    if distance_h > ROUNDING_H and others_h and abs(others_h[0] - wanted_h) <= NEAR_H:
        ages = " and ".join(f"{age_h:.{AGE_DECIMALS}f} h" for age_h in sorted([nearest_h, others_h[0]]))
        raise UserError(f"batch {batch.name} has assays of {analyte} at {ages}; give the exact age")
    return nearest_h


def for_model(
    exclusions: Iterable[Exclusion], inputs: Mapping[str, str], analytes: Mapping[str, str]
) -> tuple[Exclusion, ...]:
    """Return the exclusions that bear on a model, in its names and in a fixed order, as they go on its card.

    `inputs` and `analytes` give the model's name for each of the batches' tags and analytes that it uses.
    """
    relevant = set()
    for each in exclusions:
        name = each.name and look_up(each.name, analytes if each.kind == "assay" else inputs)
        from_h, to_h = (None if end is None else rounded_h(end) for end in (each.from_h, each.to_h))
        if name or not each.name:
            relevant.add(replace(each, name=name, from_h=from_h, to_h=to_h))
    return tuple(sorted(relevant, key=lambda each: (each.batch, each.from_h or 0, str(each), each.to_h or 0)))


def rounded_h(age_h: float) -> float:
    """Round an age so that it is the same whether or not it was stored, which is in whole milliseconds."""
    return round(round(age_h * HOUR) / HOUR, AGE_DECIMALS)
