"""What each kind of error becomes."""

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import OperationalError

from softassay.errors import Conflict, Forbidden, NotFound, NotSignedIn, TooMany, UserError
from softassay_models.errors import DataError, ModelFileError

REFUSED = (UserError, DataError, ModelFileError, RequestValidationError, OperationalError)
STATUSES = {NotSignedIn: 401, Forbidden: 403, NotFound: 404, Conflict: 409, TooMany: 429, OperationalError: 503}
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "5"}}
ERRORS_SHOWN = 5


def _detail(error: Exception) -> str:
    if isinstance(error, RequestValidationError):
        return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:ERRORS_SHOWN])
    if isinstance(error, OperationalError):
        return f"the database is not available ({error.orig}); nothing was stored, so try again"
    return str(error)


def refusal(error: Exception) -> JSONResponse:
    status = next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 422)
    return JSONResponse({"detail": _detail(error).encode(errors="replace").decode()}, status, HEADERS.get(status))
