"""Trial migrations over the home that the first release wrote, on both databases."""

import shutil
import sqlite3
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from textwrap import dedent, indent

import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import Column, MetaData, Text, inspect, text
from sqlalchemy.exc import DBAPIError, IntegrityError

from released_homes import RELEASES, assert_rows_kept, copy_home, engine_of, rows_of
from softassay.store import tables
from softassay.store.database import Database
from softassay.store.upgrades import revisions
from softassay.store.upgrades.__main__ import add_revision
from support import Databases, cli, connected, environment_of, new_home

(RELEASE,) = (folder for folder in RELEASES if folder.name == "9afca3e")
HEADER = """import sqlalchemy as sa
from alembic import op
from softassay.store.upgrades.operations import alter_table
revision, down_revision = "{number}", "{previous}"
def upgrade():
"""
# It works, and must be undone together with a later revision that fails.
HARMLESS = """
op.create_table("trial", sa.Column("id", sa.Integer))
op.add_column("notes", sa.Column("trial", sa.Text))
op.execute("UPDATE notes SET text = 'changed'")
"""


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory, backend):
    """The released home, at today's format."""
    folder = copy_home(RELEASE, new_home(tmp_path_factory.mktemp("upgraded")))
    ran = cli(*(["move"] if backend == "postgresql" else ["model", "list"]), "--home", folder)
    assert ran.code == 0, ran.err
    return folder


@pytest.fixture
def home(tmp_path, upgraded):
    """A copy of it, which saves running the migrations for each test."""
    folder = shutil.copytree(upgraded, tmp_path / "home")
    if Databases.server:
        Databases.urls[folder] = Databases.server.new_database(copy_of=Databases.urls[upgraded])
    return folder


@pytest.fixture
def versions(tmp_path, monkeypatch):
    """A copy of the migrations, which the code then uses. Its name has a character that Alembic must not interpret."""
    copy = shutil.copytree(revisions.folder(), tmp_path / "100% trial")
    monkeypatch.setattr(revisions, "CHECKOUT", copy)
    return copy / "versions"


def add_trial(versions, body):
    previous = revisions.known_formats()[-1]
    number = f"{int(previous) + 1:04d}"
    header = HEADER.format(number=number, previous=previous)
    (versions / f"{number}_trial.py").write_text(header + indent(dedent(body), "    "))
    return number


def execute(home, statement):
    with engine_of(home).begin() as db:
        result = db.execute(text(statement))
        return result.all() if result.returns_rows else None


def keys_and_indexes(home):
    schema = inspect(engine_of(home))
    getters = schema.get_indexes, schema.get_foreign_keys, schema.get_unique_constraints
    return {
        name: (schema.get_pk_constraint(name), *(sorted(map(repr, get(name))) for get in getters))
        for name in tables.metadata.tables
    }


def test_the_revisions_form_one_chain_in_the_order_of_their_file_names():
    chain = [each.revision for each in ScriptDirectory(revisions.folder()).walk_revisions()][::-1]
    assert chain == revisions.known_formats() == [f"{number:04d}" for number in range(1, len(chain) + 1)]


def test_every_table_can_be_altered_and_loses_nothing(home, versions, backend):
    # The journal's highest id is then in its counter alone.
    execute(home, "INSERT INTO journal (vessel_id, newest, readings) SELECT vessel_id, 0, readings FROM journal")
    ((deleted,),) = execute(home, "DELETE FROM journal WHERE newest = 0 RETURNING id")
    before = keys_and_indexes(home)
    add_trial(
        versions,
        f"""
        for name in {list(tables.metadata.tables)}:
            with alter_table(name) as table:
                table.add_column(sa.Column("trial", sa.Integer, server_default="7"))
            with alter_table(name) as table:
                table.alter_column("trial", type_=sa.BigInteger, nullable=False)
        """,
    )
    number = add_trial(
        versions, 'with alter_table("batches") as table:\n    table.alter_column("dated", nullable=True)'
    )
    with connected(home, writing=True) as db:
        assert revisions.stored_format(db) == number
    assert_rows_kept(RELEASE, home)
    assert keys_and_indexes(home) == before
    assert {row["trial"] for name in tables.metadata.tables for row in rows_of(home)[name]} == {7}
    for statement in ("DELETE FROM audit", "UPDATE audit SET who = 'nobody'"):
        with pytest.raises(DBAPIError, match="cannot be changed"):
            execute(home, statement)
    with pytest.raises(IntegrityError), connected(home, writing=True) as db:
        db.execute(text("DELETE FROM batches"))
    insert = "INSERT INTO journal (vessel_id, newest, readings) SELECT vessel_id, 0, readings FROM journal RETURNING id"
    assert execute(home, insert) == [(deleted + 1,)]
    if backend == "sqlite":
        without_rowid = execute(home, "SELECT name FROM sqlite_master WHERE sql LIKE '%WITHOUT ROWID%'")
        assert {name for (name,) in without_rowid} >= {"estimates", "frames"}


