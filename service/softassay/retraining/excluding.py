"""From batches of raw tags to a model's inputs, without what people have excluded. Files and the store both use it."""

from collections.abc import Sequence
from dataclasses import replace

from softassay.formulas.inputs import with_calculated_inputs
from softassay_models.analysis.excluding import apply_exclusions, bridged
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.conditions import Condition
from softassay_models.data.exclusions import Exclusion
from softassay_models.data.raw_inputs import raw_tags


def _calculated_names(variable: Variable) -> list[str]:
    """Return the name of a calculated input, and those of the calculated tags that it builds on."""
    return [variable.name, *(part.name for part in variable.formula.parts)] if variable.formula else []


def excludable_names(inputs: Sequence[Variable]) -> list[str]:
    """Return the names of all tags whose exclusion changes one of the inputs."""
    return [*(tag.name for tag in raw_tags(inputs)), *(name for each in inputs for name in _calculated_names(each))]


def training_batches(
    raw_batches: Sequence[Batch],
    inputs: Sequence[Variable],
    analytes: Sequence[Variable],
    conditions: Sequence[Condition],
    exclusions: Sequence[Exclusion],
) -> list[Batch]:
    """Calculate the inputs of batches whose columns are `raw_tags(inputs)`, and apply the exclusions.

    A calculated input is excluded wherever a tag that it builds on is. Its raw tags are bridged over the stretch first,
    so that neither the wrong readings nor the hole get into its integrals and rates of change.
    """
    batches, inherited = [], []
    for raw in raw_batches:
        own = [each for each in exclusions if each.batch == raw.name and each.kind in ("tag", "time")]
        batch = with_calculated_inputs(raw, inputs, conditions)
        for column, variable in enumerate(inputs):
            names = excludable_names([variable])
            if variable.formula and (stretches := [each for each in own if any(map(each.covers_tag, names))]):
                sound = with_calculated_inputs(_bridged_tags(raw, inputs, variable, stretches), inputs, conditions)
                assert batch.doubtful is not None and sound.doubtful is not None, "a calculation judges every value"
                batch.values[:, column], batch.doubtful[:, column] = sound.values[:, column], sound.doubtful[:, column]
                inherited += [replace(each, name=variable.name) for each in stretches if each.kind == "tag"]
        batches.append(batch)
    return apply_exclusions(batches, inputs, analytes, [*exclusions, *inherited])


def _bridged_tags(raw: Batch, inputs: Sequence[Variable], variable: Variable, stretches: Sequence[Exclusion]) -> Batch:
    """Return the raw tags as one calculated input is to read them. A stretch of a calculated tag covers them all."""
    calculated = _calculated_names(variable)
    of_raw_tags = [replace(each, kind="time", name=None) if each.name in calculated else each for each in stretches]
    return bridged(raw, raw_tags(inputs), of_raw_tags)
