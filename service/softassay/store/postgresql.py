"""Connecting to PostgreSQL, and refusing a server on which the service would lose text or locks."""

from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event

from softassay.common.errors import UserError

# With these, a server that cannot be reached gives an error within seconds. The system's default is about 15 minutes.
TIMEOUTS = {"connect_timeout": 3, "keepalives_idle": 3, "keepalives_interval": 1, "tcp_user_timeout": 6000}
SESSION_CHECK_ROUNDS = 10


def _connect_arguments(url: URL) -> dict[str, object]:
    timeouts = {key: value for key, value in TIMEOUTS.items() if key not in url.query}
    # Otherwise the client's encoding comes from the database, the role or the environment.
    return {**timeouts, "client_encoding": "UTF8"}


def pooled_engine(url: URL, lock_timeout_s: int) -> Engine:
    engine = create_engine(
        url, connect_args=_connect_arguments(url), pool_pre_ping=True, max_overflow=-1, hide_parameters=True
    )

    @event.listens_for(engine, "connect")
    def limit_waiting(connection: Any, _record: object) -> None:
        connection.execute(f"SET lock_timeout = '{lock_timeout_s}s'")
        connection.commit()

    return engine


def _keep_their_sessions(first: Connection, second: Connection) -> bool:
    """Return whether each of two connections has a server process to itself, from one transaction to the next.

    A pooler in transaction mode fails this even when it is idle. If it hands out the process that was used last, both
    connections get the same one. If it takes its processes in turn, two transactions in a row get different ones.
    """
    processes: dict[Connection, set[int]] = {first: set(), second: set()}
    for db in [first, first, second, second] * SESSION_CHECK_ROUNDS:
        processes[db].add(db.exec_driver_sql("SELECT pg_backend_pid()").scalar_one())
    return len(processes[first]) == len(processes[second]) == 1 and processes[first] != processes[second]


def check_server(url: URL, description: str) -> None:
    """Refuse a database that cannot hold all text, or whose connections do not keep their sessions.

    The check sets, locks and prepares nothing, because a pooler would pass that on to its other clients.
    """
    arguments = _connect_arguments(url) | {"prepare_threshold": None}
    # Looking for hstore would begin a transaction, which a pooler in statement mode answers with an error of its own.
    engine = create_engine(
        url, connect_args=arguments, poolclass=NullPool, isolation_level="AUTOCOMMIT", use_native_hstore=False
    )
    with engine.connect() as first, engine.connect() as second:
        if (encoding := first.exec_driver_sql("SHOW server_encoding").scalar_one()) != "UTF8":
            raise UserError(
                f"{description} has the encoding {encoding}, and softassay needs UTF8 to store any text. Make a new "
                "one with: createdb --encoding=UTF8 --locale=C --template=template0 NAME. If the old one holds data, "
                "copy that over with pg_dump and psql"
            )
        if not _keep_their_sessions(first, second):
            raise UserError(
                f"{description} is behind a pooler in transaction or statement mode, which cannot keep softassay's "
                "locks. Connect to PostgreSQL directly, or set pool_mode = session for this database in PgBouncer"
            )
