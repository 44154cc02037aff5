"""Time limits and cancellations that still work when they coincide with a server's answer.

Python 3.11's `asyncio.wait_for` loses a cancellation in that case. asyncua raises a subclass of CancelledError, which
`asyncio.timeout` does not recognise, and it swallows cancellations while it closes a session.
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


def raise_if_cancelled() -> None:
    """Raise CancelledError if the current task has been cancelled.

    A loop that survives errors calls this, because an error may have replaced the cancellation.
    """
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
