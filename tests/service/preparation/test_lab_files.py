"""Assays and additions from files, as a model gets them."""

import numpy as np
import pytest

from softassay.common.errors import UserError
from softassay.config.mapping import Mapping
from softassay.importer.datasets import Dataset
from softassay_models.data.card import Variable

LACTIC_ACID = [Variable("lactic_acid", "g/L")]


def read(folder, assays, additions=None, **mapping):
    texts = {"online": "batch,time_h,ph\nA,0,7\nA,9,7\n", "assays": assays, "additions": additions}
    paths = []
    for name, text in texts.items():
        if text:
            (folder / f"{name}.csv").write_text(text)
            paths.append([folder / f"{name}.csv"])
    dataset = Dataset.read(*paths, mapping=Mapping(**mapping))
    return dataset.batches(dataset.inputs(None, {}), LACTIC_ACID)[0], dataset.notes


def test_replicates_are_averaged_or_left_out_as_in_an_upload(tmp_path):
    rows = ["1,1", "1,10", "2,4", "2,4.2", "3,<0.1", "3,5", "4,<0.1", "5,6"]
    batch, notes = read(tmp_path, "time_h,lactic_acid\n" + "\n".join(rows))
    assert (batch.assay_time_h.tolist(), batch.assays[:, 0].tolist()) == ([2, 5], [4.1, 6])
    assert "lactic_acid at 1 h of batch A, lactic_acid at 3 h of batch A. Keep" in notes[-1]


def test_a_long_file_may_mix_spellings_and_molar_units(tmp_path):
    text = "time_h,analyte,value,unit\n1,Lactic Acid,100,mmol/L\n1,lactic-acid,9200,mg/L\n2,Lactic Acid,3,g/L\n"
    batch, _ = read(tmp_path, text, molar_masses={"lactic_acid": 90})
    np.testing.assert_allclose(batch.assays[:, 0], [9.1, 3])
    with pytest.raises(UserError, match="mmol/L cannot be converted to g/L"):
        read(tmp_path, text)


def test_an_addition_reaches_its_analyte_under_any_spelling(tmp_path):
    additions = "time_h,Volume [mL],broth_volume,Lactic Acid [mg/L],lactat\n2,500,1.5,8000,1\n4,2000,,,\n"
    batch, notes = read(tmp_path, "time_h,lactic_acid\n1,1\n", additions)
    assert [(each.share, each.concentrations) for each in batch.additions] == [(0.25, (8,)), (0.5, (0,))]
    assert notes[-1].endswith("no analyte has this name: lactat")
