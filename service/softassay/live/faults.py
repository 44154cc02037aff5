"""Telling a vessel's or a sensor's own failure from an outage of the database, and when to try it again."""

import logging
import time

from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, SQLAlchemyError, StatementError

from softassay.common.errors import UserError, cause_of
from softassay.common.supervision import FaultLog

log = logging.getLogger(__name__)
FIRST_RETRY_S = 1.0
# Trying a sensor again can mean replaying its whole batch, so that is done less often.
MAX_VESSEL_RETRY_S, MAX_SENSOR_RETRY_S = 10.0, 60.0


def is_outage(error: Exception) -> bool:
    """Say whether the database as a whole failed. If it only objects to the data of a statement, it did not."""
    if isinstance(error, DBAPIError):
        return not isinstance(error, IntegrityError | DataError)
    return isinstance(error, SQLAlchemyError) and not isinstance(error, StatementError)


def describe(error: Exception) -> str:
    """Describe an error on one line. One that was not written for users is preceded by its type."""
    return cause_of(error) if isinstance(error, UserError) else f"{type(error).__name__}: {cause_of(error)}"


class Fault(FaultLog):
    """A lasting fault of one vessel or sensor. The pause before each new attempt doubles, up to `max_pause_s`."""

    def __init__(self, component: str, max_pause_s: float) -> None:
        super().__init__(log, component)
        self._max_pause_s, self._pause_s = max_pause_s, FIRST_RETRY_S
        self.retry_at = time.monotonic() + FIRST_RETRY_S

    def take_turn(self) -> bool:
        """Say whether it is time for another attempt, and if so set the time of the next."""
        if (now := time.monotonic()) < self.retry_at:
            return False
        self._pause_s = min(2 * self._pause_s, self._max_pause_s)
        self.retry_at = now + self._pause_s
        return True
