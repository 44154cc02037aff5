"""Who is calling. Every request passes here before its body is read, and all but a few paths need a known caller."""

from starlette.requests import cookie_parser
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from softassay.api import shortcuts
from softassay.api.body_limits import limited
from softassay.api.context import Context
from softassay.api.errors import REFUSED, refusal
from softassay.auth.roles import Caller
from softassay.auth.tokens.queries import digest
from softassay.common import times
from softassay.common.errors import Forbidden, NotSignedIn

COOKIE = "softassay"
OWN_PAGE = b"x-requested-with"
OPEN = frozenset(
    {"/", "/healthz", "/readyz", "/v2/health/live", "/v2/health/ready", "/api/v1/session", "/api/v1/session/link"}
)
STATIC = "/static/"
SAFE_METHODS = frozenset({"GET", "HEAD"})


def credential(headers: dict[bytes, bytes]) -> tuple[str | None, bool]:
    """The request's secret, and whether it came as a bearer token and not in a cookie."""
    scheme, _, token = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip(), True
    return cookie_parser(headers.get(b"cookie", b"").decode("latin-1")).get(COOKIE), False


async def identify(context: Context, secret: str | None) -> Caller | None:
    if not secret:
        return None
    key = digest(secret)
    caller = (await context.callers.get()).get(key) or (await context.callers.get(afresh=True)).get(key)
    return caller if caller and (caller.expires_at is None or times.now() < caller.expires_at) else None


def _refuse_other_sites(headers: dict[bytes, bytes]) -> None:
    """A browser lets another site's page add a header only after asking us, and we never agree."""
    if OWN_PAGE not in headers or headers.get(b"sec-fetch-site", b"same-origin") != b"same-origin":
        raise Forbidden("a change without a token must come from the console, with the header X-Requested-With")


def route_path(scope: Scope) -> str:
    path: str = scope["path"].removeprefix(scope["root_path"])
    return path


class Gate:
    def __init__(self, app: ASGIApp, context: Context) -> None:
        self.app, self.context = app, context

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, headers = route_path(scope), dict(scope["headers"])
        secret, bearer = credential(headers)
        scope["caller"] = caller = await identify(self.context, secret)
        if not path or (path == "/docs" and caller is None):
            return await RedirectResponse("./#/sign-in/docs" if path else f"{scope['root_path']}/")(
                scope, receive, send
            )
        receive = limited(path, int(headers.get(b"content-length", 0)), receive)
        try:
            if caller is None and path not in OPEN and not path.startswith(STATIC):
                raise NotSignedIn(
                    "sign in, or send a valid token as Authorization: Bearer; make one with: softassay token create"
                )
            if not bearer and scope["method"] not in SAFE_METHODS:
                _refuse_other_sites(headers)
            if (
                scope["method"] == "POST"
                and not scope["query_string"]
                and (answer := shortcuts.find(self.context, path, headers))
            ):
                return await shortcuts.take(answer, receive, send)
        except REFUSED as error:
            return await refusal(error, path)(scope, receive, send)
        await self.app(scope, receive, send)
