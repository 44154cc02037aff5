"""Each recipient gets each alarm once, whatever restarts."""

import json
import signal
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import pytest

from pushing import push, trusted_plant
from support import wait_for


@pytest.fixture
def inboxes():
    """Two addresses. Those in `down` refuse messages, and no message is answered unless `may_answer` is set."""
    box = SimpleNamespace(received={"secret-a": [], "secret-b": []}, down=set(), may_answer=threading.Event())
    box.may_answer.set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            name, body = self.path.strip("/"), json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if accepted := name not in box.down:
                box.received[name] += body["message"].splitlines()
            box.may_answer.wait()
            self.send_response(200 if accepted else 503)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        box.addresses = [f"json://127.0.0.1:{server.server_port}/{name}?rto=60" for name in box.received]
        yield box
        box.may_answer.set()
        server.shutdown()


def start(serve, home, addresses):
    return serve(home, SOFTASSAY_NOTIFY=" ".join(addresses), no_proxy="127.0.0.1")


def test_an_unsent_message_is_sent_after_a_restart_and_one_on_its_way_is_not_repeated(tmp_path, serve, inboxes):
    home = trusted_plant(tmp_path / "home")
    service = start(serve, home, inboxes.addresses)
    inboxes.down.add("secret-b")
    inboxes.may_answer.clear()
    push(service, "R1", "X", 0, range(5))
    wait_for(lambda: inboxes.received["secret-a"])
    service.process.send_signal(signal.SIGTERM)
    wait_for(lambda: not is_answering(service))
    inboxes.may_answer.set()
    assert service.process.wait(30) == 0

    inboxes.down.clear()
    service = start(serve, home, inboxes.addresses[::-1])
    push(service, "R2", "Y", 0, range(5))
    for lines in inboxes.received.values():
        wait_for(lambda lines=lines: any("Batch Y" in line for line in lines))
        assert sorted(line.split("Batch ")[1][0] for line in lines) == ["X", "Y"]
    assert service.stop() == 0
    assert b"secret-" not in (home / "softassay.db").read_bytes()


def is_answering(service):
    try:
        return service.http.get("/plant").is_success
    except httpx.TransportError:
        return False


def test_an_alarm_is_sent_while_the_database_cannot_be_written_and_its_delivery_stored_later(tmp_path, serve, inboxes):
    settings = trusted_plant(tmp_path / "home") / "plant.toml"
    text = settings.read_text().replace("trust_clock", 'timeout = "2s"\ntrust_clock')
    settings.write_text(text + '[alarms]\nsource_delay = "1s"\n')
    service = start(serve, settings.parent, inboxes.addresses[:1])
    push(service, "R1", "X", 0, range(5), with_age=True)
    with closing(sqlite3.connect(settings.parent / "softassay.db", timeout=30)) as db:
        db.execute("BEGIN IMMEDIATE")
        wait_for(lambda: inboxes.received["secret-a"])
        db.rollback()
        wait_for(lambda: db.execute("SELECT * FROM deliveries").fetchall())
    (line,) = inboxes.received["secret-a"]
    assert "No data from R1" in line
