from typing import Any

import numpy as np
import pytest

from softassay.common.errors import UserError
from softassay.simulator import pensim
from softassay.simulator.disturbances import HALF_WIDTHS, fluctuation
from softassay.simulator.equations import Array
from softassay.simulator.fermenter import ferment
from softassay.simulator.pensim import ANALYTES, RATES, TAGS, Fault, Run, simulate
from softassay.simulator.recipes import Recipe

# Read from Fig. 4 of Birol et al. (2002).
PAPER_HOURS = [100, 200, 300, 400]
PAPER = {"biomass": [9.34, 11.75, 12.28, 12.29], "penicillin": [0.523, 1.026, 1.279, 1.344]}


def column(run: Run, name: str) -> Array:
    return run.tags[:, list(TAGS).index(name)] if name in TAGS else run.truth[:, list(ANALYTES).index(name)]


def calm(*faults: str, hours: float = 120, step_h: float = 1.0) -> Run:
    parsed = [Fault.parse(fault) for fault in faults]
    return simulate(1, hours=hours, step_h=step_h, varied=False, disturbed=False, faults=parsed)[0]


@pytest.fixture(scope="module")
def normal() -> Run:
    return calm()


@pytest.mark.parametrize("disturbed", [False, True])
def test_default_batches_follow_the_paper(disturbed: bool) -> None:
    for run in simulate(5, step_h=0.1, varied=False, disturbed=disturbed):
        for name, expected in PAPER.items():
            assert np.interp(PAPER_HOURS, run.time_h, column(run, name)) == pytest.approx(expected, rel=0.03)
        assert run.time_h[column(run, "feed") > 0][0] == pytest.approx(43, abs=1)
        assert column(run, "do")[-20:].mean() == pytest.approx(95.76, abs=0.3)
        assert column(run, "co2")[-20:].mean() == pytest.approx(2.28, rel=0.03)


def test_loops_hold_without_oscillating_in_varied_batches() -> None:
    for run in simulate(20, step_h=0.1):
        assert column(run, "ph") == pytest.approx(5, abs=0.12)
        assert column(run, "temp") == pytest.approx(298, abs=0.05)
        assert np.abs(np.diff(column(run, "jacket_water"), 2)).max() < 0.5
        assert np.abs(np.diff(column(run, "base"), 2)).max() < 0.02


def test_acid_brings_an_alkaline_broth_back_and_rests_in_its_dead_band() -> None:
    recipes = [Recipe(start_ph=5.5)]
    _, controlled = ferment(recipes, 20)
    _, left_alone = ferment(recipes, 20, [Fault("ph", "off")])
    assert 0.005 < controlled["acid"].max() <= 0.01
    assert controlled["ph"][100] < left_alone["ph"][100] - 0.1
    assert controlled["ph"][-1] < 5.05
    assert not controlled["acid"][controlled["ph"] < 5.05].any()


def test_heating_warms_a_cold_vessel_and_hands_over_to_cooling() -> None:
    recipes = [Recipe(start_temp=293)]
    _, controlled = ferment(recipes, 60)
    _, left_alone = ferment(recipes, 5, [Fault("temp", "off")])
    assert left_alone["temp"][-1] < 293.1
    assert 297 <= controlled["temp"][50] < 298.5
    assert controlled["temp"][-1] == pytest.approx(298, abs=0.02)


def test_a_feed_step_lasts_from_start_to_end_and_costs_biomass(normal: Run) -> None:
    run = calm("feed:step:-50@60-100")
    expected = np.where((run.time_h > 60) & (run.time_h <= 100), 0.5, 1) * column(normal, "feed")
    assert column(run, "feed") == pytest.approx(expected)
    assert np.array_equal(run.truth[:61], normal.truth[:61])
    assert column(run, "biomass")[100] < 0.9 * column(normal, "biomass")[100]


@pytest.mark.parametrize("target", ["aeration", "power"])
def test_a_ramp_in_air_or_power_lowers_oxygen(target: str, normal: Run) -> None:
    run = calm(f"{target}:ramp:-80@60-100")
    share = column(run, target) / column(normal, target)
    assert share[[60, 80, 99, 101]] == pytest.approx([1, 0.6, 0.22, 1], abs=0.02)
    assert column(run, "do")[99] < column(normal, "do")[99] - 2


def test_without_air_the_culture_stops_growing_and_producing(normal: Run) -> None:
    run = calm("aeration:step:-100@60")
    assert column(run, "do")[62:].max() == 0
    assert column(run, "biomass")[-1] < column(normal, "biomass")[61]
    assert column(run, "penicillin")[-1] < column(normal, "penicillin")[61]


def test_without_feed_glucose_runs_out_and_penicillin_decays() -> None:
    run = calm("feed:step:-100@80")
    assert column(run, "glucose")[85:] == pytest.approx(0, abs=1e-6)
    assert (np.diff(column(run, "penicillin")[85:]) < 0).all()


