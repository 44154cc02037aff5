"""The process of one training job: python -m softassay.retraining HOME ID"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path


def main() -> None:
    # The service ends it. In a session of its own, Ctrl-C would pass it by too, but Linux would ignore its priority.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(19)

    from softassay.errors import UserError
    from softassay.home import Home
    from softassay.retraining.jobs import do_training
    from softassay_models.errors import DataError

    # The job's own record holds the message.
    with suppress(UserError, DataError):
        do_training(Home(Path(sys.argv[1])), int(sys.argv[2]))


main()
