"""A training uses the batches and inputs that its preview and its order name."""

import pytest

from softassay.batches.exclusions import entry as exclusions
from softassay.common.errors import Conflict, UserError
from softassay.config.exclusions import StatedExclusion
from softassay.retraining import jobs, queries
from softassay.retraining.fitting import Fitted
from softassay.retraining.order import Order
from softassay.retraining.planning import draft_plan, make_plan
from softassay.sensors.models import queries as models
from softassay.store.home import Home
from softassay_models import modelfile
from stored_batches import ORDER, home_with_batches


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    opened = Home(home_with_batches(tmp_path_factory.mktemp("choosing")))
    yield opened
    opened.close()


def planned(home, plan=make_plan, **changes):
    with home.database.reading() as db:
        return plan(db, home.plant, Order(**ORDER | changes))


def ordered(home, **changes):
    plan = planned(home, **changes)
    with home.database.writing() as db:
        return jobs.order_training(db, Order(**ORDER | changes), plan, "someone", "foreground")


def trained(home, job):
    jobs.train_here(home, job)
    with home.database.reading() as db:
        job = queries.find(db, job.id)
        return job, models.find(db, job.order.name, job.version).card


def names(plan):
    return sorted(batch.name for batch in plan.chosen)


def test_every_candidates_tags_are_offered_and_a_rare_one_is_not_taken_unasked(home):
    plan = planned(home)
    assert (plan.candidates, plan.offered_inputs) == (5, {"base": 5, "fresh": 1, "old": 3})
    assert ([each.name for each in plan.inputs], len(plan.chosen)) == (["base"], 5)


def test_the_usable_batches_follow_the_inputs(home):
    plan = planned(home, inputs=["base", "old"])
    assert (names(plan), plan.left_out) == (["B2", "B3", "B4"], {"B1": "it lacks old", "B5": "it lacks old"})
    draft = planned(home, draft_plan, inputs=["fresh", "old"])
    assert (draft.chosen, draft.offered_inputs) == ([], {"base": 5, "fresh": 1, "old": 3})
    with pytest.raises(UserError, match=r"no stored batch can be trained on .B1: it lacks old; B2: it lacks fresh"):
        planned(home, inputs=["fresh", "old"])


def test_exactly_the_named_batches_are_used_and_an_unused_input_is_offered_again(home):
    job, card = trained(home, ordered(home, name="some", inputs=["base"], batches=["B2", "b3", "B5"]))
    assert sorted(card.batches) == ["B2", "B3", "B5"]
    assert job.left_out == dict.fromkeys(["B1", "B4"], "it was not among the batches ordered")
    later = planned(home, name="some")
    assert (len(later.chosen), later.offered_inputs["old"]) == (5, 3)
    with pytest.raises(Conflict, match="B5: it lacks old"):
        planned(home, inputs=["old"], batches=["B2", "B5"])


def test_a_batch_that_changes_while_the_order_waits_is_neither_added_nor_dropped_unnoticed(home):
    def undo(exclusion):
        with home.database.writing() as db:
            exclusions.void(db, exclusion, "someone", "it was sound")

    def exclude():
        with home.database.writing() as db:
            return exclusions.exclude(db, StatedExclusion(batch="B4", reason="foam"), "someone")[0]

    with_b4, exclusion = ordered(home, name="waiting"), exclude()
    without_b4 = ordered(home, name="waiting")
    with pytest.raises(Conflict, match="B4: foam"):
        trained(home, with_b4)
    undo(exclusion)
    assert sorted(trained(home, without_b4)[1].batches) == ["B1", "B2", "B3", "B5"]


def test_a_new_model_cannot_take_a_name_that_is_stored_ordered_or_taken_meanwhile(home, model):
    job = ordered(home, name="Fresh", new=True)
    with pytest.raises(Conflict, match="'Fresh' is in use"):
        ordered(home, name="fresh", new=True)
    with home.database.writing() as db:
        models.add(db, "FRESH", modelfile.dumps(model), "someone else")
    with pytest.raises(Conflict, match="'FRESH' is in use"):
        jobs.finish(home, job.id, Fitted(modelfile.dumps(model), {}))
    with pytest.raises(Conflict, match="'FRESH' is in use"):
        planned(home, draft_plan, name="fresh", new=True)


def test_a_training_that_gives_a_stored_version_again_says_so(home):
    first, second = (trained(home, ordered(home, name="twice"))[0] for _ in "12")
    assert (first.version, second.version) == (1, 1)
    assert "no new one was added" in second.message
