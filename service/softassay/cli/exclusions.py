"""The commands model exclude, include and exclusions, for what training leaves out."""

from typing import Annotated

import typer

from softassay.cli.common import HERE, HomeOption, print_table, say, who
from softassay.cli.manage import opened
from softassay.common import times
from softassay.common.errors import NotFound
from softassay.common.wording import counted

Reason = Annotated[str, typer.Option(help="It is recorded in the audit trail.")]


def exclude(
    batch: str,
    reason: Reason,
    tag: Annotated[str | None, typer.Option(help="Leave out only this tag's readings.")] = None,
    from_h: Annotated[float | None, typer.Option(help="The first age of a stretch. Default: the start.")] = None,
    to_h: Annotated[float | None, typer.Option(help="The last age of a stretch. Default: the end.")] = None,
    analyte: Annotated[str | None, typer.Option(help="With --time-h, leave out only this assay.")] = None,
    time_h: Annotated[float | None, typer.Option(help="The age at which the assay's sample was drawn.")] = None,
    folder: HomeOption = HERE,
) -> None:
    """Leave a stored batch, or an assay or a stretch of it, out of every later training."""
    from softassay.batches.exclusions import entry
    from softassay.config.exclusions import StatedExclusion
    from softassay.config.loading import validated

    parts = {"tag": tag, "from_h": from_h, "to_h": to_h, "analyte": analyte, "time_h": time_h}
    stated = validated(StatedExclusion, "the exclusion", {"batch": batch, "reason": reason} | parts)
    with opened(folder) as (db, plant):
        stored, is_new = entry.exclude(db, stated, who(), plant.formulas)
    subject = stored.batch if stored.kind == "batch" else f"In {stored.batch}, {stored.by_age.description}"
    say(f"{subject} {'is now' if is_new else 'was already'} left out of training: {stored.reason}")


def include(
    batch: str,
    reason: Reason,
    number: Annotated[int | None, typer.Option("--id", help="Undo this one; see: softassay model exclusions.")] = None,
    folder: HomeOption = HERE,
) -> None:
    """Let training use a batch that was left out, or with --id an assay or a stretch of it."""
    from softassay.batches import queries as batches
    from softassay.batches.exclusions import entry, queries

    with opened(folder) as (db, _):
        found = batches.find(db, batch)
        own = queries.list_exclusions(db, found.id)
        meant = [each for each in own if (each.kind == "batch" if number is None else each.id == number)]
        if number is not None and not meant:
            raise NotFound(f"batch {found.name} has no exclusion {number}; see: softassay model exclusions")
        standing = [each for each in meant if each.status == "valid"]
        for exclusion in standing:
            entry.void(db, exclusion, who(), reason)
        left = len(queries.list_exclusions(db, found.id, "valid"))
    is_part = number is not None and meant[0].kind != "batch"
    subject = f"In {found.name}, {meant[0].by_age.description}" if is_part else found.name
    if left and number is not None and not is_part:
        say(f"Exclusion {number} of {found.name} is undone.")
    else:
        say(f"{subject} {'is no longer' if standing else 'was not'} left out of training.")
    if left:
        say(f"The batch still has {counted(left, 'exclusion')}; see: softassay model exclusions")


def exclusions(folder: HomeOption = HERE) -> None:
    """List what is left out of training."""
    from softassay.batches.exclusions import queries
    from softassay.store.home import Home

    home = Home(folder)
    with home.database.reading() as db:
        standing = queries.list_exclusions(db, status="valid")
    zone = home.plant.timezone
    rows = [
        [each.id, each.batch, each.by_age.description, each.reason, each.entered_by, times.show(each.entered_at, zone)]
        for each in standing
    ]
    print_table(["id", "batch", "left out", "reason", "by", "since"], rows)
