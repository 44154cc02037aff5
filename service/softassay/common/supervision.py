"""A fault that lasts is logged once, and so is its end."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from softassay.common.cancellation import stop_if_asked
from softassay.common.errors import cause_of

Job = Callable[[], Coroutine[Any, Any, None]]

RESTART_S, RECOVERED_S = 1.0, 30.0


class FaultLog:
    def __init__(self, log: logging.Logger, what: str) -> None:
        self.log, self.what = log, what
        self.problem: str | None = None
        self._told: set[str] = set()

    def report(self, problem: object, traceback: bool = False) -> None:
        """An outage shows itself in several ways by turns, so only its first is a warning."""
        self.problem = cause_of(problem)
        if self.problem not in self._told:
            level, event = (logging.INFO, "failure changed") if self._told else (logging.WARNING, "failure")
            extra = {"event": event, "component": self.what}
            self.log.log(level, "%s: %s", self.what, self.problem, extra=extra, exc_info=traceback)
            self._told.add(self.problem)

    def clear(self) -> None:
        if self.problem is not None:
            self.log.info("%s: working again", self.what, extra={"event": "recovery", "component": self.what})
            self.problem, self._told = None, set()


async def restart_on_failure(what: str, job: Job) -> None:
    """Start `job` again whenever it fails, so that no part of the service takes the others down."""
    trouble = FaultLog(logging.getLogger(__name__), what)
    while True:
        recovered = asyncio.get_running_loop().call_later(RECOVERED_S, trouble.clear)
        try:
            # In a task of its own, so that only a cancellation from outside counts as a stop.
            return await asyncio.create_task(job())
        except (Exception, asyncio.CancelledError) as error:
            stop_if_asked()
            trouble.report(error, traceback=not isinstance(error, SQLAlchemyError))
        finally:
            recovered.cancel()
        await asyncio.sleep(RESTART_S)
