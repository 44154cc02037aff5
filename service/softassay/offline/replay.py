"""Replaying a file as a source: its rows go through the journal, as pushed readings do."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

from softassay.batches.editing import check_new_name
from softassay.common import times
from softassay.common.errors import Conflict, UserError
from softassay.config.plant import Plant
from softassay.live.lifecycle import ID
from softassay.live.push_rhythm import DEFAULT_TIMEOUT
from softassay.live.pushed_rows import END_OF_FILE, PushedSpectrum
from softassay.live.queries.loading import newest_time
from softassay.offline.spectra_import import ImportedSpectra
from softassay.preparation.conditions import ConditionRecord
from softassay.preparation.names import require_name
from softassay.sources import push
from softassay.store.database import Database
from softassay.store.vessels import find_vessel
from softassay.trends.tiles import store_all_tiles
from softassay_models.data.batch import Batch

TURNAROUND = times.HOUR


def rows_of(batch: Batch, tags: Sequence[str], start: int) -> list[push.Row]:
    """The batch's raw values as pushed rows, for an inoculation at `start`."""
    rows = []
    for index, (age_h, values) in enumerate(zip(batch.time_h.tolist(), batch.values.tolist(), strict=True)):
        age = round(age_h * times.HOUR)
        uncertain_tags = [] if batch.doubtful is None else [tags[tag] for tag in batch.doubtful[index].nonzero()[0]]
        readings = {tag: None if math.isnan(value) else value for tag, value in zip(tags, values, strict=True)}
        rows.append(
            push.Row(
                start + age, readings, uncertain_tags, push.batch_signals(batch.name, age / times.HOUR, batch.recipe)
            )
        )
    return rows


def _spectrum_rows(batch: Batch, probe: str | None, start: int) -> list[push.Row]:
    """The batch's spectra up to its last row as pushed rows, each at its own time."""
    if probe is None or (spectra := ImportedSpectra.of(batch, start)) is None:
        return []
    return [push.Row(each.time, {probe: PushedSpectrum.of(each.axis, each.intensities)}) for each in spectra]


def probe_for_replay(plant: Plant, vessel: str, given: str | None) -> str:
    """Return the vessel's probe that is to give the spectra: the given one, or else its only one."""
    probes = plant.vessel(vessel).probes
    if not probes:
        raise UserError(f'{vessel} has no probe for the spectra; give it a tag with kind = "spectrum" in plant.toml')
    if given is None and len(probes) > 1:
        raise UserError(f"{vessel} has the probes {', '.join(probes)}; choose one with --probe")
    return require_name(given, probes, f"the probes of {vessel}") if given else next(iter(probes))


def _check_free(plant: Plant, vessel: str, used_until: int, begin: int) -> None:
    if begin <= used_until:
        raise Conflict(f"{vessel} has readings until {times.show(used_until, plant.timezone)}; start after that")


def replay(
    database: Database,
    plant: Plant,
    vessel: str,
    recorded: Sequence[Batch],
    starts: dict[str, int],
    start: int | None,
    conditions: Mapping[str, Sequence[ConditionRecord]],
    tags: Sequence[str],
    probe: str | None = None,
) -> None:
    """Journal whole batches, each with its `conditions` from inoculation on.

    Their columns are the vessel's `tags`, and their spectra are those of its `probe`.

    They follow each other from `start`. Without it, each is where `starts` puts it, or else after the vessel's last
    reading, or, on a vessel that has none, so that the last one ends now.
    """
    source, step = push.push_source(plant, vessel), plant.step
    if empty := [batch.name for batch in recorded if not len(batch.time_h)]:
        raise UserError(f"batch {empty[0]} has no row at or after inoculation")
    with database.reading() as db:
        used_until = newest_time(db, vessel) or 0
    lengths = [-(-round(batch.time_h[-1] * times.HOUR) // step) * step for batch in recorded]
    pause = -(-max(TURNAROUND, 4 * step) // step) * step
    free = used_until + pause if used_until else times.now() - sum(lengths) - pause * len(recorded)
    begin = free - free % step if start is None else start
    packed = []
    for batch, length in zip(recorded, lengths, strict=True):
        begin = starts.get(batch.name, begin) if start is None else begin
        _check_free(plant, vessel, used_until, begin)
        rows = rows_of(batch, tags, begin)
        rows[0].signals.update(push.condition_signals(conditions.get(batch.name, ())))
        end = rows[-1].time + -rows[-1].time % step
        used_until = end + step
        rows += [push.Row(end + 1, {}, signals={ID: ""}), push.Row(used_until, {}, signals={END_OF_FILE: ""})]
        rows = _with_keep_alive_rows(rows, source.timeout or DEFAULT_TIMEOUT) + _spectrum_rows(batch, probe, begin)
        packed.append(push.pack(plant, vessel, rows))
        begin += length + pause
    with database.writing() as db:
        _check_free(plant, vessel, newest_time(db, vessel) or 0, packed[0].times[0])
        for batch, each in zip(recorded, packed, strict=True):
            check_new_name(db, batch.name)
            each.push(db)


def _with_keep_alive_rows(rows: list[push.Row], timeout: int) -> list[push.Row]:
    """The rows, and empty ones that keep the link alive where the file is sparser than the source's timeout."""
    spans = [later.time - row.time for row, later in pairwise(rows)]
    longest = 3 * sorted(spans)[len(spans) // 2]
    return rows + [
        push.Row(time, {})
        for row, span in zip(rows, spans, strict=False)
        if span <= longest
        for time in range(row.time + timeout, row.time + span, timeout)
    ]


def make_tiles(database: Database, vessel: str) -> None:
    """Thin the replayed frames for trends, as a running service would. Otherwise each report reads all of them."""
    with database.reading() as db:
        vessel_id = find_vessel(db, vessel).id
    store_all_tiles(database, vessel_id)
