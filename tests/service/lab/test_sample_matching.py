"""Which logged sample an id means."""

import pytest

from softassay.batches import editing
from softassay.common.times import HOUR, from_aware
from softassay.lab import sample_entry
from softassay.lab.assays.entry import AssayEntry, Result
from softassay.lab.batch_lookup import Origin
from softassay.lab.samples.matching import SampleFinder
from softassay.lab.uploads.queries import keep_original
from softassay.preparation.replicates import Replicate
from softassay.store.home import Home
from support import T0, connected, push_plant

ASK = "ask"


def day(number):
    return from_aware(T0) + round(number * 24 * HOUR)


@pytest.fixture(scope="module")
def finder(tmp_path_factory):
    """Batch old ran in R1 on days 0 to 10. Since day 30, new runs in R1 and other in R2."""
    home = push_plant(tmp_path_factory.mktemp("matching"))
    plant = Home(home).plant
    with_results = [("1", "old", 2), ("2", "old", 3), ("daily", "new", 31)]
    waiting = [("1", "new", 32), ("frozen", "old", 4), ("daily", "new", 32), ("both", "new", 33), ("both", "other", 33)]
    with connected(home, writing=True) as db:
        for name, vessel, start, end in (("old", "R1", 0, day(10)), ("new", "R1", 30, None), ("other", "R2", 30, None)):
            editing.start(db, plant, name, vessel, "test", day(start), end, None)
        upload = keep_original(db, "old.csv", b"old", "test")
        for name, batch, drawn in (*with_results, *waiting, ("gone", "new", 34)):
            sample = sample_entry.log(db, plant, name, Origin(batch, time=day(drawn)), False, "test")
            if (name, batch, drawn) in with_results:
                with AssayEntry(db, plant, "test", upload_id=upload) as entry:
                    entry.enter(Result(sample.origin, "glucose", [Replicate(1)], sample))
        sample_entry.void(db, sample, "test", "dropped")
        yield SampleFinder(db, ["1", "2", "Frozen", "daily", "both", "gone"])


@pytest.mark.parametrize(
    ("name", "with_it", "meant"),
    [
        ("1", {}, ("new", 32)),
        ("1", {"time": day(32.1)}, ("new", 32)),
        ("1", {"time": day(2.1)}, ("old", 2)),
        ("1", {"time": day(31)}, ASK),
        ("1", {"time": day(1)}, ASK),
        ("1", {"batch": "OLD"}, ("old", 2)),
        ("1", {"upload_id": 1}, ("old", 2)),
        ("2", {}, ASK),
        ("2", {"analytes": ["biomass"]}, ("old", 3)),
        (" FRO zen", {}, ("old", 4)),
        ("frozen", {"time": day(40)}, ASK),
        ("daily", {}, ("new", 32)),
        ("daily", {"time": day(31.1)}, ("new", 31)),
        ("daily", {"analytes": ["biomass"]}, ASK),
        ("both", {"time": day(33.1)}, ASK),
        ("both", {"vessel": "r2"}, ("other", 33)),
        ("gone", {}, None),
    ],
)
def test_an_id_means_one_sample_or_is_asked_about(finder, name, with_it, meant):
    match = finder.find(name, **{"analytes": ["glucose"]} | with_it)
    if meant in (ASK, None):
        assert (match.sample, bool(match.candidates)) == (None, meant == ASK)
    else:
        assert (match.sample.batch.name, match.sample.sampled_at, match.conflict) == (meant[0], day(meant[1]), None)


@pytest.mark.parametrize(
    ("named", "conflict"),
    [({"batch": "other"}, "batch other"), ({"vessel": "R2"}, "vessel R2"), ({"batch": "run 5", "vessel": "3L"}, None)],
)
def test_another_batch_or_vessel_is_a_conflict_and_free_text_is_not(finder, named, conflict):
    match = finder.find("1", **named)
    assert (match.sample.batch.name, match.conflict) == ("new", conflict)
