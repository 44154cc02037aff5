"""Progress reports from long jobs. The callback is a context variable, so no estimator has to pass it on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Watcher = Callable[[float], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    """Call `watcher` with the share done, from 0 to 1, of the job that runs inside the `with` block."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def also(watcher: Watcher) -> AbstractContextManager[None]:
    """Add `watcher`, and keep the one that is already watching."""
    outer = _watcher.get()

    def both(share: float) -> None:
        watcher(share)
        if outer:
            outer(share)

    return watching(both)


def report(share: float) -> None:
    """Tell the watcher, if there is one, which share of the job is done."""
    if watcher := _watcher.get():
        watcher(share)


@contextmanager
def part(index: int, count: int) -> Iterator[None]:
    """Count the work inside the `with` block as part `index` of `count` equal parts of the job."""
    outer = _watcher.get()
    with watching(outer and (lambda share: outer((index + share) / count))):
        yield
    report((index + 1) / count)


def each(work: Callable[..., T], items: Sequence[object]) -> list[T]:
    """Call `work` on each item in turn, as equal parts of the job."""
    results = []
    for index, item in enumerate(items):
        with part(index, len(items)):
            results.append(work(item))
    return results
