"""A mapping's calculated tags in the batches of some files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from softassay.formulas.catalog import Formulas, analyte_conditions
from softassay.formulas.compiler import UnknownName
from softassay.importer.datasets import Dataset
from softassay.preparation.names import find_name, look_up
from softassay_models.data.card import Variable


def formulas_of(dataset: Dataset, units: Mapping[str, str], analytes: Sequence[Variable] = ()) -> Formulas:
    """Return the mapping's formulas over the files' tags and conditions. `units` gives units that the files do not."""
    assumed = dataset.mapping.assumed_units
    tags = [replace(tag, unit=tag.unit or look_up(tag.name, assumed) or None) for tag in dataset.inputs(None, units)]
    conditions = analyte_conditions({each.name: each.unit for each in analytes})
    conditions |= {each.name: each.unit for each in dataset.condition_binding(analytes).conditions if not each.words}
    conditions = {name: unit or look_up(name, assumed) or None for name, unit in conditions.items()}
    return Formulas(dataset.mapping.formulas, tags, conditions)


def inputs_with_calculated(
    dataset: Dataset, names: Sequence[str] | None, units: Mapping[str, str], analytes: Sequence[Variable] = ()
) -> list[Variable]:
    """As `Dataset.inputs`, with the calculated tags too. Without `names`, it is all tags but the analytes.

    A calculated tag replaces a column of its name, such as an export has.
    """
    written, without = dataset.mapping.formulas, [each.name for each in analytes]
    if not written or (names is not None and not any(find_name(name, written) for name in names)):
        return dataset.inputs(names, units, without)
    formulas, calculated = formulas_of(dataset, units, analytes), []
    for name in written if names is None else dict.fromkeys(filter(None, (find_name(each, written) for each in names))):
        try:
            calculated.append(formulas.variable(name))
        except UnknownName as error:
            # plant.toml may well have tags that these files lack. A name that it does not know either is a mistake.
            if names is not None or not find_name(error.name, dataset.mapping.assumed_units):
                raise
            dataset.note(f"{name} is not calculated, because the files have no {error.name}")
    by_name = {each.name: each for each in calculated}
    plain = dataset.inputs(names and [name for name in names if not find_name(name, by_name)], units, without)
    read = {tag.name: tag.unit for each in calculated if each.formula for tag in each.formula.tags}
    if guessed := [
        f"{name} in {unit}"
        for name, unit in read.items()
        if unit and not dataset.online.units[name] and not look_up(name, units)
    ]:
        dataset.note(f"the files give no unit, so formulas take that of plant.toml: {', '.join(guessed)}")
    return [tag for tag in plain if not find_name(tag.name, by_name)] + calculated
