import os

import numpy as np
import polars as pl
import pytest

from softassay.common.errors import UserError
from softassay.simulator.pensim import Fault, simulate
from softassay.simulator.site import Site
from softassay.simulator.spectrometer import AXIS, CEILING, OFFSET
from softassay.store.spectra import newest_spectrum
from softassay.store.vessels import list_vessels
from support import START_S, Running, cli, connected, end, free_port, migrated_home, wait_for

FAULTS = ["spike@5-10", "saturated@10-15", "dark@15-20", "silent@20-25", "fouled@30"]


@pytest.fixture(scope="module")
def runs():
    return simulate(2, hours=60, spectra=True)


def test_the_probe_changes_nothing_else_and_a_spectrum_does_not_depend_on_the_run_s_size(runs):
    for run, plain in zip(runs, simulate(2, hours=60), strict=True):
        assert plain.spectra is None
        np.testing.assert_array_equal(run.tags, plain.tags)
    short = simulate(1, hours=10, step_h=2, spectra=True)[0].spectra
    assert len(short.time_h) == 20
    np.testing.assert_array_equal(short.intensities, runs[0].spectra.intensities[:20])
    assert runs[0].spectra.time_h[0] != runs[1].spectra.time_h[0]


def test_glucose_has_its_band_and_the_background_grows_with_the_cells(runs):
    spectra = runs[0].spectra
    glucose, biomass = (np.interp(spectra.time_h, runs[0].time_h, runs[0].truth[:, column]) for column in (2, 1))
    left, band, right, empty = spectra.intensities[:, np.searchsorted(AXIS, [1100, 1124, 1148, 1540])].T
    assert np.corrcoef(band - (left + right) / 2, glucose)[0, 1] > 0.9
    assert np.corrcoef(empty, biomass)[0, 1] > 0.9


def test_each_fault_shows_at_its_ages_only(runs):
    faulty = simulate(1, hours=60, spectra=True, faults=[Fault.parse(f"raman:{each}") for each in FAULTS])[0].spectra
    sound = runs[0].spectra
    sent = (sound.time_h < 20) | (sound.time_h >= 25)
    np.testing.assert_array_equal(faulty.time_h, sound.time_h[sent])
    counts, change, period = faulty.intensities, faulty.intensities - sound.intensities[sent], faulty.time_h // 5
    assert not change[np.isin(period, (0, 5))].any()
    assert ((change[period == 1] != 0).sum(axis=1) == 1).all()
    assert (counts[period == 2, :50] == CEILING).all() and counts[period != 2].max() < CEILING
    assert np.abs(counts[period == 3] - OFFSET).max() < 25
    assert np.abs(change[period == 11]).mean() > 2 * np.abs(change[period == 6]).mean() > 0


def test_the_command_writes_the_spectra(tmp_path, runs):
    assert cli("simulate", "--out", tmp_path, "--batches", 2, "--hours", 60, "--same-materials", "--spectra").code == 0
    table = pl.read_csv(tmp_path / "spectra.csv")
    assert table.columns[:4] == ["batch", "time_h", "400", "404"]
    np.testing.assert_array_equal(table[:, 2:], np.vstack([run.spectra.intensities for run in runs]))


def test_mistakes_are_refused(tmp_path):
    with pytest.raises(UserError, match="Add --spectra"):
        simulate(1, faults=[Fault.parse("raman:dark@5")])
    with pytest.raises(UserError, match="takes no percentage"):
        Fault.parse("raman:fouled:50@5")
    with pytest.raises(UserError, match="the limit is 200,000"):
        simulate(1000, spectra=True)
    (tmp_path / "simulator.json").write_text("{}")
    assert "without a probe" in cli("simulate", "--serve", "--spectra", "--home", tmp_path).err


def test_the_served_probe_reaches_the_service_with_its_axis(tmp_path, serve):
    home = tmp_path / "home"
    command = ["simulate", "--serve", "--spectra", "--home", home, "--port", str(free_port()), "--speed", "3600"]
    simulator = Running.launch(command, dict(os.environ), tmp_path / "simulator.log")

    def stored():
        with connected(home) as db:
            vessel = next(each for each in list_vessels(db) if each.name == "F4")
            return newest_spectrum(db, vessel.id, "raman")

    try:
        wait_for((home / "plant.toml").exists, START_S)
        service = serve(migrated_home(home))
        wait_for(lambda: service.age("F4"))
        spectrum = wait_for(stored, every=0.5)
    finally:
        end(simulator)
    np.testing.assert_array_equal(spectrum.axis, AXIS)
    sent = Site(0, varied_materials=True, spectra=True).batch("F4", 0).run.spectra.intensities
    assert (sent == spectrum.intensities).all(axis=1).any()
