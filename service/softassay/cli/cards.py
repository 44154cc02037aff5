"""What the commands say about a model's card."""

from collections.abc import Sequence

from softassay.cli.common import say
from softassay_models.analysis.card_warnings import card_warnings
from softassay_models.data.card import Card
from softassay_models.data.conditions import Condition
from softassay_models.data.exclusions import Exclusion


def _described(condition: Condition) -> str:
    """Return a condition's name with the values seen in training, as in "initial_glucose (2 to 10 g/L)"."""
    if condition.words:
        return f"{condition.name} ({', '.join(condition.words)})"
    numbers = " to ".join(dict.fromkeys(f"{limit:.4g}" for limit in (condition.low, condition.high)))
    return f"{condition.name} ({numbers} {condition.unit})" if condition.unit else f"{condition.name} ({numbers})"


def trained_on(card: Card) -> str:
    """Return what a model was trained on, as in "12 batches and 8 tags"."""
    if card.spectra is None:
        return f"{len(card.batches)} batches and {len(card.inputs)} tags"
    counts = (
        (len(card.batches), "batch", "batches"),
        (len(card.inputs), "tag", "tags"),
        (card.spectra.spectra, "spectrum", "spectra"),
        (card.spectra.standards, "standard", "standards"),
    )
    sources = ", ".join(f"{count} {one if count == 1 else many}" for count, one, many in counts if count)
    return f"{sources}. It needs spectra that cover {card.spectra.lowest:g} to {card.spectra.highest:g}"


def say_conditions(card: Card) -> None:
    """Print the conditions that a model was trained with and the formulas of its inputs, if there are any."""
    for each in card.inputs:
        if each.formula:
            say(f"  Calculated: {each.name} = {each.formula.text}")
    if card.conditions:
        say(f"  Conditions: {'; '.join(map(_described, card.conditions))}")


def say_exclusions(exclusions: Sequence[Exclusion], heading: str = "  Excluded from training") -> None:
    """Print what people have left out, if anything."""
    if exclusions:
        say("\n    ".join([f"{heading}:", *map(str, exclusions)]))


def say_warnings(card: Card, name: str, version: int | None = None) -> None:
    """Print each reason to doubt the model of that name and version."""
    model = name if version is None else f"{name} version {version}"
    for warning in card_warnings(card):
        say(f"warning: {model}: {warning}")
