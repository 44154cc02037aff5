"""A real PostgreSQL server in a temporary folder, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

_FOUND = [*filter(None, [shutil.which("initdb")]), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))[::-1]]
BINARIES = Path(_FOUND[0]).resolve().parent if _FOUND else None


class Postgres:
    def __init__(self):
        # It refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="softassay-pg-"))
        if self._user:
            shutil.chown(self.folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._run("initdb", "--auth=trust", "--username=softassay", "--encoding=UTF8", "--no-sync")
        self.start()

    def _run(self, program, *arguments, check=True):
        command = [BINARIES / program, "-D", self.folder, *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=check, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        # Autovacuum would start a process every minute for each database that a finished test has left.
        options += " -c autovacuum=off"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--mode=immediate", check=False)

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self, encoding=None, copy_of=None):
        server, name = f"postgresql://softassay@127.0.0.1:{self.port}", f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as db:
            options = f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0" if encoding else ""
            if copy_of:
                options = f"TEMPLATE {copy_of.rpartition('/')[2]}"
            db.execute(f"CREATE DATABASE {name} {options}")
        return f"{server}/{name}"
