"""What anyone who relies on a model should be told, as far as its card shows it."""

from softassay_models.data.card import Card, Variable

MIN_BATCHES = 3


def _against_age_curve(card: Card, analyte: Variable) -> str | None:
    """Return a warning unless the model's error on left-out batches is below that of the age curve."""
    validation = card.validation[analyte.name]
    if validation.age_rmse is None:
        if len(card.batches) < MIN_BATCHES:
            return None  # The warning about the number of batches says it.
        return f"Only one training batch has assays of {analyte.name}, so its error on a new batch is not known."
    if validation.rmse < validation.age_rmse:
        return None
    error = f"{validation.rmse:.3g} {analyte.unit or ''}".rstrip()
    return (
        f"For {analyte.name}, the model is no better than a guess from batch age: "
        f"its error on left-out batches is {error}, against {validation.age_rmse:.3g}."
    )


def card_warnings(card: Card) -> list[str]:
    """Return a sentence for each reason to doubt a model: it has too few batches, or does not beat its baseline."""
    if card.formula:
        return []  # Each of its estimates says how far the assays bear it out.
    if not card.batches:
        return [
            "The model was calibrated on standards alone. Its error in broth may be much larger than stated, until "
            "assays correct it. Train it again when there are batches with spectra and assays."
        ]
    warnings = []
    if len(card.batches) < MIN_BATCHES:
        batches = "one batch" if len(card.batches) == 1 else f"{len(card.batches)} batches"
        warnings.append(
            f"The model was trained on only {batches}, so its error on a new batch may be much larger than stated. "
            f"Train it again when there are {MIN_BATCHES} or more."
        )
    return warnings + [warning for analyte in card.analytes if (warning := _against_age_curve(card, analyte))]
