import json
import re
import subprocess
import sys

import pytest

from support import TOKEN, Running, push_plant, pushed_rows, refusal


@pytest.fixture(scope="module")
def service(tmp_path_factory, backend, model, past):
    running = Running(push_plant(tmp_path_factory.mktemp("hostile") / "home"))
    running.deploy(model, "R1")
    running.post("/vessels/R1/readings", {"rows": pushed_rows(past[0], slice(50))})
    yield running
    running.kill()


@pytest.mark.usual_backend("postgresql")
def test_past_a_limit_a_request_is_refused(service, model):
    def sent(path, content):
        return service.http.post(path, content=content, headers={"Content-Type": "application/json"})

    assert "larger than 1 MiB" in refusal(sent("/session", b" " * (2**20 + 1)), 413)
    assert "larger than 64 MiB" in refusal(sent("/models/sensor/predict", (b" " * 2**20 for _ in range(65))), 413)
    row = json.dumps(dict.fromkeys(model.columns, 1)).encode()
    for path in ("/models/sensor/predict", "/vessels/R1/readings"):
        assert "200000" in refusal(sent(path, b'{"rows": [%b]}' % b",".join([row] * 200_001)), 422)
        assert "number" in refusal(sent(path, b'{"rows": [{"ph": [[1]]}]}'), 422)
        assert re.search("nested|got `array`", refusal(sent(path, b"[" * 100_000), 422))
    deep = service.http.post("/assays/uploads", files={"file": b"a"}, data={"mapping": "a = " + "[" * 100_000})
    assert "nested too deeply" in refusal(deep, 422)


@pytest.mark.timeout(1500)
@pytest.mark.usual_backend("postgresql")
def test_generated_requests_give_no_server_error(service, tmp_path, request):
    known = {"batch": "live", "vessel": "R1", "name": "sensor", "source": "push", "analyte": "biomass"}
    (tmp_path / "schemathesis.toml").write_text(
        "[parameters]\n" + "".join(f'{key} = "{value}"\n' for key, value in known.items())
    )
    full = request.config.option.full
    command = [
        *(sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"),
        *(
            f"{service.url}/openapi.json",
            "--header",
            f"Authorization: Bearer {TOKEN}",
            "--checks",
            "not_a_server_error",
        ),
        *("--exclude-path", "/api/v1/stream", "--seed", "1", "--max-examples", "100" if full else "2"),
        *("--phases", "coverage,fuzzing" if full else "fuzzing"),
    ]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout[-4000:] + service.log.read_text()[-3000:]
    assert "Traceback" not in service.log.read_text()
