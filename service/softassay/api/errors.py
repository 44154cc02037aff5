"""What each kind of error becomes."""

from collections.abc import Sequence
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import DataError as Unstorable
from sqlalchemy.exc import InterfaceError, InternalError, OperationalError

from softassay.common.errors import (
    Conflict,
    Forbidden,
    NotFound,
    NotSignedIn,
    TooLarge,
    TooMany,
    Unavailable,
    UserError,
    cause_of,
)
from softassay_models.errors import DataError, ModelFileError

AWAY = (OperationalError, InterfaceError, InternalError)
REFUSED = (UserError, DataError, ModelFileError, RequestValidationError, Unstorable, *AWAY)
STATUSES: dict[type[Exception], int] = {
    NotSignedIn: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    TooMany: 429,
    Unavailable: 503,
} | dict.fromkeys(AWAY, 503)
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "5"}}
ERRORS_SHOWN = 5


def mistakes(errors: Sequence[Any]) -> str:
    return "; ".join(f"{'.'.join(map(str, each['loc'])) or 'body'}: {each['msg']}" for each in errors[:ERRORS_SHOWN])


def _detail(error: Exception) -> str:
    if isinstance(error, RequestValidationError):
        return mistakes(error.errors())
    if isinstance(error, AWAY):
        return f"the database is not available ({cause_of(error)}); try again"
    if isinstance(error, Unstorable):
        return f"the database cannot hold this: {error.orig}"
    return str(error)


def refusal(error: Exception, path: str = "") -> JSONResponse:
    status = next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 422)
    key = "detail"
    if path.startswith("/v2"):  # As the Open Inference Protocol has it.
        key, status = "error", 400 if status == 422 else status
    return JSONResponse({key: _detail(error).encode(errors="replace").decode()}, status, HEADERS.get(status))


def unreadable(_request: Request, error: Exception) -> JSONResponse:
    """FastAPI gives one and the same answer to every body that it cannot parse."""
    if isinstance(error.__cause__, RecursionError):
        return refusal(UserError("the body is nested too deeply; no route takes more than five levels"))
    if isinstance(error.__cause__, TooLarge):
        return refusal(error.__cause__)
    return refusal(UserError(f"the body cannot be read ({error.__cause__ or error})"))
