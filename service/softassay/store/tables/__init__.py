"""The tables of the database. Every time is in whole milliseconds since 1970 UTC.

A change here needs a migration (see docs/storage.md). So does a change to a `comment`, which PostgreSQL stores.
"""

from softassay.store.tables._alarms import alarms, deliveries, limits, push_rhythms, removed_limits
from softassay.store.tables._batches import batches, conditions, notes
from softassay.store.tables._columns import metadata
from softassay.store.tables._frames import (
    applied_plant,
    duties,
    events,
    fills,
    frames,
    gaps,
    instances,
    journal,
    layouts,
    tiles,
    vessels,
)
from softassay.store.tables._lab import additions, assays, profiles, samples, uploads
from softassay.store.tables._models import checkpoints, estimates, models, rates, sensors
from softassay.store.tables._note_changes import note_changes
from softassay.store.tables._people import TRIGGERS, audit, links, logins, tokens, users
from softassay.store.tables._requests import keyed_requests
from softassay.store.tables._spectra import axes, spectra
from softassay.store.tables._trainings import exclusions, trainings

__all__ = [
    "TRIGGERS",
    "additions",
    "alarms",
    "applied_plant",
    "assays",
    "audit",
    "axes",
    "batches",
    "checkpoints",
    "conditions",
    "deliveries",
    "duties",
    "estimates",
    "events",
    "exclusions",
    "fills",
    "frames",
    "gaps",
    "instances",
    "journal",
    "keyed_requests",
    "layouts",
    "limits",
    "links",
    "logins",
    "metadata",
    "models",
    "note_changes",
    "notes",
    "profiles",
    "push_rhythms",
    "rates",
    "removed_limits",
    "samples",
    "sensors",
    "spectra",
    "tiles",
    "tokens",
    "trainings",
    "uploads",
    "users",
    "vessels",
]
