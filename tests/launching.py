"""Two ways to run a softassay command as a process of its own, with its messages in a file."""

import multiprocessing
import os
import subprocess
import sys
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

from softassay.cli import main

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["preloading", __name__])


def fresh(arguments, environment, log):
    with log.open("a") as stream:
        return subprocess.Popen([sys.executable, "-m", "softassay", *arguments], stderr=stream, env=environment)


def _run(arguments, environment, log):
    with log.open("a") as stream:
        os.dup2(stream.fileno(), 2)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["softassay", *map(str, arguments)]
    main()


class Forked:
    """Like `fresh`, but from a process that has imported the service already, which is most of the cost of a start."""

    def __init__(self, arguments, environment, log):
        # Python 3.11 does not give its fork server our sys.path, and skips a module that it cannot preload.
        with patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parent)):
            forkserver.ensure_running()
        self._process = _FORKS.Process(target=_run, args=(arguments, environment, log))
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill

    def poll(self):
        return self._process.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        assert self.poll() is not None, "it has not ended"
        return self.poll()
