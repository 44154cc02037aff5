"""Lets one long prediction use several cores. NumPy releases the interpreter's lock while it works on many rows."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

# Fewer rows than this do not repay a thread of their own. So a chunk of frames keeps four threads busy at most.
MIN_ROWS, THREADS = 256, min(os.cpu_count() or 1, 4)

_pool: ContextVar[Executor | None] = ContextVar("pool", default=None)


@contextmanager
def on_several_cores() -> Iterator[None]:
    """Share out the rows inside the `with` block among threads. The results are the same but for rounding."""
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(THREADS) as pool:
        token = _pool.set(pool)
        try:
            yield
        finally:
            _pool.reset(token)


def by_rows(work: Callable[..., NDArray[Any]], *arrays: NDArray[Any]) -> NDArray[Any]:
    """Return `work(*arrays)`, whose result has a row for each of their rows. Each thread takes some of the rows."""
    pool, shares = _pool.get(), min(len(arrays[0]) // MIN_ROWS, THREADS)
    if pool is None or shares <= 1:
        return work(*arrays)
    return np.concatenate(list(pool.map(work, *(np.array_split(array, shares) for array in arrays))))
