"""What the owner of a source tells the other instances about it, and how that is stored in `duties.report`."""

from dataclasses import dataclass
from typing import Any

from softassay.live.runtime import Runtime
from softassay.live.status import SourceStatus
from softassay_models.data.versioning import StoredFormat

REPORT_FORMAT = StoredFormat("an instance's report")


@dataclass(frozen=True)
class SourceReport:
    source: SourceStatus
    link_problems: dict[str, str]
    """By vessel, for those that have one."""
    awaiting_frame: list[str]
    """The vessels that have sensors but no current estimate."""

    @classmethod
    def of(cls, runtime: Runtime, source: str) -> "SourceReport":
        vessels = {name: runtime.status.vessels[name] for name in runtime.plant.vessels_of(source)}
        cannot_store = None
        if runtime.writer.fault.problem:
            cannot_store = f"the instance that runs source {source} cannot store its frames"
        problems = {name: problem for name, each in vessels.items() if (problem := each.link_problem or cannot_store)}
        awaiting_frame = [name for name, each in vessels.items() if each.sensors and not each.latest]
        return cls(runtime.status.sources[source], problems, awaiting_frame)

    def to_stored(self) -> dict[str, Any]:
        link = {
            "nodes": dict(self.source.nodes),
            "notices": dict(self.source.notices),
            "readings": self.source.readings,
            "overflows": self.source.overflows,
            "skew": self.source.skew,
            "offsets": dict(self.source.offsets),
        }
        return REPORT_FORMAT.stamp({"link": link, "problems": self.link_problems, "waiting": self.awaiting_frame})

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "SourceReport":
        document = REPORT_FORMAT.upgrade(stored)
        link = document["link"]
        source = SourceStatus(link["nodes"], link["notices"], link["readings"], link["overflows"], link["skew"])
        source.offsets = link.get("offsets", {})
        return cls(source, document["problems"], document["waiting"])
