"""One user's large file holds up no other vessel."""

import asyncio

from sqlalchemy import event, select

from softassay.common import times
from softassay.config.mapping import Mapping
from softassay.importer.tables import read_tables
from softassay.lab.uploads import entry as uploads
from softassay.live.runtime import Runtime
from softassay.sensors.catalog import StoredSensors
from softassay.sources import push
from softassay.store import tables
from softassay.store.home import Home
from support import T0, cli, connected, push_plant


def test_a_push_is_acted_on_before_another_vessels_backlog(tmp_path):
    home, start = Home(push_plant(tmp_path, step="1min")), times.from_aware(T0)
    with home.database.writing() as db:
        for vessel, count in (("R1", 30_000), ("R2", 3)):
            rows = [push.Row(start + minute * times.MINUTE, {"ph": 5.0}) for minute in range(count)]
            push.pack(home.plant, vessel, rows).push(db)

    def minutes_stored():
        with home.database.reading() as db:
            last = db.scalars(select(tables.vessels.c.last_frame).order_by(tables.vessels.c.name))
            return [(time - start) // times.MINUTE for time in last]

    async def run():
        runtime = Runtime(home.plant, home.database, StoredSensors())
        await push.PushReceiver("push", runtime, home.pki).open()
        await runtime.updater.catch_up(["R2"])
        backlog, pushed = minutes_stored()
        assert pushed == 1 and backlog < 2000
        await runtime.updater.catch_up()
        assert minutes_stored() == [29_998, 1]

    asyncio.run(run())


def test_a_longer_file_asks_the_database_no_more(tmp_path, on_postgres):
    home = push_plant(tmp_path / "home")
    cli("simulate", "--out", tmp_path, "--batches", 2)
    assert cli("import", "--online", tmp_path / "online.csv", "--home", home).code == 0

    def statements(batch, rows):
        sent, plant = [], Home(home).plant
        ages = [f"{batch},{age},1,100\n" for age in range(rows)]
        results = read_tables("lab.csv", "".join(["batch,time_h,biomass,glucose\n", *ages]).encode(), Mapping())
        with connected(home, writing=True) as db:
            event.listen(db, "before_cursor_execute", lambda *call: sent.append(call))
            assert uploads.enter_assays(db, plant, results, Mapping(), "test").outcomes == {"added": 2 * rows}
        return len(sent)

    assert statements("B001", 300) == statements("B002", 3)
