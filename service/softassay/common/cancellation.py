"""Time limits and stops that hold when they coincide with an answer.

Python 3.11's `asyncio.wait_for` drops a cancellation then. asyncua raises a subclass of CancelledError, which
`asyncio.timeout` does not know as its own, and it swallows cancellations while it closes a session.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress


@asynccontextmanager
async def time_limit(seconds: float) -> AsyncIterator[None]:
    """Leave the block, without an error, once the time is up."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            try:
                yield
            except asyncio.CancelledError as error:
                raise asyncio.CancelledError from error


def stop_if_asked() -> None:
    """For a loop that outlives errors, one of which may have taken the place of its task's cancellation."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
