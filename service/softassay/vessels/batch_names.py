"""The names under which the vessels' batches are stored."""

from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError

from softassay.api.transactions import Transactions
from softassay.batches import queries as batches
from softassay.common.cancellation import time_limit
from softassay.live.lifecycle import LiveBatch
from softassay.live.runtime import Runtime

MAX_WAIT_S = 2.0


class BatchNames:
    """Reads each batch's name once, and again after a person's change.

    The engine knows only the id that the control system gave. The store chooses the name, since only it knows which
    names all vessels and instances have used.
    """

    def __init__(self, runtime: Runtime, store: Transactions) -> None:
        self._runtime, self._store = runtime, store
        self._by_id: dict[str, str] = {}
        self._revision = 0

    async def update(self, vessels: list[str], revision: int) -> None:
        """Read the names, if one of these vessels has a new batch or a person may have renamed one."""
        is_known = revision == self._revision and self._batch_ids(vessels) <= self._by_id.keys()
        if is_known or self._runtime.writer.fault.problem:
            return
        with suppress(SQLAlchemyError):  # The writer reports a database outage.
            async with time_limit(MAX_WAIT_S):
                # Another batch can begin during the wait.
                asked: set[str] = set()
                while not self._batch_ids(vessels) <= asked:
                    asked = self._batch_ids(list(self._runtime.plant.vessels))
                    await self._read(asked)
                if asked:
                    self._revision = revision

    def of(self, batch: LiveBatch) -> str:
        """Return the stored name. Until that is known, return one that cannot be taken for another batch's."""
        return self._by_id.get(batch.id) or f"{batch.name} (provisional)"

    def _batch_ids(self, vessels: list[str]) -> set[str]:
        statuses = self._runtime.status.vessels
        return {batch.id for name in vessels if name in statuses and (batch := statuses[name].current_batch)}

    async def _read(self, ids: set[str]) -> None:
        await self._runtime.writer.flush()
        found = await self._store.read(lambda db: batches.by_id(db, ids))
        known = self._by_id | {batch.id: batch.name for batch in found.values()}
        in_use = self._batch_ids(list(self._runtime.plant.vessels))
        self._by_id = {batch_id: name for batch_id, name in known.items() if batch_id in in_use}