def test_the_broth_sours_while_ph_control_is_off(normal: Run) -> None:
    run = calm("ph:off@10-60")
    assert not column(run, "base")[11:61].any()
    assert column(run, "ph")[60] < 4.3
    assert column(run, "biomass")[43] < 0.9 * column(normal, "biomass")[43]
    assert column(run, "ph")[-1] == pytest.approx(5, abs=0.05)


def test_the_broth_warms_while_temperature_control_is_off() -> None:
    run = calm("temp:off@50-80")
    assert column(run, "jacket_water")[51:81].max() < 1e-3
    assert column(run, "temp")[80] > 305
    assert column(run, "temp")[-10:] == pytest.approx(298, abs=0.02)


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("faults", [("temp:off@0", "ph:off@0"), ("feed:step:500@0",), ("power:step:-100@0",)])
def test_ruined_batches_stay_physical(faults: tuple[str, ...]) -> None:
    run = calm(*faults, hours=400)
    assert np.isfinite(run.tags).all()
    assert (run.truth >= 0).all()


def test_a_batch_depends_only_on_its_seed_and_place(monkeypatch: pytest.MonkeyPatch) -> None:
    five = simulate(5, seed=3, hours=60)
    monkeypatch.setattr(pensim, "GROUP_H", 200)
    for alone, among_five in zip(simulate(3, seed=3, hours=50), five, strict=False):
        assert np.array_equal(alone.tags, among_five.tags[:51])
        assert np.array_equal(alone.truth, among_five.truth[:51])
    other_seed = simulate(5, seed=4, hours=60)
    assert len({run.truth[-1, 0] for run in five + other_seed}) == 10


def test_batches_vary_over_the_usual_ranges() -> None:
    runs = simulate(60, hours=60, disturbed=False)
    ranges = [("feed", -1, 0.035, 0.045), ("aeration", 0, 8, 9), ("power", 0, 29, 31)]
    for name, row, low, high in [*ranges, ("glucose", 0, 14, 18), ("volume", 0, 100, 104)]:
        values = np.array([column(run, name)[row] for run in runs])
        assert low <= values.min() < values.max() <= high
        assert np.ptp(values) > 0.8 * (high - low)


def test_inputs_fluctuate_slowly_within_their_half_widths() -> None:
    for name, offset in fluctuation(np.random.default_rng(0), np.arange(2000.0)).items():
        assert 0.1 * HALF_WIDTHS[name] < np.abs(offset).max() <= HALF_WIDTHS[name]
        assert np.diff(offset).std() < 0.2 * offset.std()


def test_probes_have_the_stated_noise() -> None:
    (run,) = simulate(1, hours=30, step_h=1 / 60)
    assert np.diff(column(run, "co2")).std() / np.sqrt(2) == pytest.approx(0.06, rel=0.1)
    assert np.diff(column(run, "do") / 100 * 1.16).std() / np.sqrt(2) == pytest.approx(0.002, rel=0.1)


def test_hourly_rows_are_means_of_flows_and_samples_of_the_rest(normal: Run) -> None:
    fine = calm(step_h=1 / 60)
    assert np.array_equal(fine.time_h[::60], normal.time_h)
    for name in TAGS:
        by_hour = column(fine, name)[1:].reshape(-1, 60)
        expected = by_hour.mean(axis=1) if name in RATES else by_hour[:, -1]
        assert column(normal, name)[1:] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"batches": 0}, "0 batches"),
        ({"seed": -1}, "negative"),
        ({"hours": float("nan")}, "nan hours"),
        ({"hours": 1e9}, "at most"),
        ({"step_h": 0}, "step of 0 h"),
        ({"step_h": 500}, "step of 500 h"),
        ({"faults": [Fault("ph", "off", start_h=400)]}, "batch ends at 400 h"),
    ],
)
def test_bad_arguments_are_named(arguments: dict[str, Any], cause: str) -> None:
    with pytest.raises(UserError, match=cause):
        simulate(**{"batches": 1, **arguments})


def test_varied_materials_change_the_run_and_are_its_conditions():
    same, varied = (simulate(12, hours=200, disturbed=False, varied_materials=vary) for vary in (False, True))
    assert {run.conditions["strain"] for run in varied} == {"standard", "improved"}
    for plain, run in zip(same, varied, strict=True):
        conditions = run.conditions
        assert (plain.conditions["strain"], plain.conditions["feed_glucose"]) == ("standard", 600)
        assert conditions["initial_glucose"] == plain.conditions["initial_glucose"]
        assert run.truth[0, 1:] == pytest.approx([conditions["initial_biomass"], conditions["initial_glucose"]], 1e-3)
        penicillin, biomass, _ = run.truth[-1] / plain.truth[-1]
        assert biomass == pytest.approx(conditions["feed_glucose"] / 600, abs=0.08)
        assert (penicillin / biomass > 1.12) == (conditions["strain"] == "improved")


def test_disturbances_that_hold_for_an_hour_are_larger():
    def spread(**options):
        return np.mean([run.tags[:, 0].std() for run in simulate(6, hours=200, varied=False, **options)])

    assert spread(hold_h=1) / spread() == pytest.approx(10**0.5, rel=0.3)
