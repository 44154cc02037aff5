"""The plant as server-sent events. A client that reads slowly skips states, so nothing queues up for it."""

import asyncio
from collections.abc import AsyncIterator

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from softassay.alarms import routes as alarms
from softassay.api.context import Context
from softassay.auth.authentication import credential, identify
from softassay.common.errors import TooMany
from softassay.vessels.routes import vessel_now

router = APIRouter(tags=["vessels"])

TICK_S = 0.5
MAX_STREAMS = 200


class Overview:
    """Each vessel as JSON, made once for all who watch and again only when it changes."""

    def __init__(self, context: Context) -> None:
        self.context, self.streams = context, 0
        self._made: dict[str, tuple[object, object, bytes]] = {}

    async def vessels(self) -> dict[str, bytes]:
        await self.context.runtime.writer.give_way()
        _, assays = await self.context.lab.get()
        shown = {}
        for name, posting in self.context.board.items():
            estimates, latest = posting.estimates(), assays.get(posting.batch.id if posting.batch else "", ())
            made = self._made.get(name)
            if made is None or made[0] is not estimates or made[1] != latest:
                made = self._made[name] = estimates, latest, to_json(vessel_now(self.context, name, assays))
            shown[name] = made[2]
        return shown

    async def events(self, secret: str | None) -> AsyncIterator[bytes]:
        context, sent, sent_alarms = self.context, dict[str, bytes](), None
        self.streams += 1
        try:
            while not context.closing() and await identify(context, secret):
                vessels = await self.vessels()
                changed = b",".join(each for name, each in vessels.items() if each is not sent.get(name))
                standing = await context.monitor.states()
                rest = {
                    "alarms": None
                    if standing == sent_alarms
                    else [alarms.shown(context, each) for each, _ in standing],
                    "revision": (await context.lab.get())[0],
                    "problems": context.runtime.problems(),
                }
                yield b'data: {"vessels":[%b],%b\n\n' % (changed, to_json(rest)[1:])
                sent, sent_alarms = vessels, standing
                await asyncio.sleep(TICK_S)
        finally:
            self.streams -= 1


@router.get("/stream", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}})
async def stream(request: Request) -> StreamingResponse:
    """Two JSON events a second. The first holds everything.

    `vessels`: those that changed, as in `/vessels`. `alarms`: all open ones, or null if unchanged. `revision`: rises
    when a person changes anything. `problems`: why the service is not ready.
    """
    overview: Overview = request.app.state.overview
    if overview.streams >= MAX_STREAMS:
        raise TooMany(f"{MAX_STREAMS} streams are open already; close some consoles")
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    events = overview.events(credential(dict(request.headers.raw))[0])
    return StreamingResponse(events, media_type="text/event-stream", headers=headers)
