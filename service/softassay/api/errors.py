"""The HTTP response for each kind of error."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import DataError as UnstorableValue
from sqlalchemy.exc import InterfaceError, InternalError, OperationalError
from starlette.exceptions import HTTPException

from softassay.common import errors
from softassay.common.errors import TooLarge, Unavailable, UserError, cause_of
from softassay_models.errors import DataError, ModelFileError

DATABASE_OUTAGES = (OperationalError, InterfaceError, InternalError)
EXPECTED_ERRORS = (UserError, DataError, ModelFileError, RequestValidationError, UnstorableValue, *DATABASE_OUTAGES)
# Any other expected error is answered with 422.
STATUSES: dict[type[Exception], int] = {
    errors.NotSignedIn: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooLarge: 413,
    errors.TooMany: 429,
    errors.Unavailable: 503,
} | dict.fromkeys(DATABASE_OUTAGES, 503)
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "5"}}
MAX_ERRORS_SHOWN = 5


def describe_validation_errors(found: Sequence[Any]) -> str:
    return "; ".join(f"{_field_name(each['loc'])}: {each['msg']}" for each in found[:MAX_ERRORS_SHOWN])


def _field_name(location: Sequence[str | int]) -> str:
    """Name a field as the caller wrote it. FastAPI puts the part of the request first, which tells a person nothing."""
    if len(location) > 1 and location[0] in ("body", "query", "path"):
        location = location[1:]
    return ".".join(map(str, location)) or "body"


def _detail(error: Exception) -> str:
    if isinstance(error, RequestValidationError):
        return describe_validation_errors(error.errors())
    if isinstance(error, DATABASE_OUTAGES):
        return f"the database is not available ({cause_of(error)}); try again"
    if isinstance(error, UnstorableValue):
        return f"the database cannot hold this: {error.orig}"
    return str(error)


def _response(message: str, status: int, headers: Mapping[str, str] | None, path: str) -> JSONResponse:
    """Under /v2, the key and status are those of the Open Inference Protocol."""
    key = "detail"
    if path == "/v2" or path.startswith("/v2/"):
        key, status = "error", 400 if status == 422 else status
    # A message may quote a lone surrogate from the request, which UTF-8 cannot carry.
    return JSONResponse({key: message.encode(errors="replace").decode()}, status, headers)


def error_response(error: Exception, path: str = "") -> JSONResponse:
    """Answer one of EXPECTED_ERRORS, or an HTTPException."""
    if isinstance(error, HTTPException):
        # The router raises these, for an unknown route or a wrong method.
        return _response(error.detail, error.status_code, error.headers, path)
    status = next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 422)
    return _response(_detail(error), status, HEADERS.get(status), path)


def unreadable_body_response(_request: Request, error: Exception) -> JSONResponse:
    """Name the cause of a body that FastAPI could not parse. Its own answer is the same for all of them."""
    cause = error.__cause__
    if isinstance(cause, RecursionError):
        return error_response(UserError("the body is nested too deeply; no route takes more than five levels"))
    if isinstance(cause, TooLarge):
        return error_response(cause)
    if isinstance(cause, OSError):
        # A large upload passes through a temporary file.
        return error_response(Unavailable(f"the service cannot buffer the upload ({cause}); nothing was stored"))
    return error_response(UserError(f"the body cannot be read ({cause or error})"))
