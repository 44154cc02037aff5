"""Running a function in AnyIO's pool of worker processes.

The pool starts workers as they are needed and replaces one that dies. It stops those that have been idle for five
minutes, except the one that it used last. A worker does one job at a time. It reads its jobs from a pipe, so it ends
with the service however that ends.
"""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from anyio import BrokenWorkerProcess, CapacityLimiter, fail_after, to_process
from threadpoolctl import threadpool_limits

T = TypeVar("T")
MAX_WORKERS = min(os.cpu_count() or 1, 4)
_limiter = CapacityLimiter(MAX_WORKERS)
# Bounded jobs have workers beyond MAX_WORKERS, so that the other jobs never wait for them.
_bounded_limiter = CapacityLimiter(2)


class JobFailed(Exception):
    """A bounded job crashed, or passed its limit of time or memory. The text says which."""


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


async def run_bounded(function: Callable[..., T], *arguments: Any, seconds: float, memory: int) -> T:
    """Call a module-level function in a worker, for at most `seconds` and with `memory` more bytes than it has.

    Raises JobFailed if it passes a limit or crashes. Waiting for a turn does not count as time.
    """
    async with _bounded_limiter:
        try:
            with fail_after(seconds):
                return await to_process.run_sync(
                    _run_bounded, memory, function, *arguments, cancellable=True, limiter=CapacityLimiter(1)
                )
        except TimeoutError:
            raise JobFailed(f"it took more than {seconds:g} s") from None
        except (BrokenWorkerProcess, MemoryError):
            raise JobFailed(f"it crashed or needed more than {memory >> 20:,} MiB of memory") from None


def _run_bounded(memory: int, function: Callable[..., T], *arguments: Any) -> T:
    _prepare_worker()
    try:
        with _memory_limit(memory):
            return function(*arguments)
    except Exception:
        raise
    except BaseException as panic:  # This is how a library that is written in Rust reports a fault of its own.
        raise JobFailed(f"it crashed: {panic}") from None


@contextmanager
def _memory_limit(more: int) -> Iterator[None]:
    """Let this process allocate only so many more bytes. Only Linux holds all allocations to such a limit."""
    if sys.platform != "linux":
        yield
        return
    import resource

    # Rust aborts when it gets no memory, which must not leave a core file of that size.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    data_pages = int(Path("/proc/self/statm").read_text().split()[5])
    limit = data_pages * resource.getpagesize() + more
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (limit if soft == resource.RLIM_INFINITY else min(limit, soft), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
