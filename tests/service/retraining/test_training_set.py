import numpy as np
import polars as pl
import pytest

from softassay.config.loading import load_plant
from softassay.preparation.thinning import MAX_FRAMES
from softassay.retraining.order import Order
from softassay.retraining.planning import make_plan
from softassay.retraining.training_set import load_batch
from support import cli, connected, new_home


def test_a_sentinel_is_not_averaged_into_the_frames_of_a_long_batch(tmp_path):
    (new_home(tmp_path) / "plant.toml").write_text('[analytes]\nbiomass = { unit = "g/L" }\n')
    speed = np.full(3 * MAX_FRAMES, 800.0)
    speed[5000] = 9999
    online, assays = tmp_path / "online.csv", tmp_path / "assays.csv"
    pl.DataFrame({"batch": "B", "time_h": np.arange(len(speed)) / 360, "speed [rpm]": speed}).write_csv(online)
    assays.write_text("batch,time_h,biomass\nB,1,2\nB,10,5\nB,20,9\n")
    assert cli("import", "--online", online, "--assays", assays, "--home", tmp_path).code == 0

    with connected(tmp_path) as db:
        plan = make_plan(
            db, load_plant(tmp_path / "plant.toml"), Order("sensor", analytes=["biomass"], inputs=["speed"])
        )
        batch = load_batch(db, plan, plan.chosen[0])
    assert len(batch.values) <= MAX_FRAMES
    assert batch.values == pytest.approx(800)
