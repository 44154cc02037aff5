"""PostgreSQL's advisory locks, held on one connection, so that they end with the process or its network."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import BigInteger, Connection, Integer, cast, extract, func, select, text, update

from softassay.common.errors import Conflict
from softassay.store.database import INSTANCE_LOCK, LOCK_CLASS, WRITER_LOCK, Database
from softassay.store.duties import epochs
from softassay.store.tables import duties

# The server drops a frozen instance's connection, and so its locks, after this long.
MAX_SILENCE_S = 6
DATABASE_NOW = cast(extract("epoch", func.clock_timestamp()) * 1000, BigInteger)

_HELD = text(
    "SELECT objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND granted AND classid = :kind AND objsubid = 2 "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
).bindparams(kind=LOCK_CLASS)
# A writer that is cut off within a pipeline of statements counts as active, so none of the server's timeouts ends it.
_END_STALLED_WRITER = text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN pg_locks USING (pid) "
    "WHERE locktype = 'advisory' AND granted AND classid = :kind AND objid = :writer AND objsubid = 2 "
    "AND datname = current_database() AND usename = current_user AND state = 'active' AND wait_event = 'ClientRead' "
    "AND state_change < clock_timestamp() - make_interval(secs => :silence_s)"
).bindparams(kind=LOCK_CLASS, writer=WRITER_LOCK, silence_s=MAX_SILENCE_S)


@dataclass(frozen=True)
class Survey:
    """How many instances there are, which duties nobody holds, and the number of each duty's owner."""

    instances: int
    free: list[str]
    epochs: dict[str, int]


class Locks:
    """This instance's locks. Its methods block, and must all be called from the same thread."""

    def __init__(self, database: Database, shared: bool) -> None:
        self.database = database
        self._db: Connection = database.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        try:
            self._db.exec_driver_sql(f"SET idle_session_timeout = '{MAX_SILENCE_S}s'")
            self._read_ids()
            if not self._call("pg_try_advisory_lock_shared" if shared else "pg_try_advisory_lock", INSTANCE_LOCK):
                raise Conflict("another service is running on this database; stop it, or start each with --shared")
        except BaseException:
            self.close()
            raise

    def _read_ids(self) -> None:
        self._ids = {row.name: row.id for row in self._db.execute(select(duties.c.name, duties.c.id))}

    def _call(self, function: str, key: int) -> bool:
        return bool(self._db.scalar(select(getattr(func, function)(cast(LOCK_CLASS, Integer), cast(key, Integer)))))

    def close(self) -> None:
        self._db.invalidate()
        self._db.close()

    def survey(self, names: Collection[str]) -> Survey:
        if any(name not in self._ids for name in names):
            self._read_ids()
        held = self._db.scalars(_HELD).all()
        free = [name for name in names if self._ids[name] not in held]
        return Survey(held.count(INSTANCE_LOCK), free, epochs(self._db))

    def end_stalled_writer(self) -> None:
        """End the transaction of an instance that fell silent in the middle of a write, and holds up all others."""
        self._db.execute(_END_STALLED_WRITER)

    def take(self, name: str) -> bool:
        return self._call("pg_try_advisory_lock", self._ids[name])

    def begin_epoch(self, name: str) -> tuple[int, bool]:
        """Become the duty's owner, so that the last owner's writes are refused.

        Return the new epoch, and whether the last owner may still be at work.
        """
        with self.database.writing(MAX_SILENCE_S) as db:
            row = db.execute(select(duties.c.epoch, duties.c.busy).where(duties.c.name == name)).one()
            db.execute(update(duties).where(duties.c.name == name).values(epoch=row.epoch + 1, busy=True, report=None))
        return row.epoch + 1, row.busy

    def publish(self, name: str, epoch: int, report: object) -> None:
        own = duties.c.name == name, duties.c.epoch == epoch
        self._db.execute(update(duties).where(*own).values(report=report, reported_at=DATABASE_NOW))

    def give_up(self, name: str, epoch: int | None) -> None:
        """Unlock a duty. With its epoch, also record that the work has stopped, so the next owner need not wait."""
        if epoch is not None:
            self._db.execute(
                update(duties).where(duties.c.name == name, duties.c.epoch == epoch).values(busy=False, report=None)
            )
        self._call("pg_advisory_unlock", self._ids[name])
