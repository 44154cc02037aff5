"""The process of one training job: python -m softassay.retraining HOME ID"""

import os
import sys
from contextlib import suppress
from pathlib import Path

from softassay.errors import UserError
from softassay.home import Home
from softassay.retraining.jobs import do_training
from softassay_models.errors import DataError

if sys.platform != "win32":
    os.nice(19)
# The job's own record holds the message.
with suppress(UserError, DataError):
    do_training(Home(Path(sys.argv[1])), int(sys.argv[2]))
