"""The commands model exclude, include and exclusions, for the batches that training leaves out."""

from typing import Annotated

import typer

from softassay.cli.common import HERE, HomeOption, print_table, say, who
from softassay.cli.manage import opened
from softassay.common import times

Reason = Annotated[str, typer.Option(help="It is recorded in the audit trail.")]


def exclude(batch: str, reason: Reason, folder: HomeOption = HERE) -> None:
    """Leave a stored batch out of every later training."""
    from softassay.batches import queries as batches
    from softassay.batches.exclusions import entry

    with opened(folder) as (db, _):
        stored, is_new = entry.exclude(db, batches.find(db, batch), who(), reason)
    say(f"{stored.batch} {'is now' if is_new else 'was already'} left out of training: {stored.reason}")


def include(batch: str, reason: Reason, folder: HomeOption = HERE) -> None:
    """Let training use a batch that was left out."""
    from softassay.batches import queries as batches
    from softassay.batches.exclusions import entry, queries

    with opened(folder) as (db, _):
        found = batches.find(db, batch)
        standing = queries.list_exclusions(db, found.id, "valid")
        for exclusion in standing:
            entry.void(db, exclusion, who(), reason)
    say(f"{found.name} {'is no longer' if standing else 'was not'} left out of training.")


def exclusions(folder: HomeOption = HERE) -> None:
    """List the batches that are left out of training."""
    from softassay.batches.exclusions import queries
    from softassay.store.home import Home

    home = Home(folder)
    with home.database.reading() as db:
        standing = queries.list_exclusions(db, status="valid")
    zone = home.plant.timezone
    rows = [[each.batch, each.reason, each.entered_by, times.show(each.entered_at, zone)] for each in standing]
    print_table(["batch", "reason", "by", "since"], rows)
