"""How long jobs tell a watcher how far they are, without every estimator carrying a callback."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Watcher = Callable[[float], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    """Call `watcher` with the share done, 0 to 1, of the job run inside."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def also(watcher: Watcher) -> AbstractContextManager[None]:
    """As `watching`, but without displacing the watcher outside."""
    outer = _watcher.get()

    def both(share: float) -> None:
        watcher(share)
        if outer:
            outer(share)

    return watching(both)


def report(share: float) -> None:
    if watcher := _watcher.get():
        watcher(share)


@contextmanager
def part(index: int, count: int) -> Iterator[None]:
    """What runs inside is one of `count` equal parts of the job."""
    outer = _watcher.get()
    with watching(outer and (lambda share: outer((index + share) / count))):
        yield
    report((index + 1) / count)


def each(work: Callable[..., T], items: Sequence[object]) -> list[T]:
    """`work` on each item, as equal parts of the job."""
    results = []
    for index, item in enumerate(items):
        with part(index, len(items)):
            results.append(work(item))
    return results
