"""Running the background jobs, and knowing which of them fail."""

import asyncio

from softassay.common import supervision
from softassay.common.errors import cause_of
from softassay.common.supervision import Job
from softassay.live.status import PlantStatus

ENGINE, WRITER, MIRROR = "the engine", "the writer", "the mirror"
# Without one of these, an instance has nothing current to show for any vessel.
VITAL_JOBS = frozenset({ENGINE, WRITER, MIRROR})


async def keep_running(status: PlantStatus, name: str, job: Job) -> None:
    """Start `job` again whenever it fails. It counts as failing until it has run for a while."""

    async def watched() -> None:
        loop = asyncio.get_running_loop()
        recovered = loop.call_later(supervision.RECOVERED_AFTER_S, status.failing_jobs.pop, name, None)
        try:
            await job()
        except Exception as error:
            status.failing_jobs[name] = cause_of(error)
            raise
        finally:
            recovered.cancel()

    try:
        await supervision.restart_on_failure(name, watched)
    finally:
        status.failing_jobs.pop(name, None)
