"""Keeping background jobs running, and logging a lasting fault once rather than at every attempt."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from sqlalchemy.exc import SQLAlchemyError

from softassay.common.cancellation import raise_if_cancelled
from softassay.common.errors import cause_of

Job = Callable[[], Coroutine[Any, Any, None]]
RESTART_DELAY_S = 1.0
# A job that has run for this long without failing counts as recovered.
RECOVERED_AFTER_S = 30.0


class FaultLog:
    """The current fault of one component. Its start and its end are each logged once."""

    def __init__(self, log: logging.Logger, component: str) -> None:
        self.log, self.component = log, component
        self.problem: str | None = None
        self._logged: set[str] = set()

    def report(self, problem: object, traceback: bool = False) -> None:
        """Record a failure. An outage shows itself in several ways by turns, so only the first is a warning."""
        self.problem = cause_of(problem)
        if self.problem not in self._logged:
            level, event = (logging.INFO, "failure changed") if self._logged else (logging.WARNING, "failure")
            extra = {"event": event, "component": self.component}
            self.log.log(level, "%s: %s", self.component, self.problem, extra=extra, exc_info=traceback)
            self._logged.add(self.problem)

    def clear(self) -> None:
        if self.problem is not None:
            extra = {"event": "recovery", "component": self.component}
            self.log.info("%s: working again", self.component, extra=extra)
            self.problem, self._logged = None, set()


async def restart_on_failure(component: str, job: Job) -> None:
    """Start `job` again whenever it fails, so that no part of the service takes the others down."""
    fault = FaultLog(logging.getLogger(__name__), component)
    while True:
        recovered = asyncio.get_running_loop().call_later(RECOVERED_AFTER_S, fault.clear)
        try:
            # The job gets a task of its own, so that only a cancellation from outside counts as a stop.
            return await asyncio.create_task(job())
        except (Exception, asyncio.CancelledError) as error:
            raise_if_cancelled()
            fault.report(error, traceback=not isinstance(error, SQLAlchemyError))
        finally:
            recovered.cancel()
        await asyncio.sleep(RESTART_DELAY_S)
