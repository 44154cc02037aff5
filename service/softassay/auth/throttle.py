"""Slowing down whoever guesses passwords."""

import math
import time
from typing import NamedTuple

from softassay.common.errors import TooMany

# The attempts that cost no wait: for one name from one address, for an address, and for a name. The last number is
# high, so that a guesser cannot easily lock an operator out.
FREE_ATTEMPTS = 5, 30, 100
FIRST_WAIT_S, MAX_WAIT_S, FORGET_AFTER_S = 5, 300, 3600

NameAndAddress = tuple[str | None, str | None]


class _Failures(NamedTuple):
    attempts: int
    last_at: float


class Throttle:
    """Counts failed sign-ins, and doubles the wait with each one past the free attempts."""

    def __init__(self) -> None:
        self._failures: dict[NameAndAddress, _Failures] = {}
        """Ordered by the time of the last failure."""

    def attempt(self, name: str, address: str) -> None:
        """Count an attempt, or raise TooMany. It counts as failed from its start, so many at once gain nothing."""
        now, keys = time.monotonic(), _keys(name, address)
        while self._failures and self._failures[oldest := next(iter(self._failures))].last_at < now - FORGET_AFTER_S:
            del self._failures[oldest]
        for key, free in zip(keys, FREE_ATTEMPTS, strict=True):
            attempts, last_at = self._failures.get(key, _Failures(0, now))
            if attempts >= free:
                wait_s = last_at + min(FIRST_WAIT_S * 2 ** (attempts - free), MAX_WAIT_S) - now
                if wait_s > 0:
                    raise TooMany(f"too many failed attempts; try again in {math.ceil(wait_s)} s")
        for key in keys:
            self._failures[key] = _Failures(self._failures.pop(key, _Failures(0, now)).attempts + 1, now)

    def succeeded(self, name: str, address: str) -> None:
        """Take back the attempt that was just counted, and forget this name's failures from this address."""
        own, *shared = _keys(name, address)
        self._failures.pop(own, None)
        for key in shared:
            if found := self._failures.get(key):
                self._failures[key] = found._replace(attempts=found.attempts - 1)


def _keys(name: str, address: str) -> list[NameAndAddress]:
    return [(name, address), (None, address), (name, None)]
