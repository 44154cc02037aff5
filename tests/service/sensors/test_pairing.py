"""Which estimate an assay is compared with does not depend on the step that plant.toml has today."""

import pytest

from changed_plants import ChangedPlant
from support import pensim_batches


@pytest.mark.parametrize("step", ["1h", "10s", "12h"])
def test_old_assays_keep_their_estimates_and_none_stood_in_an_outage(tmp_path, model, step):
    plant = ChangedPlant(tmp_path, pensim_batches(1, seed=9)[0])
    plant.deploy(model)
    plant.run([*range(21), *range(30, 42)])
    expected = {10: 10, 10.9: 10, 21.5: 20, 25: None, 30.5: 30, 41.5: 40, 45: None}
    for time_h in expected:
        plant.assay(time_h, 0.01)
    plant.edit('step = "1h"', f'step = "{step}"')
    assert [pair.estimate and pair.estimate.age_h for pair in plant.pairs()] == list(expected.values())
