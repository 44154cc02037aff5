import pytest

from support import pensim_batches


@pytest.fixture(scope="session")
def unseen():
    return pensim_batches(8, seed=5)


@pytest.fixture(scope="session")
def batch(unseen):
    return unseen[0]


@pytest.fixture(scope="session")
def alone(auto, batch):
    return auto.predict(batch)[:, 0]