def rebuild(table, options=""):
    return f"with op.batch_alter_table({table!r}, recreate='always', {options}):\n    pass"


FAILURES = {
    "an error in Python": dict.fromkeys(("sqlite", "postgresql"), ("1 / 0", "division by zero")),
    "an error in SQL": dict.fromkeys(("sqlite", "postgresql"), ("op.drop_table('absent')", "absent")),
    "a lost table": dict.fromkeys(("sqlite", "postgresql"), ("op.drop_table('tiles')", "would be missing: tiles")),
    "a lost foreign key": dict.fromkeys(
        ("sqlite", "postgresql"),
        (
            "with alter_table('notes') as table:\n    table.drop_constraint('fk_notes_batch_id')",
            "the foreign key from notes to batches would be missing",
        ),
    ),
    "rows without a parent": {
        "sqlite": ("op.execute('DELETE FROM users')", "rows in logins would refer to no row in users"),
        "postgresql": ("op.execute('DELETE FROM users')", "violates foreign key constraint"),
    },
    "a lost trigger": {
        "sqlite": (rebuild("audit"), "the trigger audit_no_update on audit would be missing"),
        "postgresql": ("op.execute('ALTER TABLE audit DISABLE TRIGGER audit_append_only')", "audit_append_only"),
    },
    "lost options": {
        "sqlite": (
            rebuild("journal") + "\n" + rebuild("frames", "table_kwargs={'sqlite_with_rowid': True}"),
            "frames would lose WITHOUT ROWID; journal would lose AUTOINCREMENT",
        ),
        "postgresql": (
            "op.create_foreign_key('late', 'notes', 'batches', ['batch_id'], ['id'], postgresql_not_valid=True)",
            "the foreign key late would not be validated",
        ),
    },
}


@pytest.mark.parametrize("failure", FAILURES)
def test_an_upgrade_that_fails_changes_nothing(home, versions, backend, failure):
    body, message = FAILURES[failure][backend]
    before = rows_of(home), keys_and_indexes(home)
    add_trial(versions, HARMLESS)
    number = add_trial(versions, body)
    ran = cli("model", "list", "--home", home)
    assert ran.code == 1 and f"could not be upgraded to format {number}" in ran.err and message in ran.err
    assert (rows_of(home), keys_and_indexes(home)) == before
    with pytest.raises(DBAPIError, match="cannot be changed"):
        execute(home, "DELETE FROM audit")


def test_an_upgrade_that_would_give_ids_again_is_refused(tmp_path, versions, monkeypatch):
    monkeypatch.setattr(Databases, "server", None)
    home = copy_home(RELEASE, tmp_path / "home")
    execute(home, "DELETE FROM journal")
    add_trial(versions, rebuild("journal", "table_kwargs={'sqlite_autoincrement': True}"))
    assert "journal would give the ids of deleted rows again" in cli("model", "list", "--home", home).err


def test_an_upgrade_that_is_killed_changes_nothing(home, versions, monkeypatch):
    before = rows_of(home)
    add_trial(versions, HARMLESS + "import os; os._exit(9)")
    for name, value in environment_of(home).items():
        monkeypatch.setenv(name, value)
    program = (
        "import pathlib, sys; from softassay.store import home; from softassay.store.upgrades import revisions; "
        "revisions.CHECKOUT = pathlib.Path(sys.argv[1]); home.Home(pathlib.Path(sys.argv[2])).database"
    )
    assert subprocess.run([sys.executable, "-c", program, versions.parent, home]).returncode == 9
    assert rows_of(home) == before


