import numpy as np
import pytest
from sqlalchemy import BigInteger, Boolean, Column, Double, LargeBinary, MetaData, Table, Text, select

from softassay.store.inserting import ROWS_PER_STATEMENT, insert_columns
from support import connected, push_plant

KINDS = {"time": BigInteger, "order": Double, "unknown": Double, "live": Boolean, "reason": Text, "raw": LargeBinary}


@pytest.mark.usefixtures("backend")
@pytest.mark.parametrize("count", [1, ROWS_PER_STATEMENT + 7])
def test_columns_come_back_as_they_were_given(tmp_path, count):
    table = Table("example", MetaData(), *(Column(*each) for each in KINDS.items()))
    numbers, texts = [0.1, None, -np.inf], ["", "NULL", "50 % of '?', {\"µ\"}\\"]
    rows = [
        (2**55 * at // 7 // count, numbers[at % 3], None, at % 2 == 0, texts[at % 3], b"\0\1\0") for at in range(count)
    ]
    dtypes = int, float, float, bool, object, object
    columns = dict(zip(KINDS, map(np.array, zip(*rows, strict=True), dtypes), strict=True))
    with connected(push_plant(tmp_path / "home"), writing=True) as db:
        table.create(db)
        insert_columns(db, table, columns)
        assert db.execute(select(table).order_by(table.c.time)).all() == rows
