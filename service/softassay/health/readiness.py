"""Whether the service can do its work."""

from collections.abc import Iterator
from typing import NamedTuple

from softassay.common.wording import counted
from softassay.health.jobs import VITAL_JOBS
from softassay.live.runtime import Runtime
from softassay.live.status import PlantStatus


class Problem(NamedTuple):
    """Something that the service fails to do."""

    summary: str
    """Fit for anyone to read. A database's own message may name hosts and users."""
    detail: str
    is_vital: bool = True
    """Whether it makes the instance not ready. One vessel's fault must not have the others taken out of service."""


def problems(runtime: Runtime) -> list[Problem]:
    return [*_of_storage(runtime), *_of_jobs(runtime.status), *_of_vessels(runtime.status)]


def _of_storage(runtime: Runtime) -> list[Problem]:
    writer = runtime.writer
    fault = writer.fault if writer.fault.problem else runtime.updater.fault
    if not fault.problem:
        return []
    consequences = [f"{writer.waiting_frames} frames wait in memory"] if writer.waiting_frames else []
    consequences += writer.losses()
    cause = Problem(f"{fault.component} fails", f"{fault.component}: {fault.problem}")
    return [cause, *(Problem(text, text) for text in consequences)]


def _of_jobs(status: PlantStatus) -> Iterator[Problem]:
    for name, cause in status.failing_jobs.items():
        yield Problem(f"{name} fails", f"{name}: {cause}", is_vital=name in VITAL_JOBS)


def _of_vessels(status: PlantStatus) -> Iterator[Problem]:
    if stopped := [name for name, vessel in status.vessels.items() if vessel.fault]:
        summary = f"the engine has stopped {counted(len(stopped), 'vessel')}"
        yield Problem(summary, f"{summary}: {', '.join(stopped)}", is_vital=False)
    if failing := {name: len(each.sensor_faults) for name, each in status.vessels.items() if each.sensor_faults}:
        summary = f"{counted(sum(failing.values()), 'sensor')} cannot run"
        yield Problem(summary, f"{summary} on {', '.join(failing)}", is_vital=False)
