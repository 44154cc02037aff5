"""Slowing down whoever guesses passwords."""

import math
import time

from softassay.common.errors import TooMany

# Free attempts for a name from one address, for an address, and for a name. The last is high, so that a guesser cannot
# easily lock an operator out.
FREE = 5, 30, 100
FIRST_WAIT_S, LONGEST_WAIT_S, FORGET_S = 5, 300, 3600


class Throttle:
    def __init__(self) -> None:
        self._failures: dict[tuple[str | None, str | None], tuple[int, float]] = {}
        """Count and time of the last, oldest first."""

    def attempt(self, name: str, address: str) -> None:
        """An attempt counts as failed from its start, so that many at once gain nothing."""
        now, keys = time.monotonic(), self._keys(name, address)
        while self._failures and self._failures[oldest := next(iter(self._failures))][1] < now - FORGET_S:
            del self._failures[oldest]
        for key, free in zip(keys, FREE, strict=True):
            count, last = self._failures.get(key, (0, now))
            if count >= free and (left := last + min(FIRST_WAIT_S * 2 ** (count - free), LONGEST_WAIT_S) - now) > 0:
                raise TooMany(f"too many failed attempts; try again in {math.ceil(left)} s")
        for key in keys:
            self._failures[key] = self._failures.pop(key, (0, now))[0] + 1, now

    def succeeded(self, name: str, address: str) -> None:
        own, *shared = self._keys(name, address)
        self._failures.pop(own, None)
        for key in shared:
            if found := self._failures.get(key):
                self._failures[key] = found[0] - 1, found[1]

    def _keys(self, name: str, address: str) -> list[tuple[str | None, str | None]]:
        return [(name, address), (None, address), (name, None)]
