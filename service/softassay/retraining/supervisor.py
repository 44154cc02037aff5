"""Running each queued training in a process of its own, and recording what that process reports."""

import asyncio
import sys
import time
from asyncio.subprocess import PIPE
from contextlib import suppress

from msgspec import msgpack
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from softassay.retraining import jobs, queries
from softassay.retraining.fitting import Fitted
from softassay.store.home import Home

# A job in the foreground reports every POLL_S. After this long without a report, its command counts as ended.
MAX_SILENCE_S = 20


async def supervise(home: Home) -> None:
    async with asyncio.TaskGroup() as group:
        group.create_task(_run_queue(home))
        group.create_task(fail_abandoned_jobs(home))


async def fail_abandoned_jobs(home: Home, max_silence_s: float = MAX_SILENCE_S) -> None:
    """Mark a job in the foreground as failed once its heartbeat has stopped, as it does when its command is killed.

    The command may run on a machine with another time, so this only looks at whether the heartbeat changes.
    """

    def heartbeats() -> list[tuple[int, int | None]]:
        with home.database.reading() as db:
            return [(job.id, job.heartbeat_at) for job in queries.unfinished(db) if job.status == "foreground"]

    first_seen: dict[tuple[int, int | None], float] = {}
    while True:
        try:
            beats, now = await asyncio.to_thread(heartbeats), time.monotonic()
            first_seen = {beat: first_seen.get(beat, now) for beat in beats}
            for (job_id, _), since in first_seen.items():
                if now - since > max_silence_s:
                    message = "its command ended without a result; order the training again"
                    await asyncio.to_thread(jobs.finish, home, job_id, message)
        except SQLAlchemyError:
            first_seen = {}  # No command can report during an outage.
        await asyncio.sleep(2 * jobs.POLL_S)


async def _run_queue(home: Home) -> None:
    """Run queued jobs one at a time. One that dies, or that a stop of the service cuts short, is marked as failed."""

    def oldest(status: queries.Status) -> int | None:
        with home.database.reading() as db:
            return queries.oldest_id(db, status)

    while True:
        with suppress(SQLAlchemyError):  # The writer reports a database outage.
            while job_id := await asyncio.to_thread(oldest, "running"):
                await asyncio.to_thread(
                    jobs.finish, home, job_id, "the service was restarted; order the training again"
                )
            if job_id := await asyncio.to_thread(oldest, "queued"):
                await asyncio.to_thread(jobs.update_job, home, job_id, status="running")
                await _record_outcome(home, job_id, await _run_process(home, job_id))
                continue
        await asyncio.sleep(jobs.POLL_S)


async def _record_outcome(home: Home, job_id: int, outcome: Fitted | str) -> None:
    """Store a job's outcome, waiting out a database outage if need be."""
    while True:
        try:
            return await asyncio.to_thread(jobs.finish, home, job_id, outcome)
        except OperationalError:
            pass
        except Exception as error:
            outcome = jobs.describe_failure(error)
        await asyncio.sleep(jobs.POLL_S)


async def _run_process(home: Home, job_id: int) -> Fitted | str:
    command = ("-m", "softassay.retraining", str(home.folder), str(job_id))
    process = await asyncio.create_subprocess_exec(sys.executable, *command, stdin=PIPE, stdout=PIPE)
    assert process.stdin
    assert process.stdout
    process.stdin.write(home.plant_content)
    process.stdin.close()
    share = 0.0

    async def follow_job() -> None:
        """Store the progress, and end the process if the job is cancelled."""
        shown = 0.0
        while not await asyncio.to_thread(jobs.is_cancelled, home, job_id):
            await asyncio.sleep(jobs.POLL_S)
            if share != shown:
                await asyncio.to_thread(jobs.record_progress, home, job_id, shown := share)
        with suppress(ProcessLookupError):
            process.kill()

    following = asyncio.create_task(follow_job())
    try:
        while line := (await process.stdout.readline()).strip():
            share = float(line)
        reply = await process.stdout.read()
        if status := await process.wait():
            return f"its process ended with status {status}; order the training again"
        outcome: Fitted | str = msgpack.decode(reply, type=Fitted | str)
        return outcome
    finally:
        following.cancel()
        if process.returncode is None:
            process.kill()
            await process.wait()
