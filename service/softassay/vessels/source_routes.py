"""The plant as it is configured, and how its sources and tags are."""

import math
from collections.abc import Iterator
from datetime import datetime
from importlib.metadata import version

from fastapi import APIRouter
from pydantic import BaseModel, Field

from softassay.api.context import Context, Ctx
from softassay.api.fields import Label, Page, Paging, QualityName
from softassay.common import times
from softassay.common.errors import NotFound
from softassay.config.plant import OpcUaSource
from softassay.live.status import SourceStatus
from softassay_models.data.card import METHOD_NAMES
from softassay_models.data.estimates import QUALITY_NAMES, Quality

router = APIRouter(tags=["sources"])


class Plant(BaseModel):
    version: str
    timezone: str
    step_s: float
    analytes: dict[str, str] = Field(description="With their units.")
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
    notices: list[str]
    overflows: int = Field(description="Times that the server dropped samples.")
    skew_s: float = Field(description="How far the server's clock is ahead of ours. It is taken out.")


class Tag(BaseModel):
    vessel: str | None = Field(description="Null for a node that is no tag: a batch signal or a write target.")
    tag: str | None
    node: str | None
    value: float | None = Field(None, description="In the last frame.")
    unit: str | None = None
    time: datetime | None = None
    status: QualityName
    problem: str | None


@router.get("/plant")
async def get_plant(context: Ctx) -> Plant:
    plant = context.plant
    return Plant(
        version=version("softassay"),
        timezone=plant.timezone.key,
        step_s=plant.step / times.SECOND,
        analytes={name: analyte.unit for name, analyte in plant.analytes.items()},
        vessels=list(plant.vessels),
        methods=list(METHOD_NAMES),
    )


def _source(context: Context, name: str) -> Source:
    source, link, vessels = context.plant.sources[name], context.runtime.links[name], context.plant.vessels_of(name)
    problems = [problem for vessel in vessels if (problem := context.board[vessel].link_problem)]
    return Source(
        name=name,
        kind=source.kind,
        url=source.url if isinstance(source, OpcUaSource) else None,
        security=source.security if isinstance(source, OpcUaSource) else None,
        vessels=len(vessels),
        silent=len(problems),
        problem=problems[0].removeprefix(f"source {name}: ") if problems else None,
        notices=[*link.notices.values(), *context.runtime.losses()],
        overflows=link.overflows,
        skew_s=link.skew / times.SECOND,
    )


@router.get("/sources")
async def list_sources(context: Ctx, paging: Paging) -> Page[Source]:
    return paging.page([_source(context, name) for name in context.plant.sources][paging.cursor :])


def _tags(context: Context, vessel: str, link: SourceStatus) -> Iterator[dict[str, object]]:
    posting, tags = context.board[vessel], context.plant.vessels[vessel].tags
    frames, dead = posting.frames, posting.link_problem and "no data is arriving"
    values = frames.values[-1].tolist() if frames else [math.nan] * len(tags)
    statuses = frames.statuses[-1].tolist() if frames else [Quality.BAD] * len(tags)
    plain = (None, "its source doubts the value", "it has no value" if frames else "no frame has closed yet")
    time = context.shown(posting.time) if frames else None
    for (name, tag), value, status in zip(tags.items(), values, statuses, strict=True):
        problem = dead or link.nodes.get(tag.node or "")
        yield {"vessel": vessel, "tag": name, "node": tag.node, "unit": tag.unit, "time": time} | {
            "value": None if math.isnan(value) else value,
            "status": QUALITY_NAMES[Quality.BAD if problem else status],
            "problem": problem or plain[status],
        }


@router.get("/sources/{source}/tags")
async def list_tags(source: Label, context: Ctx, paging: Paging, search: Label | None = None) -> Page[Tag]:
    """Those with a problem first. `search` looks in the names of vessel, tag and node."""
    if (link := context.runtime.links.get(source)) is None:
        raise NotFound(f"plant.toml has no source {source!r}")
    tags = [tag for vessel in context.plant.vessels_of(source) for tag in _tags(context, vessel, link)]
    others = link.nodes.keys() - {tag["node"] for tag in tags}
    tags += [
        {"vessel": None, "tag": None, "node": n, "status": "bad", "problem": link.nodes[n]} for n in sorted(others)
    ]
    for word in (search or "").casefold().split():
        tags = [tag for tag in tags if word in f"{tag['vessel']} {tag['tag']} {tag['node']}".casefold()]
    tags.sort(key=lambda tag: tag["problem"] is None)
    return paging.page([Tag.model_validate(tag) for tag in tags[paging.cursor :][: paging.limit + 1]])
