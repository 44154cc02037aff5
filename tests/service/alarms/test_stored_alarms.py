"""Which batch an alarm belongs to, and what an upgrade makes of limits."""

from contextlib import closing
from dataclasses import replace

from sqlalchemy import text

from enginerig import START, EngineRig, rows_of, trusted_plant
from released_homes import RELEASES, copy_home, engine_of
from softassay.alarms import queries
from softassay.alarms.alarm import Alarm
from softassay.alarms.limits.limit import in_force
from softassay.alarms.limits.queries import list_limits
from softassay.alarms.monitor import Monitor
from softassay.api.transactions import Transactions
from softassay.batches import queries as batches
from softassay.common.times import HOUR
from support import connected


def test_a_renamed_batch_keeps_its_alarms_and_has_those_of_its_server_while_it_ran(tmp_path, past):
    with closing(EngineRig(trusted_plant(tmp_path))) as rig:
        rig.push(rows_of(past[0], range(10)) + rows_of(past[0], range(10), "B", START + 10 * HOUR))
    with connected(tmp_path, writing=True) as db:
        first, second = batches.find(db, "A"), batches.find(db, "B")

        def outage(name, source, from_h, to_h):
            return Alarm(name, "source", source, None, None, None, "", START + from_h * HOUR, START + to_h * HOUR)

        own = Alarm("own", "high", "dcs", "R1", "penicillin", first.id, "", START + HOUR)
        queries.save(db, [own, outage("both", "dcs", 8, 12), outage("later", "dcs", 14, 15), outage("x", "plc", 2, 15)])
        batches.save(db, replace(first, name="A1"))
        found = queries.of_batch(db, batches.find(db, "A1"), "dcs")
        assert [(alarm.id, alarm.batch) for alarm in found] == [("both", None), ("own", "A1")]
        assert [alarm.id for alarm in queries.of_batch(db, second, "dcs")] == ["later", "both"]


def test_of_two_alarms_that_a_merge_leaves_with_one_key_none_stays_active_for_ever(tmp_path):
    with closing(EngineRig(trusted_plant(tmp_path))) as rig:
        older = Alarm("older", "high", "push", "R1", "penicillin", "merged", "", START, START + HOUR)
        newer = replace(older, id="newer", raised_at=START + 2 * HOUR, cleared_at=None)
        rig.write(lambda db: queries.save(db, [older, newer]))
        store = Transactions(rig.home.database, rig.runtime.writer, rig.runtime.updater)
        monitor = Monitor(rig.home.plant, store, rig.runtime.status)
        rig.runner.run(monitor.check())
        assert [state for _, state in rig.runner.run(monitor.states())] == ["returned", "returned"]


def test_an_upgrade_keeps_the_limits_in_force_and_gives_an_open_alarm_its_batch(tmp_path):
    home = copy_home(RELEASES[0], tmp_path)
    with engine_of(home).begin() as db:
        db.execute(text("INSERT INTO limits VALUES ('R1', 'penicillin', 'g/L', 1, NULL, NULL, 0, 0, 0)"))
        db.execute(text("UPDATE alarms SET cleared_at = NULL WHERE kind = 'sample'"))
    with connected(home) as db:
        limits = list_limits(db)
        assert [limit.off for limit in limits.values()] == [[], ["high"]]
        assert list(in_force(limits, "R1", "penicillin")) == ["low"]
        assert [alarm.batch for alarm in queries.open_alarms(db)] == ["running"]
