"""Routes for the plant's configuration, and the state of its sources and tags."""

import math
from collections.abc import Iterator
from datetime import datetime
from importlib.metadata import version

from fastapi import APIRouter
from pydantic import BaseModel, Field

from softassay.api.dependencies import PlantDep, RuntimeDep
from softassay.api.fields import Label, QualityName
from softassay.api.paging import Page, Paging
from softassay.common import times
from softassay.common.errors import NotFound
from softassay.config.vessels import Tag as TagSettings
from softassay.live.runtime import Runtime
from softassay.preparation.ranges import Range
from softassay.vessels.overview import last_reading
from softassay_models.data.card import METHOD_NAMES
from softassay_models.data.estimates import QUALITY_NAMES, Quality

router = APIRouter(tags=["sources"])


class Plant(BaseModel):
    version: str
    timezone: str
    step_s: float
    analytes: dict[str, str] = Field(description="With their units.")
    rates: dict[str, str] = Field(description="With their units. They have estimates and limits, but no assays.")
    vessels: list[str]
    methods: list[str]


class Source(BaseModel):
    name: str
    kind: str
    url: str | None
    security: str | None
    vessels: int
    silent: int = Field(description="Vessels for which no data is arriving.")
    problem: str | None
    last_reading: datetime | None = Field(description="The newest of any of its vessels.")
    notices: list[str]
    overflows: int = Field(description="Times that the server dropped samples.")
    skew_s: float = Field(description="How far the server's clock is ahead of ours. It is taken out.")
    offset_nodes: int = Field(description="Nodes whose own clock differs from the server's. See each tag's offset_s.")


class Tag(BaseModel):
    vessel: str | None = Field(description="Null for a node that is no tag: a batch signal or a write target.")
    tag: str | None
    node: str | None
    value: float | None = Field(None, description="In the last frame.")
    unit: str | None = None
    time: datetime | None = Field(None, description="That of the last frame, or of a probe's newest spectrum.")
    offset_s: float | None = Field(
        None, description="How far the node's own clock is ahead of the server's, if it differs. It is taken out."
    )
    status: QualityName
    problem: str | None


@router.get("/plant")
async def get_plant(plant: PlantDep) -> Plant:
    return Plant(
        version=version("softassay"),
        timezone=plant.timezone.key,
        step_s=plant.step / times.SECOND,
        analytes={name: analyte.unit for name, analyte in plant.analytes.items()},
        rates={name: rate.unit for name, rate in plant.rates.items()},
        vessels=list(plant.vessels),
        methods=list(METHOD_NAMES),
    )


def _source(runtime: Runtime, name: str) -> Source:
    config, status, vessels = runtime.plant.sources[name], runtime.status.sources[name], runtime.plant.vessels_of(name)
    problems = [problem for vessel in vessels if (problem := runtime.status.vessels[vessel].link_problem)]
    readings = [time for vessel in vessels if (time := last_reading(runtime, vessel))]
    return Source(
        name=name,
        kind=config.kind,
        url=config.connection().get("url"),
        security=config.connection().get("security"),
        vessels=len(vessels),
        silent=len(problems),
        problem=problems[0].removeprefix(f"source {name}: ") if problems else None,
        last_reading=runtime.plant.local_time(max(readings, default=None)),
        notices=[*status.notices.values(), *runtime.writer.losses()],
        overflows=status.overflows,
        skew_s=status.skew / times.SECOND,
        offset_nodes=len(status.offsets),
    )


@router.get("/sources")
async def list_sources(runtime: RuntimeDep, paging: Paging) -> Page[Source]:
    return paging.page([_source(runtime, name) for name in list(runtime.plant.sources)[paging.rows]])


def _frame_problem(tag: TagSettings, quality: int) -> str | None:
    """Say why a tag's value in a frame is not good."""
    if quality == Quality.GOOD:
        return None
    if tag.kind == "spectrum":
        return (
            "its source marks the spectrum as uncertain, so it is not used"
            if quality == Quality.UNCERTAIN
            else "it gives no spectrum"
        )
    if quality == Quality.UNCERTAIN:
        problem = "its source marks the value as uncertain"
    else:
        problem = (
            f"it has no value, or one outside its range of {Range(*tag.range)}" if tag.range else "it has no value"
        )
    return f"{problem}, or its count has just leapt or fallen" if tag.kind == "total" else problem


def _tags(runtime: Runtime, vessel: str, node_problems: dict[str, str]) -> Iterator[dict[str, object]]:
    """Yield the fields of a Tag for each of the vessel's tags. Only those of the page are validated."""
    status, tags = runtime.status.vessels[vessel], runtime.plant.vessels[vessel].tags
    probes = runtime.plant.vessels[vessel].probes
    frames, link_problem = status.frames, "no data is arriving" if status.link_problem else None
    values = frames.values[-1].tolist() if frames else [math.nan] * len(tags)
    qualities = frames.statuses[-1].tolist() if frames else [Quality.BAD] * len(tags)
    time = runtime.plant.local_time(status.time) if frames else None
    for (name, tag), value, quality in zip(tags.items(), values, qualities, strict=True):
        problem = link_problem or node_problems.get(tag.node or "")
        yield {
            "vessel": vessel,
            "tag": name,
            "node": tag.node,
            "unit": tag.unit,
            "time": runtime.plant.local_time(int(value)) if name in probes and not math.isnan(value) else time,
            "value": None if math.isnan(value) or name in probes else value,
            "status": QUALITY_NAMES[Quality.BAD if problem else quality],
            "problem": problem or (_frame_problem(tag, quality) if frames else "no frame has closed yet"),
        }


@router.get("/sources/{source}/tags")
async def list_tags(source: Label, runtime: RuntimeDep, paging: Paging, search: Label | None = None) -> Page[Tag]:
    """List a source's tags, those with a problem first. `search` looks in the names of vessel, tag and node."""
    if (status := runtime.status.sources.get(source)) is None:
        unapplied, missing = runtime.plant.unapplied, f"plant.toml has no source {source!r}"
        raise NotFound(unapplied.explain(f"the source {source!r}", lambda file: source in file.sources, missing))
    tags = [tag for vessel in runtime.plant.vessels_of(source) for tag in _tags(runtime, vessel, status.nodes)]
    for node in sorted((status.nodes.keys() | status.offsets.keys()) - {tag["node"] for tag in tags}):
        problem = status.nodes.get(node)
        tags.append(
            {"vessel": None, "tag": None, "node": node, "status": "bad" if problem else "good", "problem": problem}
        )
    for tag in tags:
        if offset := status.offsets.get(str(tag["node"])):
            tag["offset_s"] = offset / times.SECOND
    for word in (search or "").casefold().split():
        tags = [tag for tag in tags if word in f"{tag['vessel']} {tag['tag']} {tag['node']}".casefold()]
    tags.sort(key=lambda tag: tag["problem"] is None)
    return paging.page([Tag.model_validate(tag) for tag in tags[paging.rows]])
