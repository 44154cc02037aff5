"""How a route gets the parts of the service that it needs."""

from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from softassay.api.transactions import Transactions
from softassay.config.plant import Plant
from softassay.live.runtime import Runtime

T = TypeVar("T")


class Components:
    """The long-lived objects of one service, each found by its class."""

    def __init__(self, *components: object) -> None:
        self._by_class: dict[type, Any] = {type(component): component for component in components}

    def __getitem__(self, kind: type[T]) -> T:
        component: T = self._by_class[kind]
        return component


def component(request: Request, kind: type[T]) -> T:
    """Return the service's object of this class."""
    components: Components = request.scope["components"]
    return components[kind]


def provided(kind: type) -> Any:
    """Return the FastAPI dependency that gives a route the service's object of this class."""

    async def provide(request: Request) -> object:
        return component(request, kind)

    return Depends(provide)


async def _running_plant(request: Request) -> Plant:
    return component(request, Runtime).plant


PlantDep = Annotated[Plant, Depends(_running_plant)]
StoreDep = Annotated[Transactions, provided(Transactions)]
RuntimeDep = Annotated[Runtime, provided(Runtime)]
