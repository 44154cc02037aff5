import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select

from softassay.simulator.pensim import TAGS
from softassay.store.tables import tiles
from softassay.trends.thinning import run_starts, thin
from softassay.trends.tiles import MAX_POSTPONEMENTS, Pace
from support import connected, pensim_batches, push_plant, pushed_rows, wait_for


@given(st.integers(0, 2**32), st.integers(1, 300), st.integers(1, 40))
def test_thinning_keeps_the_extremes_of_every_run_and_invents_nothing(seed, rows, every):
    random = np.random.default_rng(seed)
    time, table = np.cumsum(random.integers(1, 9, rows)), random.normal(size=(rows, 3))
    table[random.random(table.shape) < 0.2] = np.nan
    starts = run_starts(time, np.arange(0, rows, every), random.choice(time, 2).tolist())
    kept_time, kept = thin(time, table, starts)
    assert len(kept) <= 2 * len(starts) and (np.diff(kept_time) > 0).all()
    assert np.isin(kept[~np.isnan(kept)], table).all()
    for extreme in (np.fmin, np.fmax):
        again = extreme.reduceat(kept, np.searchsorted(kept_time, time[starts]))
        np.testing.assert_array_equal(again, extreme.reduceat(table, starts))


def test_tiling_gives_way_to_a_backlog_but_not_for_ever():
    pace, step = Pace(0), 10
    assert not pace.postpones_tiling(2 * step, step)
    racing = [pace.postpones_tiling(look * 1000 * step, step) for look in range(1, MAX_POSTPONEMENTS + 3)]
    assert racing == [True] * MAX_POSTPONEMENTS + [False, False]
    assert not pace.postpones_tiling(pace.time, step)
    assert pace.postpones_tiling(pace.time + 1000 * step, step)


def test_a_long_batch_is_drawn_from_tiles_with_its_peak_and_its_gap(tmp_path, serve, model, backend):
    service = serve(push_plant(tmp_path / "home", step="6min"))
    service.deploy(model, "R1")
    rows = pushed_rows(pensim_batches(1, seed=9, step_h=0.1)[0])
    rows[1234]["temp"] = 350.0
    service.post("/vessels/R1/readings", {"rows": rows[:2000] + rows[2100:]})

    def tiled():
        with connected(service.home) as db:
            return db.scalar(select(func.count()).select_from(tiles)) == 15

    wait_for(tiled)
    trend = service.get("/batches/live/trend", points=200)
    ages, stored = np.array(trend["time_h"]), pl.read_csv(service.csv("/batches/live/estimates", analyte="biomass"))
    assert len(ages) <= 203 and list(trend["tags"]) == list(TAGS) and trend["gaps"] == [[199.9, 210]]
    temp, biomass = (np.array(each["value"], float) for each in (trend["tags"]["temp"], trend["estimates"]["biomass"]))
    assert np.nanmax(temp) == 350 and abs(ages[np.nanargmax(temp)] - 123.4) < 7
    assert ages[np.isnan(temp)].round(1).tolist() == [199.9]
    extremes = [stored["value"].min(), stored["value"].max()]
    np.testing.assert_allclose([np.nanmin(biomass), np.nanmax(biomass)], extremes, atol=1e-4)
    zoomed = service.get("/batches/live/trend", from_h=123, to_h=124)
    np.testing.assert_allclose(zoomed["tags"]["temp"]["value"], [row["temp"] for row in rows[1230:1241]], atol=1e-3)
