from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from softassay_models import modelfile
from softassay_models.errors import ModelFileError, NewerFormatError
from softassay_models.modelfile import container
from softassay_models.modelfile.model_schema import model_to_stored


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
        modelfile.loads(modelfile.dumps(replace(model, analyte_models=model.analyte_models[:1])))


def test_a_later_format_asks_for_an_upgrade(model):
    document, tensors = model_to_stored(model)
    with pytest.raises(NewerFormatError, match=r"the model file has format 99.*upgrade softassay"):
        modelfile.loads(container.pack(document | {"format": 99}, tensors))


@pytest.mark.parametrize("document", [[], {"format": 2}, {"format": "2"}, {"format": 2, "model": {"card": []}}])
def test_a_document_of_another_form_is_refused(document):
    with pytest.raises(ModelFileError, match="do not fit"):
        modelfile.loads(container.pack(document, {}))


def test_a_file_of_format_1_does_not_know_its_totalisers(model):
    document, tensors = model_to_stored(model)
    card = document["model"]["card"]
    for variable in card["inputs"] + card["analytes"]:
        del variable["totaliser"]
    loaded = modelfile.loads(container.pack(document | {"format": 1}, tensors))
    assert [variable.totaliser for variable in loaded.card.inputs] == [None] * 13
