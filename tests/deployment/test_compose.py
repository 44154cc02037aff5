"""No Docker engine is needed: Compose reads the file, and its commands run as plain processes."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest

from support import TOKEN, free_port, wait_for

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def compose_config(**variables):
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and subprocess.run([*command, "version"], capture_output=True).returncode == 0:
            arguments, bare = ["--env-file", os.devnull, "config", "--format", "json"], {"PATH": os.environ["PATH"]}
            return subprocess.run(
                [*command, *arguments], cwd=ROOT, env=bare | variables, capture_output=True, text=True
            )
    pytest.skip("Docker Compose is not installed")


def test_there_is_no_default_secret_and_ports_stay_on_loopback():
    assert "POSTGRES_PASSWORD" in compose_config().stderr
    services = json.loads(compose_config(POSTGRES_PASSWORD="x").stdout)["services"]
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", [])] == ["127.0.0.1"]
    assert services["service"]["environment"]["SOFTASSAY_TOKEN"] == ""


@pytest.mark.timeout(300)
def test_the_commands_bring_up_a_live_plant(tmp_path, postgres):
    services = json.loads(compose_config(POSTGRES_PASSWORD="x", SOFTASSAY_TOKEN=TOKEN).stdout)["services"]
    web, words = str(free_port()), {"simulator": "127.0.0.1", "4840": str(free_port())}
    health, default = (json.loads(each) for each in re.findall(r"CMD (\[.*\])", DOCKERFILE))
    environment = os.environ | services["service"]["environment"] | {"SOFTASSAY_DATABASE_URL": postgres.new_database()}
    environment |= {"SOFTASSAY_HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def start(command):
        local = [words.get(word, word).replace("8000", web).replace("/data", str(tmp_path)) for word in command]
        process = stack.enter_context(subprocess.Popen(local, env=environment, cwd=tmp_path))
        stack.callback(process.terminate)
        return process

    def estimating():
        with suppress(httpx.TransportError):
            headers = {"Authorization": f"Bearer {TOKEN}"}
            vessels = httpx.get(f"http://127.0.0.1:{web}/api/v1/vessels", headers=headers, trust_env=False).json()[
                "items"
            ]
            return sum(each["value"] is not None for vessel in vessels for each in vessel["estimates"]) == 4

    with ExitStack() as stack:
        start(services["simulator"]["command"])
        wait_for(lambda: start(services["simulator"]["healthcheck"]["test"][1:]).wait() == 0)
        assert [start(services["setup"]["command"]).wait() for _ in "12"] == [0, 0]
        assert start(health).wait() != 0
        service = start([*default, "--port", "8000"])
        wait_for(estimating)
        assert start(health).wait() == 0
    assert service.returncode == 0
