"""The tables of the database. Every time is in whole milliseconds since 1970 UTC.

A change here needs a migration (see docs/storage.md). So does a change to a `comment`, which PostgreSQL stores.
"""

from softassay.store.tables._alarms import *  # noqa: F403
from softassay.store.tables._batches import *  # noqa: F403
from softassay.store.tables._columns import metadata as metadata
from softassay.store.tables._frames import *  # noqa: F403
from softassay.store.tables._lab import *  # noqa: F403
from softassay.store.tables._models import *  # noqa: F403
from softassay.store.tables._note_changes import *  # noqa: F403
from softassay.store.tables._people import *  # noqa: F403
from softassay.store.tables._requests import *  # noqa: F403
from softassay.store.tables._trainings import *  # noqa: F403
