"""Where and how the service listens."""

import asyncio
import signal
import socket
import ssl
from collections.abc import Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.loops.auto import auto_loop_factory

from softassay.common.errors import UserError


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise UserError(f"cannot listen on {host} port {port}: {error.strerror}; choose another with --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_loop(main: Coroutine[Any, Any, None]) -> None:
    """Run a coroutine on the loop that uvicorn would choose: uvloop, where it is installed."""
    with asyncio.Runner(loop_factory=auto_loop_factory()) as runner:
        runner.run(main)


class Server(uvicorn.Server):
    """A uvicorn server that leaves the process alive after a signal, so that the last frames can be stored."""

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Do nothing. uvicorn's own version raises the signal again once the server has stopped."""
        return nullcontext()

    @contextmanager
    def stopped_by_signals(self) -> Iterator[None]:
        before = {number: signal.signal(number, self.handle_exit) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


@dataclass(frozen=True)
class Listener:
    """The socket on which the service listens, with its path prefix and TLS files."""

    bound: socket.socket
    prefix: str = ""
    """Empty, or with a slash before it and none after it."""
    certificate: Path | None = None
    key: Path | None = None

    @property
    def address(self) -> str:
        host, port = self.bound.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        if ":" in host:
            host = f"[{host}]"
        scheme = "https" if self.certificate else "http"
        return f"{scheme}://{host}:{port}{self.prefix}"

    def server(self, app: ASGIApp) -> Server:
        prefix = self.prefix

        async def prefixed(scope: Scope, receive: Receive, send: Send) -> None:
            """Accept a path with or without the prefix, since a proxy may pass it on or strip it."""
            path = scope["path"]
            whole = path if path == prefix or path.startswith(f"{prefix}/") else prefix + path
            await app({**scope, "path": whole, "root_path": prefix}, receive, send)

        config = uvicorn.Config(
            prefixed if prefix else app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            headers=[("X-Content-Type-Options", "nosniff")],
            timeout_graceful_shutdown=3,
            ssl_certfile=self.certificate,
            ssl_keyfile=self.key,
        )
        if self.key and not self.certificate:
            raise UserError("--tls-key needs --tls-certificate")
        try:
            config.load()
        except (ssl.SSLError, OSError) as error:
            raise UserError(
                f"cannot use the TLS certificate and key ({error}); both must be PEM and belong together"
            ) from None
        return Server(config)
