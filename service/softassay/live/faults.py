"""Telling a vessel's or a sensor's own failure from an outage of the database."""

from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, SQLAlchemyError, StatementError

from softassay.common.errors import UserError, cause_of
from softassay_models.errors import ModelFileError


def is_outage(error: Exception) -> bool:
    """Say whether the database as a whole failed. If it only objects to the data of a statement, it did not."""
    if isinstance(error, DBAPIError):
        return not isinstance(error, IntegrityError | DataError)
    return isinstance(error, SQLAlchemyError) and not isinstance(error, StatementError)


def describe(error: Exception) -> str:
    """Describe an error on one line. One that was not written for users is preceded by its type."""
    return (
        cause_of(error)
        if isinstance(error, UserError | ModelFileError)
        else f"{type(error).__name__}: {cause_of(error)}"
    )
