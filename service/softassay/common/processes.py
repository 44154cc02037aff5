"""Running a function in AnyIO's pool of worker processes.

The pool starts workers as they are needed, replaces one that dies, and stops those that have been idle for long. A
worker reads its jobs from a pipe, so it ends with the service however that ends.
"""

import os
import signal
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from anyio import CapacityLimiter, to_process
from threadpoolctl import threadpool_limits

T = TypeVar("T")
MAX_WORKERS = min(os.cpu_count() or 1, 4)
_limiter = CapacityLimiter(MAX_WORKERS)


@cache
def _prepare_worker() -> None:
    # Ctrl-C reaches the whole process group, but the service decides when its workers end.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1, "blas")


def _run(function: Callable[..., T], *arguments: Any) -> T:
    _prepare_worker()
    return function(*arguments)


async def run_in_worker(function: Callable[..., T], *arguments: Any) -> T:
    """Call a module-level function in a worker. Raises anyio.BrokenWorkerProcess if the worker dies meanwhile."""
    return await to_process.run_sync(_run, function, *arguments, limiter=_limiter)
