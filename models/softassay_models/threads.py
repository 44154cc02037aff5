"""Lets one long prediction use several cores. NumPy releases the interpreter's lock while it works on a block."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")

# A chunk of frames has too few blocks to keep more threads busy.
MAX_THREADS = 4

_pool: ContextVar[Executor | None] = ContextVar("pool", default=None)


@contextmanager
def on_several_cores() -> Iterator[None]:
    """Share out the blocks of rows inside the `with` block among threads. The results are the same."""
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        token = _pool.set(pool)
        try:
            yield
        finally:
            _pool.reset(token)


def each(work: Callable[[T], T], blocks: Sequence[T]) -> list[T]:
    """Call `work` on each block, and return the results in order."""
    pool = _pool.get()
    return list(pool.map(work, blocks) if pool else map(work, blocks))
