"""Whether the service can do its work."""

from typing import NamedTuple

from softassay.live.runtime import Runtime


class Problem(NamedTuple):
    """A reason why the service is not ready."""

    summary: str
    """Fit for anyone to read. A database's own message may name hosts and users."""
    detail: str


def problems(runtime: Runtime) -> list[Problem]:
    writer = runtime.writer
    fault = writer.fault if writer.fault.problem else runtime.updater.fault
    if not fault.problem:
        return []
    consequences = [f"{writer.waiting_frames} frames wait in memory"] if writer.waiting_frames else []
    consequences += writer.losses()
    cause = Problem(f"{fault.component} fails", f"{fault.component}: {fault.problem}")
    return [cause, *(Problem(text, text) for text in consequences)]
