from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from softassay_models import modelfile
from softassay_models.errors import ModelFileError


def test_a_loaded_model_is_the_saved_one(model, past):
    loaded = modelfile.loads(modelfile.dumps(model))
    assert loaded.card == model.card
    np.testing.assert_allclose(loaded.predict(past[0]).upper, model.predict(past[0]).upper, rtol=0, atol=1e-9)


@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_any_damage_is_refused(model, place, cut):
    content = bytearray(modelfile.dumps(model))
    at = int(place * len(content))
    content[at] ^= 0x10
    with pytest.raises(ModelFileError):
        modelfile.loads(bytes(content[:at] if cut else content))


def test_parts_that_do_not_fit_are_refused(model):
    with pytest.raises(ModelFileError, match="do not fit"):
        modelfile.loads(modelfile.dumps(replace(model, heads=model.heads[:1])))


def test_a_later_format_asks_for_an_upgrade(model, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(modelfile, "FORMAT", 99)
        content = modelfile.dumps(model)
    with pytest.raises(ModelFileError, match="upgrade"):
        modelfile.loads(content)
