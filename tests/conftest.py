import gc
import os
import pickle
import time

import pytest
from filelock import FileLock
from hypothesis import settings
from threadpoolctl import threadpool_limits

from browser import CHROMIUM, chromium
from launching import Forked, fresh
from plantrig import Rig
from postgres import BINARIES, Postgres
from softassay_models.training import train
from support import ANALYTES, INPUTS, Databases, Running, pensim_batches, wait_for

# The tests start the service many times, and each start would compile its libraries again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# The workers already fill the cores, and idle BLAS threads spin.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
threadpool_limits(1, "blas")
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def past():
    return pensim_batches(6)


@pytest.fixture(scope="session")
def trained_once(past, tmp_path_factory, worker_id):
    """Trains a method on the past batches in the first worker that asks, and hands the others a copy.

    The copy is pickled, so that the tests of the model file still start from a model that has not been through it.
    """
    own = tmp_path_factory.getbasetemp()
    folder = own if worker_id == "master" else own.parent

    def trained(method):
        file = folder / f"{method}.pickle"
        with FileLock(f"{file}.lock"):
            if not file.exists():
                file.write_bytes(pickle.dumps(train(past, INPUTS, ANALYTES, method)))
        return pickle.loads(file.read_bytes())

    return trained


@pytest.fixture(scope="session")
def model(trained_once):
    return trained_once("kta-lssvr")


@pytest.fixture(scope="session")
def auto(trained_once):
    return trained_once("auto")


@pytest.fixture(scope="module", autouse=True)
def launching(request):
    quick = not (request.config.option.full or request.node.get_closest_marker("fresh_processes"))
    Running.launch = Forked if quick else fresh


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


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def full(request):
    return request.config.option.full


@pytest.fixture
def within(full, record_property):
    """Waits for something that has a deadline. Only the full run, on a machine to itself, is held to it."""

    def wait(seconds, what, probe):
        began = time.monotonic()
        wait_for(probe, seconds if full else 4 * seconds)
        record_property(what, f"{time.monotonic() - began:.1f} s")

    return wait


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if a test is skipped for lack of a program")
    parser.addoption("--full", action="store_true", help="run the fault suite at full size, with its real deadlines")


def pytest_collection_modifyitems(config, items):
    def is_left_to_the_full_run(item):
        if seeds := item.get_closest_marker("usual_seeds"):
            return item.callspec.params["seed"] >= seeds.args[0]
        usual = item.get_closest_marker("usual_backend")
        return usual and item.callspec.params["backend"] != usual.args[0]

    if not config.option.full:
        config.hook.pytest_deselected(items=[item for item in items if is_left_to_the_full_run(item)])
        items[:] = [item for item in items if not is_left_to_the_full_run(item)]


def pytest_collection_finish():
    # The modules stay to the end, so the garbage collector need not walk them again and again.
    gc.freeze()
    # By default it runs after every 700 new objects, and a schema or an address space makes a million.
    gc.set_threshold(100_000)


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("passed", []) if terminalreporter.config.option.full else []:
        for name, value in report.user_properties:
            terminalreporter.line(f"{report.head_line}: {name}: {value}")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.option.no_skips and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
