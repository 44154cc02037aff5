"""The service on a node-opcua server, in real time, with a cable between them that can be cut."""

import asyncio
import json
import re
import shlex
import shutil
import signal
import subprocess
import threading
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest

from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.training import train
from support import cli, free_port, migrated_home, wait_for

PEER = Path(__file__).with_name("peer")
# A server spends most of its short life starting. Optimising that code and collecting its garbage do not pay.
NODE_FLAGS = "--no-opt", "--min-semi-space-size=64", "--max-semi-space-size=64"
NODE = "nsu=urn:test:plant;s="
TENS = {"a": 1, "b": 2, "steady": 3}
"""Each tag's values lie in tens of their own, so that a mix-up shows."""
WRITE = f"""heartbeat = "{NODE}Out.beat"
write.titer = {{ value = "{NODE}Out.value", lower = "{NODE}Out.lower", quality = "{NODE}Out.quality" }}
"""


class NodeScript:
    """A script of `PEER` that answers commands."""

    def __init__(self, script, *arguments):
        if not (shutil.which("node") and (PEER / "node_modules").exists()):
            pytest.skip("node-opcua is not installed; run: npm ci --prefix tests/peer")
        command = ["node", *NODE_FLAGS, PEER / script, *arguments]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def _answer(self):
        return json.loads(next(line for line in self.process.stdout if line.startswith("answer "))[7:])

    def __call__(self, *command):
        print(json.dumps(command), file=self.process.stdin, flush=True)
        return self._answer()

    def kill(self):
        self.process.kill()
        self.process.communicate()


class Peer(NodeScript):
    """One server. Loading node-opcua is slow, so a closed server leaves its process to the next."""

    idle: ClassVar = []

    def __init__(self, folder, **options):
        self.options = {"port": free_port(), "pki": str(folder)} | options
        self.start()

    def start(self, **options):
        self.options |= options
        if Peer.idle:
            self.process = Peer.idle.pop()
        else:
            super().__init__("server.js")
        self("listen", self.options)

    def close(self):
        if self.process.poll() is None:
            # A test that failed may have left it frozen.
            self.process.send_signal(signal.SIGCONT)
            self("close")
            Peer.idle.append(self.process)


class VariedServers(NodeScript):
    """Any number of servers in one process, each with a certificate that the test gives it."""

    def __init__(self, **options):
        super().__init__("varied_servers.js", json.dumps(options))
        self._answer()

    def listen(self, issued, folder, **options):
        """Start a server with this certificate and its own `folder` of trusted ones. Return its port."""
        certificate, key, port = folder / "own.pem", folder / "own.key.pem", free_port()
        issued.save(certificate, key)
        files = {"pki": str(folder), "certificate": str(certificate), "key": str(key)}
        self({"port": port, "uri": issued.uri} | files | options)
        return port


class Cable:
    """A TCP relay on loopback. While cut it swallows everything and closes nothing, as a dead network does."""

    def __init__(self, port):
        self.target, self.port, self.cut = port, free_port(), False
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._relay, "127.0.0.1", self.port))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    async def _relay(self, reader, writer):
        async def pump(source, sink):
            with suppress(OSError):
                while data := await source.read(65536):
                    if self.cut:
                        await asyncio.Future()
                    sink.write(data)
            if not self.cut:
                sink.close()

        try:
            other = await asyncio.open_connection("127.0.0.1", self.target)
        except OSError:
            return writer.close()
        with closing(writer), closing(other[1]):
            await asyncio.gather(pump(reader, other[1]), pump(other[0], writer))

    def reset(self):
        """Close the connections that it holds."""

        async def end():
            for task in (others := asyncio.all_tasks() - {asyncio.current_task()}):
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        self._loop.set_exception_handler(lambda *_: None)
        asyncio.run_coroutine_threadsafe(end(), self._loop).result()

    def close(self):
        self._loop.call_soon_threadsafe(self._server.close)
        self.reset()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@cache
def small_model(scale=1):
    """titer is `scale` times a."""
    random, ages = np.random.default_rng(0), np.arange(0, 2, 0.01)
    tables = [np.array([10.0, 20.0]) + 0.6 * random.random((len(ages), 2)) for _ in range(4)]
    batches = [Batch(f"T{n}", ages, table, ages[::5], scale * table[::5, :1]) for n, table in enumerate(tables)]
    return train(batches, [Variable("a", "degC"), Variable("b", "L/h")], [Variable("titer", "g/L")], "kta-lssvr")


def plant_toml(port, source="", vessel="", tags="", head='step = "500ms"', quick='sampling = "100ms"\ngrace = "400ms"'):
    return f"""{head}
[analytes]
titer = {{ unit = "g/L" }}
[sources.dcs]
kind = "opcua"
url = "opc.tcp://127.0.0.1:{port}"
{quick}
{source}
[vessels.F1]
source = "dcs"
batch = {{ id = "{NODE}F1.batch", inoculated.node = "{NODE}F1.running", age.node = "{NODE}F1.hours", settle = "8s" }}
{vessel}
[vessels.F1.tags]
a = {{ node = "{NODE}F1.a", unit = "degC" }}
b = {{ node = "ns=2;s=F1.b", unit = "L/h" }}
steady = {{ node = "{NODE}F1.steady" }}
{tags}
"""


def trust(home, message):
    assert cli(*shlex.split(re.search(r"run: softassay (.*)", message)[1])).code == 0


class Rig:
    def __init__(self, folder, serve, peer=None, **config):
        self.peer, self._serve = Peer(folder / "peer", **(peer or {})), serve
        self.cable, self.home = Cable(self.peer.options["port"]), migrated_home(folder / "home")
        self.configure(**config)
        trust(self.home, self.check().err)

    def configure(self, **config):
        (self.home / "plant.toml").write_text(plant_toml(self.cable.port, **config))

    def check(self):
        return cli("opcua", "check", "--home", self.home)

    def start(self, *arguments, **environment):
        self.service = self._serve(self.home, "serve", *arguments, **environment)
        if not self.service.get("/sensors")["items"]:
            self.service.deploy(small_model(), "F1")
        return self.service

    def now(self):
        return self.service.get("/vessels/F1")

    def estimating(self):
        return any(each["value"] is not None for each in self.now()["estimates"])

    def flows(self, seconds=40):
        wait_for(self.estimating, seconds)

    def passes(self, frames):
        """Wait until that many more have closed."""
        for _ in range(frames):
            last = self.now()["time"]
            wait_for(lambda last=last: self.now()["time"] != last)

    def tags(self):
        return {each["tag"] or each["node"]: each for each in self.service.get("/sources/dcs/tags")["items"]}

    def frames(self, batch="B1"):
        """Checked: in order, none twice, and no tag with another's value."""
        self.passes(1)
        frames = self.service.get(f"/batches/{batch}/frames", limit=10_000)["items"]
        assert frames and (np.diff([frame["time_h"] for frame in frames]) > 0).all()
        for tag, tens in TENS.items():
            assert {value // 10 for frame in frames if (value := frame["values"][tag]) is not None} == {tens}
        return frames

    def close(self):
        self.cable.close()
        self.peer.close()
