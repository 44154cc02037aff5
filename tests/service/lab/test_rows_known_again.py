"""A file's row is known again, whether or not its sample was logged when it came before."""

import pytest

from softassay.batches import editing
from softassay.common.times import HOUR, from_aware
from softassay.lab import sample_entry
from softassay.lab.assays.entry import AssayEntry, Result
from softassay.lab.batch_lookup import Origin
from softassay.preparation.replicates import Replicate
from softassay.store.home import Home
from support import T0, connected, push_plant

DRAWN, MEASURED = (Origin("A", time=from_aware(T0) + hours * HOUR) for hours in (10, 11))


@pytest.mark.parametrize("logged_first", [True, False])
def test_voiding_or_logging_a_sample_does_not_bring_its_row_in_twice(tmp_path, logged_first):
    plant = Home(push_plant(tmp_path)).plant
    with connected(tmp_path, writing=True) as db:
        editing.start(db, plant, "A", "R1", "test", from_aware(T0), None, None)

        def log(name):
            return sample_entry.log(db, plant, name, DRAWN, False, "test")

        def enter(sample):
            with AssayEntry(db, plant, "test", "a reason") as entry:
                return entry.enter(Result(MEASURED, "glucose", [Replicate(0)], sample, written=MEASURED))[2]

        if logged_first:
            sample = log("S1")
            assert [enter(sample), enter(log("S2"))] == ["added", "added"]
            sample_entry.void(db, sample, "test", "dropped")
            assert enter(None) == "unchanged"
        else:
            assert [enter(None), enter(log("S1"))] == ["added", "unchanged"]
