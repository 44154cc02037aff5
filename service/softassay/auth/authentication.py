"""Finding out who is calling. All but a few paths need a known caller."""

from fastapi import Response
from starlette.requests import cookie_parser
from starlette.responses import RedirectResponse
from starlette.types import Scope

from softassay.api.app import Headers
from softassay.api.transactions import Transactions
from softassay.auth.queries import logins, tokens
from softassay.auth.roles import Caller, Role
from softassay.auth.secrets import digest
from softassay.common import times
from softassay.common.errors import Forbidden, NotSignedIn

COOKIE = "softassay"
OPEN_PATHS = frozenset(
    {"/", "/healthz", "/readyz", "/v2/health/live", "/v2/health/ready", "/api/v1/session", "/api/v1/session/link"}
)
STATIC_FILES = "/static/"
SAFE_METHODS = frozenset({"GET", "HEAD"})


def credential(headers: Headers) -> tuple[str | None, bool]:
    """Return the request's secret, and whether it came as a bearer token rather than in a cookie."""
    scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip(), True
    return cookie_parser(headers.get(b"cookie", b"").decode("latin-1")).get(COOKIE), False


def _refuse_other_sites(headers: Headers) -> None:
    """Guard against cross-site requests. Another site's page can add a header only if we agree, and we never do."""
    if b"x-requested-with" not in headers or headers.get(b"sec-fetch-site", b"same-origin") != b"same-origin":
        raise Forbidden("a change without a token must come from the console, with the header X-Requested-With")


class Authenticator:
    """Knows the callers by the hashes of their secrets. `administrator_token` is the value of SOFTASSAY_TOKEN."""

    def __init__(self, store: Transactions, administrator_token: str | None) -> None:
        fixed = {}
        if administrator_token:
            fixed[digest(administrator_token)] = Caller("SOFTASSAY_TOKEN (token)", Role.ADMINISTRATOR)
        self._callers = store.cache(lambda db: tokens.callers(db) | logins.callers(db) | fixed)

    async def identify(self, secret: str | None) -> Caller | None:
        if not secret:
            return None
        key = digest(secret)
        # A secret that is not in the cache may have been made a moment ago, by a command or another instance.
        caller = (await self._callers.get()).get(key) or (await self._callers.get(afresh=True)).get(key)
        return caller if caller and (caller.expires_at is None or times.now() < caller.expires_at) else None

    async def authenticate(self, scope: Scope, path: str, headers: Headers) -> Response | None:
        """Put the caller into the scope. Raise an error or return a redirect if the request may not go on."""
        secret, is_bearer = credential(headers)
        scope["caller"] = caller = await self.identify(secret)
        if not path:
            return RedirectResponse(f"{scope['root_path']}/")
        if caller is None and path == "/docs":
            return RedirectResponse("./#/sign-in/docs")
        if caller is None and path not in OPEN_PATHS and not path.startswith(STATIC_FILES):
            raise NotSignedIn(
                "sign in, or send a valid token as Authorization: Bearer; make one with: softassay token create"
            )
        if not is_bearer and scope["method"] not in SAFE_METHODS:
            _refuse_other_sites(headers)
        return None
