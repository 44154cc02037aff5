"""Batch names in addresses, in files and in databases of the first release."""

import re

import pytest
from sqlalchemy import text

from released_homes import RELEASES, copy_home, engine_of
from softassay.batches import editing, queries
from softassay.common.batch_names import MAX_LENGTH, ROUTE_WORDS, name_problem, usable_name
from softassay.common.errors import NotFound
from softassay.importer.datasets import Dataset
from softassay.routing import FEATURES
from softassay.store.home import Home
from support import connected

(RELEASE,) = (folder for folder in RELEASES if folder.name == "9afca3e")


def test_every_route_below_a_batch_is_kept_out_of_names():
    paths = [route.path for feature in FEATURES for route in feature.router.routes]
    words = {match[1] for path in paths if (match := re.match(r"/batches/\{batch:path\}/([^/]+)", path))}
    assert words == ROUTE_WORDS


@pytest.mark.parametrize("given", [".", "a/../b", "x/end/y", "a\tb\x00", "\x07", "x" * 300, "2024/07/A"])
def test_any_id_of_a_control_system_gives_a_name_that_can_be_used(given):
    assert name_problem(usable_name(given)) is None
    assert (usable_name(given) == given) == (given == "2024/07/A")
    assert len(usable_name(given)) <= MAX_LENGTH


def test_spellings_of_one_name_in_files_are_one_batch(tmp_path):
    (tmp_path / "online.csv").write_text("batch,time_h,pH\nH1,0,7\nH1 ,1,7.1\nh1,2,7.2\n")
    (tmp_path / "assays.csv").write_text("batch,time_h,titer\nh1 ,1,0.5\n")
    dataset = Dataset.read([tmp_path / "online.csv"], [tmp_path / "assays.csv"])
    assert (dataset.names, len(dataset.online.rows), dataset.assays.rows["batch"].to_list()) == (["H1"], 3, ["H1"])
    assert any("'h1' is taken for batch H1" in note for note in dataset.notes)


def test_a_released_database_with_twins_or_unreachable_names_opens_with_every_batch_reachable(tmp_path):
    home = copy_home(RELEASE, tmp_path / "home")
    with engine_of(home).begin() as db:
        ids = db.scalars(text("SELECT id FROM batches")).all()[:4]
        for key, name in zip(ids, ["H1", "h1", "H1 ", "x/notes"], strict=True):
            db.execute(text("UPDATE batches SET name = :name WHERE id = :key"), {"name": name, "key": key})
    with connected(home, writing=True) as db:
        assert [queries.find(db, name).id for name in ("H1", "h1", "H1 ", "x_notes")] == ids
        with pytest.raises(NotFound, match="spell it exactly"):
            queries.find(db, " h1")
        plant = Home(home).plant
        assert editing.edit(db, plant, queries.find(db, "H1 "), "op", "why", name="H1 ", recipe="new").name == "H1 "
        assert editing.edit(db, plant, queries.find(db, "h1"), "op", "a twin", name="H1b").name == "H1b"
