"""Closing every database that a command opened, however the command ends.

This module imports no database library, so that the command line can use it without slowing down --help.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

_to_close: ContextVar[ExitStack | None] = ContextVar("to_close", default=None)


@contextmanager
def closing_databases() -> Iterator[None]:
    """At the end of the block, close the database of each `Home` that was opened inside it."""
    with ExitStack() as stack:
        token = _to_close.set(stack)
        try:
            yield
        finally:
            _to_close.reset(token)


def close_with_command(close: Callable[[], None]) -> None:
    """Call `close` when the surrounding `closing_databases` block ends. Outside one, the caller must close."""
    if (stack := _to_close.get()) is not None:
        stack.callback(close)
