"""Serving the console's files."""

from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

STATIC = Path(__file__).with_name("static")
# Scripts and requests are allowed only from and to this service. Inline styles are allowed because Plotly sets them.
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
# The browser asks whether its copy is current, so an upgrade shows at once.
REVALIDATE = {"Cache-Control": "no-cache"}


class _RevalidatedFiles(StaticFiles):
    """Static files that a browser must check for changes before it uses its copy."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(REVALIDATE)
        return response


def add_console(app: FastAPI) -> None:
    """Serve the console's page at `/`, and its scripts and styles under `/static`."""

    @app.get("/", include_in_schema=False)
    async def console() -> FileResponse:
        headers = {"Content-Security-Policy": CONTENT_SECURITY_POLICY, "Referrer-Policy": "no-referrer"}
        return FileResponse(STATIC / "index.html", headers=headers | REVALIDATE)

    app.mount("/static/plotly", _RevalidatedFiles(directory=str(files("plotly") / "package_data")))
    app.mount("/static", _RevalidatedFiles(directory=STATIC))
