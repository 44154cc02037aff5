"""Seeing to it that each queued training is done, in a process of its own, and recording what that reports."""

import asyncio
import sys
from contextlib import suppress

from msgspec import msgpack
from sqlalchemy import select
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from softassay.retraining import jobs
from softassay.retraining.fitting import Fitted
from softassay.store.home import Home
from softassay.store.tables import trainings


async def supervise(home: Home) -> None:
    """One job at a time. One that dies, or that a stop of the service cuts short, is marked as failed."""

    def first(status: str) -> int | None:
        with home.database.reading() as db:
            key: int | None = db.scalar(
                select(trainings.c.id).where(trainings.c.status == status).order_by(trainings.c.id)
            )
        return key

    while True:
        with suppress(SQLAlchemyError):  # The writer reports a database that is away.
            while key := await asyncio.to_thread(first, "running"):
                await asyncio.to_thread(jobs.finish, home, key, "the service was restarted; order the training again")
            if key := await asyncio.to_thread(first, "queued"):
                await asyncio.to_thread(jobs.note, home, key, status="running")
                await _keep(home, key, await _run_process(home, key))
                continue
        await asyncio.sleep(jobs.POLL_S)


async def _keep(home: Home, key: int, outcome: Fitted | str) -> None:
    """A finished training waits out an outage of the database."""
    while True:
        try:
            return await asyncio.to_thread(jobs.finish, home, key, outcome)
        except OperationalError:
            pass
        except Exception as error:
            outcome = jobs.failure(error)
        await asyncio.sleep(jobs.POLL_S)


async def _run_process(home: Home, key: int) -> Fitted | str:
    command = ("-m", "softassay.retraining", str(home.folder), str(key))
    process = await asyncio.create_subprocess_exec(sys.executable, *command, stdout=asyncio.subprocess.PIPE)
    assert process.stdout
    share = 0.0

    async def show_progress() -> None:
        shown = 0.0
        while True:
            await asyncio.sleep(jobs.POLL_S)
            if share != shown:
                await asyncio.to_thread(jobs.note_progress, home, key, shown := share)

    showing = asyncio.create_task(show_progress())
    try:
        while line := (await process.stdout.readline()).strip():
            share = float(line)
        reply = await process.stdout.read()
        if status := await process.wait():
            return f"its process ended with status {status}; order the training again"
        outcome: Fitted | str = msgpack.decode(reply, type=Fitted | str)
        return outcome
    finally:
        showing.cancel()
        if process.returncode is None:
            process.kill()
            await process.wait()
