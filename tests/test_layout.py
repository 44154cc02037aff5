import ast
import subprocess
import sys
from pathlib import Path

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from softassay.store.tables import metadata
from support import connected, push_plant

MODELS = Path(__file__).parents[1] / "models"


def test_the_mathematics_imports_no_service_database_network_or_clock():
    imported = set()
    for path in MODELS.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.split(".")[0])
    assert "numpy" in imported
    assert not imported & {"softassay", "sqlalchemy", "asyncua", "fastapi", "socket", "time", "datetime", "pickle"}


def test_help_does_not_import_the_numeric_stack():
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "softassay", "--help"], capture_output=True, text=True
    )
    assert "demo" in ran.stdout
    assert not [name for name in ("numpy", "scipy", "polars", "sqlalchemy") if name in ran.stderr]


def test_the_migrations_build_the_schema_that_the_code_uses(tmp_path, backend):
    with connected(push_plant(tmp_path)) as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []
