"""A bounded job fails alone."""

import asyncio
import os
import sys
import time

import pytest

from softassay.common.processes import JobFailed, run_bounded, run_in_worker


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits memory")
def test_a_job_that_crashes_or_passes_a_limit_fails_alone():
    def bounded(*job, seconds=600):
        return run_bounded(*job, seconds=seconds, memory=2**26)

    async def run():
        worker = await bounded(os.getpid)
        with pytest.raises(JobFailed, match="more than 64 MiB"):
            await bounded(bytearray, 2**27)
        # The same worker has its memory back for the next job.
        assert len(await run_in_worker(bytes, 2**26 + 2**24)) == 2**26 + 2**24
        assert await run_in_worker(os.getpid) == worker
        with pytest.raises(JobFailed, match=r"more than 0\.1 s"):
            await bounded(time.sleep, 600, seconds=0.1)
        with pytest.raises(ProcessLookupError):
            os.kill(worker, 0)
        with pytest.raises(JobFailed, match="crashed"):
            await bounded(os.abort)

        hanging = [asyncio.create_task(bounded(time.sleep, 600)) for _ in range(6)]
        assert await run_in_worker(abs, -1) == 1
        assert not any(task.done() for task in hanging)
        for task in hanging:
            task.cancel()
        await asyncio.wait(hanging)

    asyncio.run(run())
