import time

import pytest

from support import wait_for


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
