"""An import takes effect at once or not at all, and leaves the database to other writers meanwhile."""

import os
import subprocess
import sys
from unittest.mock import patch

import pytest
from sqlalchemy import func, select, update

from softassay.common.errors import Conflict
from softassay.offline.importing import staging
from softassay.offline.staging.queries import ABANDONED_AFTER
from softassay.offline.staging.transfer import discard
from softassay.store import tables
from softassay.store.frames import Layout, LayoutTag
from softassay.store.home import Home
from support import INPUTS, cli, connected, environment_of, push_plant, pushed_rows

pytestmark = pytest.mark.usefixtures("backend")
LAYOUT = Layout(tuple(LayoutTag(each.name, each.unit, "level") for each in INPUTS))


@pytest.fixture
def home(tmp_path):
    return push_plant(tmp_path / "home")


@pytest.fixture
def database(home):
    with patch.dict(os.environ, environment_of(home)):
        opened = Home(home).database
    yield opened
    opened.engine.dispose()


def counts(home):
    with connected(home) as db:
        kinds = tables.batches, tables.vessels, tables.frames, tables.tiles
        return {table.name: db.scalar(select(func.count()).select_from(table)) for table in kinds}


def age_staged_vessels(home):
    with connected(home, writing=True) as db:
        stamp = tables.vessels.c.staged_at
        db.execute(update(tables.vessels).values(staged_at=stamp - ABANDONED_AFTER - 1))


@pytest.mark.usual_backend("sqlite")
def test_a_service_takes_pushes_and_shows_nothing_of_an_import_under_way(home, database, serve, past):
    service = serve(home)
    with staging(database, past[:2], LAYOUT, {}) as staged:
        assert counts(home)["frames"] == 2 * 401
        service.post("/vessels/R1/readings", {"rows": pushed_rows(past[0], slice(3))})
        assert [each["name"] for each in service.get("/batches")["items"]] == ["live"]
        assert len(service.get("/vessels")["items"]) == 2
        with database.writing() as db:
            for each in staged:
                each.publish(db, "test")
    assert {each["name"] for each in service.get("/batches")["items"]} == {"live", "B1", "B2"}
    assert service.csv("/batches/B2/frames").count(b"\n") == 1 + 401


@pytest.mark.usual_backend("sqlite")
def test_a_refused_import_leaves_nothing_and_a_killed_one_is_cleared_away(home, tmp_path):
    cli("simulate", "--out", tmp_path, "--batches", 3, "--step", "2min")
    command = ["import", "--online", tmp_path / "online.csv", "--home", home]
    (tmp_path / "late.csv").write_text("batch,time_h,biomass\nB001,900,1\n")
    assert "outside batch B001" in cli(*command, "--assays", tmp_path / "late.csv").err
    assert counts(home) == {"batches": 0, "vessels": 2, "frames": 0, "tiles": 0}

    die = "import os; from softassay import cli; from softassay.offline.importing import Staged; "
    die += "Staged.publish = lambda *_: os._exit(9); cli.main()"
    assert subprocess.run([sys.executable, "-c", die, *command], env=os.environ | environment_of(home)).returncode == 9
    assert (counts(home)["batches"], counts(home)["frames"]) == (0, 3 * 12001)
    age_staged_vessels(home)
    assert "Imported 3 batches" in cli(*command).err
    assert counts(home) == {"batches": 3, "vessels": 5, "frames": 3 * 12001, "tiles": 3 * (12001 // 256)}


def test_imports_leave_each_others_frames_alone_until_one_seems_abandoned(home, database, past):
    with staging(database, past[:1], LAYOUT, {}) as (slow,):
        discard(database)
        assert counts(home)["frames"] == 401
        age_staged_vessels(home)
        discard(database)
        with staging(database, past[1:2], LAYOUT, {}), pytest.raises(Conflict), database.writing() as db:
            slow.publish(db, "test")
    assert counts(home) == {"batches": 0, "vessels": 2, "frames": 0, "tiles": 0}
