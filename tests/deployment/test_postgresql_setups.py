"""PostgreSQL as a site may have set it up: in another encoding, or behind PgBouncer."""

import subprocess
from contextlib import ExitStack

import psycopg
import pytest

from pgbouncer import PGBOUNCER, pooled
from postgres import BINARIES
from support import Databases, cli, push_plant, pushed_rows, wait_for

needs_pgbouncer = pytest.mark.skipif(PGBOUNCER is None, reason="PgBouncer is not installed")
TABLES = "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"
LOCKS = (
    "SELECT count(*) FROM pg_locks JOIN pg_database ON oid = database "
    "WHERE locktype = 'advisory' AND datname = current_database()"
)
SESSION_STATE = "SELECT name FROM pg_settings WHERE source = 'session' UNION SELECT name FROM pg_prepared_statements"


@pytest.fixture
def home_on(tmp_path, monkeypatch):
    def make(url):
        monkeypatch.setitem(Databases.urls, tmp_path / "home", url)
        return push_plant(tmp_path / "home")

    return make


def count(url, query):
    with psycopg.connect(url) as db:
        return db.execute(query).fetchone()[0]


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_that_cannot_hold_all_text_is_refused(postgres, home_on, encoding):
    url = postgres.new_database(encoding)
    ran = cli("token", "list", "--home", home_on(url))
    assert ran.code == 1
    assert f"has the encoding {encoding}" in ran.err and "createdb --encoding=UTF8" in ran.err
    assert count(url, TABLES) == 0


def test_data_in_another_encoding_opens_after_the_advised_copy(postgres, home_on):
    def copy(source, target):
        dump = subprocess.run([BINARIES / "pg_dump", source], check=True, capture_output=True).stdout
        subprocess.run([BINARIES / "psql", "-v", "ON_ERROR_STOP=1", target], input=dump, check=True)

    first, latin, new = postgres.new_database(), postgres.new_database("LATIN1"), postgres.new_database()
    assert cli("token", "create", "Gärung", "--role", "viewer", "--home", home_on(first)).code == 0
    copy(first, latin)
    copy(latin, new)
    assert "Gärung" in cli("token", "list", "--home", home_on(new)).out


def test_the_encoding_that_the_environment_asks_for_is_not_used(postgres, home_on, monkeypatch):
    home = home_on(postgres.new_database())
    monkeypatch.setenv("PGCLIENTENCODING", "SQL_ASCII")
    assert cli("token", "create", "発酵", "--role", "viewer", "--home", home).code == 0
    assert "発酵" in cli("token", "list", "--home", home).out


def session_state_of_pool(url, size):
    """Occupies that many server processes at once, and returns what was set or prepared in each."""
    with ExitStack() as stack:
        clients = [stack.enter_context(psycopg.connect(url)) for _ in range(size)]
        return [set(db.execute(SESSION_STATE)) for db in clients]


@needs_pgbouncer
@pytest.mark.parametrize(("size", "in_turn"), [(1, 0), (3, 0), (2, 1), (4, 1)])
def test_transaction_mode_is_refused_and_nothing_is_left_behind(postgres, home_on, size, in_turn):
    direct = postgres.new_database()
    with pooled(postgres, direct, pool_mode="transaction", default_pool_size=size, server_round_robin=in_turn) as url:
        before = session_state_of_pool(url, size)
        for command in (["token", "list"], ["serve", "--port", "0"]):
            ran = cli(*command, "--home", home_on(url))
            assert ran.code == 1
            assert "pooler in transaction" in ran.err and "pool_mode = session" in ran.err
        assert session_state_of_pool(url, size) == before
        assert count(direct, LOCKS) == count(direct, TABLES) == 0


@needs_pgbouncer
def test_statement_mode_is_refused(postgres, home_on):
    with pooled(postgres, postgres.new_database(), pool_mode="statement") as url:
        ran = cli("token", "list", "--home", home_on(url))
    assert ran.code == 1 and "pool_mode = session" in ran.err


@needs_pgbouncer
def test_the_service_runs_in_session_mode_and_leaves_no_lock(postgres, home_on, serve, model, past):
    direct = postgres.new_database()
    with pooled(postgres, direct, pool_mode="session") as url:
        service = serve(home_on(url))
        service.deploy(model, "R1")
        service.post("/vessels/R1/readings", {"rows": pushed_rows(past[0], slice(6))})
        wait_for(lambda: service.age("R1") >= 4 and service.get("/batches/live/estimates")["items"])
        assert count(direct, LOCKS) > 0
        assert service.stop() == 0
        wait_for(lambda: count(direct, LOCKS) == 0)
        assert "Traceback" not in service.log.read_text()
        assert count(url, "SELECT current_setting('idle_session_timeout')") == "0"
