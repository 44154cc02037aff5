"""The process of one training job: python -m softassay.retraining HOME ID

It reads the running plant.toml from standard input, since the file may have been edited and not applied.
It prints the share done, a line each time; then an empty line; then, in MessagePack, the result or why there is none.
"""

import os
import signal
import sys
from pathlib import Path

# Against one busy process on its core, this leaves a training a tenth of it. The lowest priority would leave 1.5 %.
NICENESS = 10


def main() -> None:
    # The service ends this process, so Ctrl-C must not. A process group of its own would do that too, but in a new
    # Unix session Linux would ignore its low priority.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(NICENESS)
        # If the service is killed, the next report ends this process too.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)

    from msgspec import msgpack

    from softassay.config.loading import from_toml
    from softassay.config.plant import Plant
    from softassay.retraining import jobs, queries
    from softassay.retraining.fitting import Fitted, fit
    from softassay.store.database import Database
    from softassay.store.home import Home
    from softassay_models import progress

    home = Home(Path(sys.argv[1]))
    outcome: Fitted | str
    try:
        plant = from_toml(Plant, home.plant_file, sys.stdin.buffer.read())
        database = Database.at(home.database_url)
        with database.reading() as db:
            order = queries.find(db, int(sys.argv[2])).order
        with progress.watching(lambda share: print(share, flush=True)):
            outcome = fit(database, plant, order)
    except Exception as error:
        outcome = jobs.describe_failure(error)
    print(flush=True)
    sys.stdout.buffer.write(msgpack.encode(outcome))


main()
