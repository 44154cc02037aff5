"""A real PgBouncer on loopback, in front of the tests' PostgreSQL server."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from support import end, free_port, wait_for

PGBOUNCER = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")


@contextmanager
def pooled(postgres, url, **settings):
    """Yields the address of the same database through a pooler with these settings."""
    port = free_port()
    settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_type": "any"}
    if os.geteuid() == 0:
        # It refuses to run as root.
        settings["user"] = "postgres"
    file = postgres.folder / f"pgbouncer-{port}.ini"
    file.write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=softassay\n[pgbouncer]\n"
        + "".join(f"{key} = {value}\n" for key, value in settings.items())
    )
    process = subprocess.Popen([PGBOUNCER, file])

    def is_listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(is_listening)
        yield url.replace(f":{postgres.port}/", f":{port}/")
    finally:
        end(process)
