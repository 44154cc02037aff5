import pytest

from softassay_models.analysis.card_warnings import card_warnings
from softassay_models.data.card import Card, Validation, Variable


def card(batches, rmse, age_rmse):
    names, validation = tuple(map(str, range(batches))), {"titer": Validation(9, rmse, {}, age_rmse)}
    return Card("auto", (Variable("base"),), (Variable("titer", "g/L"),), names, (), validation, 0, True, {})


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (card(3, 0.4, 0.5), []),
        (
            card(3, 0.6, 0.5),
            ["guess from batch age: its error on left-out batches is 0.6 g/L, against 0.5"],
        ),
        (card(1, 0.4, None), ["only one batch"]),
        (card(2, 0.5, 0.5), ["only 2 batches", "For titer, the model is no better"]),
        (card(5, 0.4, None), ["Only one training batch has assays of titer"]),
    ],
)
def test_a_card_warns_of_few_batches_and_of_a_model_that_age_alone_equals(given, said):
    assert all(text in warning for text, warning in zip(said, card_warnings(given), strict=True))
