"""The interface between the service and any kind of source."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from pathlib import Path

from softassay.live.runtime import Runtime
from softassay.live.state import VesselState


class Source(ABC):
    """Where the readings of some vessels come from. The service opens it, runs it until it stops, and closes it.

    `pki` is the home's folder of certificates. `may_write` says whether this process may still write to the plant.
    """

    def __init__(self, name: str, runtime: Runtime, pki: Path, may_write: Callable[[], bool] = lambda: True) -> None:
        self.name, self.runtime, self.pki, self.may_write = name, runtime, pki, may_write

    async def open(self) -> None:
        """Take up the source's vessels where the store has them."""
        await self.runtime.vessels.adopt(self.name, self)

    @abstractmethod
    def take_up(self, vessel: VesselState) -> None:
        """Begin to feed a vessel from its last stored frame: on opening, and when it is tried again after a fault."""

    @abstractmethod
    def let_go(self, vessel: VesselState) -> None:
        """Feed a vessel no more."""

    def change_vessels(self, changed: Collection[str]) -> None:
        """Follow a new `runtime.plant`, without interrupting any vessel but the `changed` ones.

        Those were added, altered or removed, and are not being fed now. The source's own settings are as they were.
        """
        return

    @abstractmethod
    async def run(self) -> None:
        """Bring readings to the vessels until cancelled."""

    def close(self) -> None:
        """Let go of the vessels, so that another instance or a later `open` can take them up."""
        self.runtime.vessels.release(self.name)
