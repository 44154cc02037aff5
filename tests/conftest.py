import pytest
from hypothesis import settings

from plantrig import Rig
from postgres import BINARIES, Postgres
from softassay_models.training import train
from support import ANALYTES, INPUTS, Databases, Running, pensim_batches

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def past():
    return pensim_batches(6)


@pytest.fixture(scope="session")
def model(past):
    return train(past, INPUTS, ANALYTES, "kta-lssvr")


@pytest.fixture
def serve():
    """Starts real service processes, and ends them after the test."""
    started = []

    def start(home, *arguments, **environment):
        started.append(Running(home, *arguments, **environment))
        return started[-1]

    yield start
    for running in started:
        running.kill()


@pytest.fixture(scope="session")
def auto(past):
    return train(past, INPUTS, ANALYTES)


@pytest.fixture
def rig(tmp_path, serve):
    """Makes a node-opcua server with a home that trusts it."""
    made = []

    def make(**options):
        made.append(Rig(tmp_path, serve, **options))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture(scope="session")
def postgres():
    if BINARIES is None:
        pytest.skip("PostgreSQL is not installed")
    server = Postgres()
    yield server
    server.close()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def backend(request):
    """Runs a module's tests on each kind of database."""
    Databases.server = request.getfixturevalue("postgres") if request.param == "postgresql" else None
    yield request.param
    Databases.server = None


@pytest.fixture
def on_postgres(postgres, monkeypatch):
    monkeypatch.setattr(Databases, "server", postgres)
    return postgres


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the fault suite at full size, with its real deadlines")


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("passed", []) if terminalreporter.config.option.full else []:
        for name, value in report.user_properties:
            terminalreporter.line(f"{report.head_line}: {name}: {value}")
