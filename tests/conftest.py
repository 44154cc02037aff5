import pytest
from hypothesis import settings

from softassay_models.training import train
from support import ANALYTES, INPUTS, Running, pensim_batches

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