def test_instances_that_start_together_upgrade_once(home, versions):
    add_trial(versions, HARMLESS + "op.execute('INSERT INTO trial VALUES (1)')")
    with ThreadPoolExecutor(3) as pool:
        for database in pool.map(Database.open, [engine_of(home).url] * 3):
            database.close()
    assert rows_of(home)["trial"] == [{"id": 1}]


def test_a_backup_is_upgraded_as_it_is_restored(tmp_path, versions, backend):
    number = add_trial(versions, 'with alter_table("audit") as table:\n    table.alter_column("who", nullable=True)')
    ran = cli("restore", RELEASE / "backup.zip", "--home", home := new_home(tmp_path / "home"))
    assert ran.code == 0, ran.err
    assert rows_of(home)["alembic_version"] == [{"version_num": number}]
    assert_rows_kept(RELEASE, home)


def test_a_newer_database_is_refused_and_left_as_it_is(home, tmp_path):
    execute(home, "UPDATE alembic_version SET version_num = '9000'")
    execute(home, "DELETE FROM duties")
    before = rows_of(home)
    for command in (["model", "list"], ["backup", tmp_path / "backup.zip"], ["serve", "--port", 0]):
        ran = cli(*command, "--home", home)
        assert ran.code == 1 and "is from a later release: it has format 9000" in ran.err
    assert rows_of(home) == before


def test_a_newer_database_is_neither_restored_nor_moved(tmp_path, backend):
    newer = copy_home(RELEASE, new_home(tmp_path / "newer"))
    with closing(sqlite3.connect(newer / "softassay.db")) as db:
        db.executescript("PRAGMA journal_mode=DELETE; UPDATE alembic_version SET version_num = '9000'")
    content = (newer / "softassay.db").read_bytes()
    with zipfile.ZipFile(backup := tmp_path / "newer.zip", "w") as archive:
        for name in ("plant.toml", "softassay.db"):
            archive.write(newer / name, name)
    ran = cli("restore", backup, "--home", target := new_home(tmp_path / "target"))
    assert f"the database in {backup} is from a later release" in ran.err
    assert {path.name for path in target.iterdir()} <= {"service.lock"}
    command = ["move"] if backend == "postgresql" else ["model", "list"]
    assert "is from a later release" in cli(*command, "--home", newer).err
    assert (newer / "softassay.db").read_bytes() == content
    if backend == "postgresql":
        assert rows_of(target) == rows_of(newer) == {}


def test_an_up_to_date_database_opens_beside_a_writer_and_without_alembic(home, monkeypatch):
    for name, value in environment_of(home).items():
        monkeypatch.setenv(name, value)
    program = (
        "import pathlib, sys; from softassay.store.home import Home; "
        "Home(pathlib.Path(sys.argv[1])).database; assert 'alembic' not in sys.modules"
    )
    with connected(home, writing=True):
        subprocess.run([sys.executable, "-c", program, home], check=True)


def test_the_command_writes_a_revision_that_runs(home, versions, monkeypatch):
    changed = MetaData(naming_convention=tables.metadata.naming_convention)
    for table in tables.metadata.sorted_tables:
        table.to_metadata(changed)
    changed.tables["batches"].append_column(Column("trial", Text))
    changed.tables["audit"].c.who.nullable = True
    monkeypatch.setattr(tables, "metadata", changed)
    add_revision("Try two changes")
    (file,) = versions.glob(f"{revisions.known_formats()[-1]}_try_two_changes.py")
    assert "with alter_table('audit') as" in file.read_text()
    assert cli("model", "list", "--home", home).code == 0
    assert_rows_kept(RELEASE, home)
    assert "trial" in rows_of(home)["batches"][0]
    execute(home, "INSERT INTO audit (time, action, subject) VALUES (0, 'tried', 'nobody')")
