"""The sources that this instance runs, each of which starts again when its settings change."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from softassay.common.cancellation import raise_if_cancelled
from softassay.live.runtime import Runtime
from softassay.sources.base import Source
from softassay.sources.kinds import SOURCE_CLASSES


class RunningSources:
    """Opens and runs sources by their names. `may_write` says whether this process may still write to one."""

    def __init__(self, runtime: Runtime, pki: Path, may_write: Callable[[str], bool]) -> None:
        self._runtime, self._pki, self._may_write = runtime, pki, may_write
        self._open: dict[str, Source] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._opening = asyncio.Lock()
        """Held while a source opens and while the plant changes, so that no source opens by half of each plant."""

    async def open(self, name: str) -> Source | None:
        """Take up the vessels of a source, unless that is done. Return None if the plant no longer has it."""
        async with self._opening:
            if name not in self._open and (config := self._runtime.plant.sources.get(name)):
                source = SOURCE_CLASSES[config.kind](name, self._runtime, self._pki, partial(self._may_write, name))
                await source.open()
                self._open[name] = source
            return self._open.get(name)

    async def wait_until_open(self) -> None:
        """Wait for the sources that are being opened just now."""
        async with self._opening:
            pass

    async def run(self, name: str) -> None:
        """Run a source until cancelled."""
        while True:
            self._tasks[name] = task = asyncio.create_task(self._run_once(name))
            try:
                await task
            except asyncio.CancelledError:
                raise_if_cancelled()
            finally:
                del self._tasks[name]

    async def _run_once(self, name: str) -> None:
        try:
            source = await self.open(name)
            await (source.run() if source else asyncio.Future())
        finally:
            self._close(name)

    def _close(self, name: str) -> None:
        if source := self._open.pop(name, None):
            source.close()

    @asynccontextmanager
    async def stopped(self, names: Collection[str]) -> AsyncIterator[None]:
        """Stop these sources, and open none until the block ends. They then start with the plant as it is by then."""
        async with self._opening:
            stopping = [task for name, task in self._tasks.items() if name in names]
            for task in stopping:
                task.cancel()
            await asyncio.gather(*stopping, return_exceptions=True)
            for name in names:
                self._close(name)
            yield
