"""The card's errors by batch are those of the validation, under the right names."""

from dataclasses import replace

import numpy as np
import pytest

from softassay_models import modelfile
from softassay_models.training import Options, train
from support import ANALYTES, INPUTS


def test_the_errors_by_batch_add_up_to_the_validation_error(model):
    for validation in modelfile.loads(modelfile.dumps(model)).card.validation.values():
        counts, errors = np.array([(each.assays, each.rmse) for each in validation.by_batch]).T
        assert counts.sum() == validation.assays
        assert np.sqrt(np.average(errors**2, weights=counts)) == pytest.approx(validation.rmse)


def test_a_batch_with_high_assays_stands_out_and_one_without_assays_is_not_listed(past):
    factors = np.nan, 1, 2, 1, 1, 1
    batches = [replace(batch, assays=factor * batch.assays[:, :1]) for batch, factor in zip(past, factors, strict=True)]
    card = train(batches, INPUTS, ANALYTES[:1], "kta-lssvr", Options(keep_suspect_assays=True)).card
    by_batch = card.validation[ANALYTES[0].name].by_batch
    assert [each.batch for each in by_batch] == ["B2", "B3", "B4", "B5", "B6"]
    worst = max(by_batch, key=lambda each: each.rmse)
    assert worst.batch == "B3"
    # A fit that had seen the batch would have learnt much of its doubling.
    assert worst.bias < -0.4 * batches[2].assays.mean()
