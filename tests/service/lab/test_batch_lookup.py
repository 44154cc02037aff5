import pytest
from sqlalchemy import event

from softassay.batches import editing
from softassay.common.errors import UserError
from softassay.common.times import HOUR, from_aware
from softassay.lab.batch_lookup import BatchLookup, Origin
from softassay.store.home import Home
from support import T0, connected, push_plant

START = from_aware(T0)


@pytest.fixture
def lookup(tmp_path):
    """Batches B0, B1 and B2 each run for 10 h in R1, 12 h apart. Also gives the statements that are sent."""
    plant, statements = Home(push_plant(tmp_path)).plant, []
    with connected(tmp_path, writing=True) as db:
        for number in range(3):
            at = START + 12 * number * HOUR
            editing.start(db, plant, f"B{number}", "R1", "test", at, at + 10 * HOUR, None)
        event.listen(db, "before_cursor_execute", lambda *call: statements.append(call[2]))
        yield BatchLookup(db, plant), statements


def test_a_time_finds_its_batch_and_each_batch_is_read_once(lookup):
    batches, statements = lookup
    hours = [13, 1, 25, 22, 12, 0, 34]
    names = [batches.resolve(Origin(vessel="R1", time=START + hour * HOUR))[0].name for hour in hours]
    assert names == ["B1", "B0", "B2", "B1", "B1", "B0", "B2"]
    assert len(statements) == 3 and all("LIMIT" in statement for statement in statements)
    assert batches.resolve(Origin(vessel="R1", time=START + 10 * HOUR + HOUR // 2))[0].name == "B0"


def test_an_unknown_name_is_looked_up_once(lookup):
    batches, statements = lookup
    sent = []
    for _ in range(3):
        with pytest.raises(UserError, match="there is no batch 'X'"):
            batches.resolve(Origin("X", time_h=1))
        sent.append(len(statements))
    assert sent[0] == sent[-1]
