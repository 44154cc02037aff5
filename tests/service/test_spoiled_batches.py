"""`good` is a promise, whatever goes wrong with a batch's readings and assays on their way through the service."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from softassay.simulator import lab, pensim
from softassay_models.data.card import Variable
from softassay_models.training import train
from support import ANALYTES, ANALYTES_TOML, INPUTS, T0, Running, pensim_batches

SEEDS, HOURS, LAB_DELAY_H = range(6), 200, 4
SENTINELS = -9999, 32767, 65535, 1e30, -1e30
TAGS = [*pensim.TAGS, "fed"]


def with_totaliser(values):
    """The hourly tags, and the feed added up."""
    return np.column_stack([values, np.cumsum(values[:, TAGS.index("feed")]) - values[0, TAGS.index("feed")]])


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """For each seed there is a vessel to spoil and a clean one. Both run `auto`, trained on 12 batches."""
    past = [replace(batch, values=with_totaliser(batch.values)) for batch in pensim_batches(12)]
    model = train(past, [*INPUTS, Variable("fed", "L", totaliser=True)], ANALYTES)
    vessels = [f"{kind}{seed}" for seed in SEEDS for kind in ("spoiled", "clean")]
    home = tmp_path_factory.mktemp("spoiled")
    (home / "plant.toml").write_text(
        f'step = "1h"\n{ANALYTES_TOML}[sources.push]\nkind = "push"\n'
        f'[templates.all]\nsource = "push"\nvessels = {vessels}\n[templates.all.tags]\n'
        + "".join(f'{name} = {{ unit = "{unit}" }}\n' for name, unit in pensim.TAGS.items())
        + 'fed = { unit = "L", kind = "total" }\n'
    )
    running = Running(home)
    for vessel in vessels:
        running.deploy(model, vessel)
    yield running, model, past[0]
    running.kill()


def spoiled_readings(values, rng):
    values = values.copy()
    values[:, -1] += 5000
    reset = rng.integers(60, HOURS)
    values[reset:, -1] -= values[reset - 1, -1]
    for _ in range(3):
        values[rng.integers(HOURS), rng.integers(len(TAGS))] = rng.choice(SENTINELS)
        values[rng.integers(HOURS), rng.integers(len(TAGS))] *= rng.choice([0, 10, 1000])
    values[rng.integers(HOURS), -1] = rng.choice([0, *SENTINELS])
    dropout = rng.integers(HOURS)
    values[dropout : dropout + rng.integers(1, 10), rng.integers(len(TAGS))] = np.nan
    return values


def spoiled_assays(values, rng):
    slipped = values * rng.choice([1, 10, 0.1, 1000], values.shape, p=[0.94, 0.02, 0.02, 0.02])
    return np.where(rng.random(values.shape) < 0.02, -9999, slipped)


def push(service, vessel, values, first, end):
    rows = [
        {"time": (T0 + timedelta(hours=age)).isoformat(), "batch": vessel, "time_h": float(age)}
        | {tag: None if np.isnan(value) else value for tag, value in zip(TAGS, values[age].tolist(), strict=True)}
        for age in range(first, end)
    ]
    service.post(f"/vessels/{vessel}/readings", {"rows": rows})


def stored(service, batch, key):
    """(frames, analytes), in the order of ANALYTES."""
    items = service.get(f"/batches/{batch}/estimates")["items"]
    return np.array([[each[key] for each in items if each["analyte"] == analyte.name] for analyte in ANALYTES]).T


def run_two_batches(service, seed):
    """Push one simulated batch to two vessels, spoiled in one of them. Return it, and its clean readings."""
    rng, run = np.random.default_rng(seed), pensim.simulate(1, seed=100 + seed)[0]
    samples, clean = lab.sample(run, seed=seed, every_h=24), with_totaliser(run.tags)
    readings = {f"spoiled{seed}": spoiled_readings(clean, rng), f"clean{seed}": clean}
    pushed = 0
    for time_h, results in zip(samples.time_h.tolist(), spoiled_assays(samples.values, rng).tolist(), strict=True):
        if (known := int(time_h) + LAB_DELAY_H) < HOURS:
            for vessel, values in readings.items():
                push(service, vessel, values, pushed, known)
            pushed = known
            for analyte, value in zip(ANALYTES, results, strict=True):
                assay = {"batch": f"spoiled{seed}", "time_h": time_h, "analyte": analyte.name, "value": value}
                is_refused = not 0 <= value <= 1000
                assert service.http.post("/assays", json=assay).status_code == (422 if is_refused else 201)
    for vessel, values in readings.items():
        push(service, vessel, values, pushed, HOURS + 1)
    return run, clean


def test_good_frames_hold_the_truth_and_other_vessels_are_not_affected(service):
    service, model, template = service
    good, inside = [], []
    for seed in SEEDS:
        run, clean = run_two_batches(service, seed)
        lower, upper = (stored(service, f"spoiled{seed}", key).astype(float) for key in ("lower", "upper"))
        good.append(stored(service, f"spoiled{seed}", "quality") == "good")
        inside.append((lower <= run.truth[:HOURS]) & (run.truth[:HOURS] <= upper))
        expected = model.predict(replace(template, time_h=run.time_h, values=clean)).value[:HOURS]
        np.testing.assert_allclose(stored(service, f"clean{seed}", "value"), expected, rtol=0, atol=1e-7)
    # The errors within a batch go together, so an interval's coverage is a property of many batches.
    assert np.mean(good) > 0.4
    assert np.array(inside)[np.array(good)].mean() >= 0.85
