"""The running service: sources, engine and REST on one event loop."""

import asyncio
import logging
import signal
import socket
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import uvicorn
from threadpoolctl import threadpool_limits

from softassay.alarms.monitor import Monitor
from softassay.alarms.notify import Recipient
from softassay.alarms.records import Alarm
from softassay.api.app import create_app
from softassay.api.context import Context
from softassay.errors import UserError
from softassay.home import Home
from softassay.live.runtime import Runtime
from softassay.people import tokens
from softassay.people.roles import Caller, Role
from softassay.plant import OpcUaSource
from softassay.retraining.jobs import supervise
from softassay.sources.opcua.collector import Collector
from softassay.trends.tiles import keep_tiled

log = logging.getLogger(__name__)

Job = Callable[[], Coroutine[Any, Any, None]]


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(f"cannot listen on {host} port {port}: {error.strerror}; choose another with --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """As uvicorn's, but without raising the signal again, which would cut off the last flush."""
        before = {number: signal.signal(number, self.handle_exit) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


class Service:
    """The caller holds `home.owned()`."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.runtime = runtime = Runtime(home.plant, home.database)
        self.collectors = [
            Collector(name, source, runtime, home.pki)
            for name, source in home.plant.sources.items()
            if isinstance(source, OpcUaSource)
        ]
        self.monitor = Monitor(home.plant, home.database, runtime.board, runtime.owned)
        token, notify = home.environment.token, home.environment.notify
        addresses = notify.get_secret_value().split() if notify else []
        self.recipients = [Recipient(number, url, home.plant) for number, url in enumerate(addresses, 1)]
        administrator = Caller("SOFTASSAY_TOKEN (token)", Role.ADMINISTRATOR)
        fixed = {tokens.digest(token.get_secret_value()): administrator} if token else {}
        self.context = Context(runtime, self.monitor, fixed)

    def _announce(self, alarm: Alarm) -> None:
        for recipient in self.recipients:
            recipient.put(alarm)

    async def run(self, listener: socket.socket, beside: Sequence[Job] = ()) -> None:
        """Until SIGINT or SIGTERM. Every closed frame is stored before it returns."""
        # Idle BLAS threads spin, and the engine's matrices are too small to gain from them.
        threadpool_limits(1, "blas")
        config = uvicorn.Config(
            create_app(self.context),
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=3,
            server_header=False,
            ws="none",
            headers=[("X-Content-Type-Options", "nosniff")],
        )
        server, home = _Server(config), self.home
        self.context.closing = lambda: server.should_exit
        jobs: list[Job] = [
            self.runtime.run,
            *(collector.run for collector in self.collectors),
            partial(self.monitor.run, self._announce),
            *(recipient.run for recipient in self.recipients),
            partial(keep_tiled, home.database, self.runtime.board, home.plant.step),
            partial(supervise, home),
            *beside,
        ]
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(job()) for job in jobs]
                await server.serve([listener])
                for task in tasks:
                    task.cancel()
        finally:
            await self.runtime.writer.flush()
            await self.monitor.save()
