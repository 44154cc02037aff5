"""What a training in a command's own process needs, so that its record says how that command ended."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from softassay.common.errors import UserError
from softassay_models import progress

CANCELLED = "the training was cancelled, so no model was stored"


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """Let SIGTERM raise KeyboardInterrupt inside the block, as Ctrl-C does."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def heartbeat(record: Callable[[float], None], is_cancelled: Callable[[], bool], every_s: float) -> Iterator[None]:
    """Record the share done from a thread, so that the heartbeat goes on through a long step of the training.

    Once the job is cancelled, the training's next report of its progress raises UserError.
    """
    share = 0.0
    ended, cancelled = threading.Event(), threading.Event()

    def watch(done: float) -> None:
        nonlocal share
        share = done
        if cancelled.is_set():
            raise UserError(CANCELLED)

    def beat() -> None:
        while not ended.is_set():
            record(share)
            if is_cancelled():
                cancelled.set()
            ended.wait(every_s)

    thread = threading.Thread(target=beat, name="training heartbeat")
    thread.start()
    try:
        with progress.also(watch):
            yield
    finally:
        ended.set()
        thread.join()
