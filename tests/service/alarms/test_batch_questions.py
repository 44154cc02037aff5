"""When a batch's inoculation or outage is asked about."""

import uuid

import pytest
from sqlalchemy import update

from softassay.alarms.batch_questions import batch_questions
from softassay.common.times import HOUR, SECOND
from softassay.live.lifecycle import LiveBatch
from softassay.live.queries.batch_changes import save_batch_change
from softassay.store import events, tables
from softassay.store.home import Home
from softassay.store.outages import Outage
from softassay.store.vessels import find_vessel
from support import connected

T = 1000 * HOUR
PLANT = """
[sources]
push = { kind = "push" }
dcs = { kind = "opcua", url = "opc.tcp://127.0.0.1:4840" }
[vessels]
pushed = { source = "push", tags.a = {} }
id_only = { source = "dcs", tags.a.node = "i=1", batch.id = "i=2" }
signalled = { source = "dcs", tags.a.node = "i=3", batch = { id = "i=4", inoculated.node = "i=5" } }
"""


@pytest.fixture
def asked(tmp_path):
    """Stores batches as the engine does, and returns the messages once the last frame is at `now`."""
    (tmp_path / "plant.toml").write_text(PLANT)

    def ask(vessel, now, *batches, edited=None):
        with connected(tmp_path, writing=True) as db:
            vessel_id = find_vessel(db, vessel).id
            for each in batches:
                save_batch_change(db, vessel_id, None, each)
            if edited:
                events.record(db, vessel_id, "batch", edited.id, "operator")
            db.execute(update(tables.vessels).values(last_frame=now))
            return [finding.message for finding in batch_questions(db, Home(tmp_path).plant)]

    return ask


def batch(opened_at=T, **known):
    return LiveBatch(uuid.uuid4().hex, "X", "X", None, opened_at, **known)


@pytest.mark.parametrize(("vessel", "wait_h"), [("pushed", 1), ("id_only", 1), ("signalled", 48)])
def test_the_wait_for_an_inoculation_is_long_only_where_a_signal_will_show_it(asked, vessel, wait_h):
    assert asked(vessel, T + wait_h * HOUR - 1, batch()) == []
    assert asked(vessel, T + wait_h * HOUR) == [f"Batch X in {vessel} has no inoculation time, and so no estimates"]


def test_a_program_that_pushed_the_age_after_sterilisation_is_expected_to_do_so_again(asked):
    earlier = batch(T - 100 * HOUR, started_at=T - 90 * HOUR, ended_at=T - 1)
    assert asked("pushed", T + 10 * HOUR, earlier, batch()) == []
    assert asked("pushed", T + 10 * HOUR, edited=earlier)[0].startswith("Batch X~2 in pushed has no inoculation")


def test_a_guessed_start_is_asked_about_at_once(asked):
    assert asked("signalled", T, batch(started_at=T, start_known=False))[0].endswith("is only a guess")


def test_an_outage_is_asked_about_once_a_new_id_has_had_time_to_settle(asked):
    outage = Outage(T + HOUR, T + 81 * HOUR)
    assert asked("signalled", outage.until + 59 * SECOND, batch(started_at=T, outages=(outage,))) == []
    assert "may be two batches: it had no data for 80.0 h" in asked("signalled", outage.until + 60 * SECOND)[0]
