"""The class that runs each kind of source."""

from softassay.sources.base import Source
from softassay.sources.opcua.collector import Collector
from softassay.sources.push import PushReceiver

SOURCE_CLASSES: dict[str, type[Source]] = {"opcua": Collector, "push": PushReceiver}
