from pathlib import Path

import numpy as np
import polars as pl
import pytest

from softassay.common.errors import UserError
from softassay.simulator.lab import sample
from softassay.simulator.pensim import ANALYTES, TAGS, Run, simulate
from softassay.simulator.tidy import write_tidy


@pytest.fixture(scope="module")
def runs() -> list[Run]:
    return simulate(2, hours=240)


def test_the_lab_samples_irregularly_and_reports_late(runs: list[Run]) -> None:
    drawn = sample(runs[0], seed=1, noise=0)
    assert len(drawn.time_h) == 21
    assert np.diff(drawn.time_h) == pytest.approx(12, abs=6)
    assert len(set(np.diff(drawn.time_h))) > 3
    assert drawn.reported_h - drawn.time_h == pytest.approx(2.5, abs=1.5)
    assert np.array_equal(drawn.values, runs[0].truth[np.isin(runs[0].time_h, drawn.time_h)])


def test_lab_error_is_relative_seeded_and_never_makes_a_negative(runs: list[Run]) -> None:
    drawn = sample(runs[0], seed=1, every_h=0.5)
    assert np.array_equal(drawn.time_h, runs[0].time_h)
    assert (drawn.values[1:] / runs[0].truth[1:]).std(axis=0) == pytest.approx(0.02, rel=0.2)
    assert np.array_equal(drawn.values, sample(runs[0], seed=1, every_h=0.5).values)
    assert not np.array_equal(drawn.values, sample(runs[0], seed=2, every_h=0.5).values)
    assert sample(runs[0], seed=1, noise=2).values.min() == 0


def test_impossible_lab_settings_are_refused(runs: list[Run]) -> None:
    with pytest.raises(UserError, match="every 0 hours"):
        sample(runs[0], seed=1, every_h=0)
    with pytest.raises(UserError, match="noise"):
        sample(runs[0], seed=1, noise=-1)


def test_tidy_files_hold_the_batches_exactly(runs: list[Run], tmp_path: Path) -> None:
    samples = [sample(run, seed=seed) for seed, run in enumerate(runs)]
    write_tidy(tmp_path / "out", runs, samples)
    for name, columns, time_h, values in [
        ("online.csv", TAGS, runs[1].time_h, runs[1].tags),
        ("truth.csv", ANALYTES, runs[1].time_h, runs[1].truth),
        ("assays.csv", ANALYTES, samples[1].time_h, samples[1].values),
    ]:
        table = pl.read_csv(tmp_path / "out" / name)
        assert table.columns == ["batch", "time_h", *columns]
        assert table["batch"].unique(maintain_order=True).to_list() == ["B001", "B002"]
        assert np.array_equal(table.filter(batch="B002").drop("batch").to_numpy(), np.column_stack([time_h, values]))


def test_a_file_in_place_of_the_folder_is_named(runs: list[Run], tmp_path: Path) -> None:
    (tmp_path / "taken").touch()
    with pytest.raises(UserError, match=r"Cannot write into .*taken"):
        write_tidy(tmp_path / "taken", runs, [sample(run, seed=0) for run in runs])
