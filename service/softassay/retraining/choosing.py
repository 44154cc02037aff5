"""Which stored batches a training can learn from, and which inputs they offer."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from softassay.batches import queries as batches
from softassay.batches.frames import without_probes
from softassay.batches.queries import StoredBatch
from softassay.batches.spectra.reading import covered_ranges
from softassay.lab.additions import volumes
from softassay.lab.assays import queries as assays
from softassay.preparation.names import common_names, look_up
from softassay.store.frames import LayoutTag, last_layout, read_frames
from softassay_models.data.card import Variable


@dataclass(frozen=True)
class Candidate:
    """A batch that can be trained on, if it has the inputs."""

    batch: StoredBatch
    tags: Mapping[str, LayoutTag]
    calculated: Mapping[str, Variable] = field(default_factory=dict)
    """Those of `tags` that are not stored, each with its formula."""
    probes: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The probes of which it has spectra, each with the range that all of those cover."""

    def tag_of(self, name: str, plant_names: Mapping[str, str]) -> LayoutTag | None:
        """Return the tag that gives a model's input, under the plant's name for it or under its own."""
        return look_up(plant_names.get(name, name), self.tags) or look_up(name, self.tags)


def find_candidates(
    db: Connection, analytes: Collection[str], recipes: set[str], excluded: Mapping[str, str]
) -> tuple[list[Candidate], dict[str, str]]:
    """Return the candidates, newest first, and by name why each other batch is none. `excluded` is by batch id."""
    candidates, left_out = [], {}
    for batch in batches.list_batches(db):
        layout = last_layout(db, batch.vessel_id, batch.last)
        frames = read_frames(db, batch.vessel_id, layout, batch.started_at or 0, batch.last, page=1)
        if reason := excluded.get(batch.id) or why_unfit(batch, recipes):
            left_out[batch.name] = reason
        elif not layout.tags or next(frames, None) is None:
            left_out[batch.name] = "it lacks frames"
        elif not assays.any_to_train_on(db, batch.id, analytes):
            left_out[batch.name] = "it has no assays"
        elif problems := volumes.problems(db, batch):
            left_out[batch.name] = "; ".join(problems)
        else:
            tags = {tag.name: tag for tag in without_probes(layout).tags}
            candidates.append(Candidate(batch, tags, probes=covered_ranges(db, batch)))
    return candidates, left_out


def why_unfit(batch: StoredBatch, recipes: set[str]) -> str | None:
    """Say why the batch's own record rules out training on it, if it does."""
    if batch.started_at is None or batch.ended_at is None:
        return "it has not run to its end"
    if not batch.start_known:
        return "its inoculation time is a guess"
    if batch.open_outages:
        return "it may be two batches; confirm or split it"
    if recipes and batch.recipe not in recipes:
        return f"its recipe is {batch.recipe or 'not given'}"
    return None


def count_inputs(
    candidates: Sequence[Candidate], known: Iterable[str], plant_names: Mapping[str, str]
) -> dict[str, int]:
    """Return the `known` inputs and then every other tag of the candidates, each with how many candidates have it."""
    names = list(dict.fromkeys(known))
    for candidate in candidates:
        covered = {tag.name for name in names if (tag := candidate.tag_of(name, plant_names))}
        names += [name for name in candidate.tags if name not in covered and name not in names]
    return {name: sum(each.tag_of(name, plant_names) is not None for each in candidates) for name in names}


def default_inputs(candidates: Sequence[Candidate]) -> list[str]:
    """Return the tags of the newest candidate, which is most like the plant as it is now.

    A tag is taken only if most candidates have it, since those that lack it could not be used.
    """
    with_tags = [candidate.tags for candidate in candidates if candidate.tags]
    return common_names(with_tags) if with_tags else []
