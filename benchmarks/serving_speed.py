"""Predictions over HTTP, against MLServer. The servers take turns on the same cores, beside wrk.

python benchmarks/serving_speed.py PEER    # PEER: an environment with mlserver 1.7 and mlserver-sklearn

wrk must be on the PATH.
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np

from softassay_models import modelfile
from softassay_models.analysis.evaluation import with_samples
from softassay_models.training import Options, train

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import ANALYTES, INPUTS, Running, free_port, pensim_batches, push_plant, wait_for

ROUNDS, SECONDS, CONNECTIONS = 3, 4, 16
STEP_H = 10 / 3600
FIT_PEER = """
import joblib, numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
data = np.load("rows.npz")
joblib.dump(make_pipeline(StandardScaler(), KernelRidge(0.01, kernel="rbf")).fit(data["X"], data["y"]), "model.joblib")
"""


def start_peer(folder, environment, X, y):
    np.savez(folder / "rows.npz", X=X, y=y)
    subprocess.run([environment / "bin/python", "-c", FIT_PEER], cwd=folder, check=True)
    settings = {"parallel_workers": 0, "debug": False, "host": "127.0.0.1", "metrics_endpoint": None}
    settings |= {name: free_port() for name in ("http_port", "grpc_port", "metrics_port")}
    (folder / "settings.json").write_text(json.dumps(settings))
    model = {"name": "m", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": {"uri": "model.joblib"}}
    (folder / "model-settings.json").write_text(json.dumps(model))
    process = subprocess.Popen(
        [environment / "bin/mlserver", "start", "."], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    url = f"http://127.0.0.1:{settings['http_port']}/v2/models/m"

    def ready():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/ready", trust_env=False).is_success

    wait_for(ready, 90)
    return process, f"{url}/infer"


def load(folder, url, bodies, headers):
    """Requests a second, and the 99th percentile in ms."""
    headers = headers | {"Content-Type": "application/json"}
    httpx.post(url, content=json.dumps(bodies[0]), headers=headers, trust_env=False).raise_for_status()
    quoted = ", ".join(f"[==[{json.dumps(body)}]==]" for body in bodies)
    (script := folder / "wrk.lua").write_text(
        f"local bodies = {{ {quoted} }}\nlocal made, sent = {{}}, 0\n"
        "init = function() for n, body in ipairs(bodies) do made[n] = wrk.format('POST', nil, nil, body) end end\n"
        "request = function() sent = sent + 1 return made[sent % #made + 1] end\n"
        "done = function(all, took) print('RESULT', all.requests / all.duration * 1e6, took:percentile(99) / 1e3) end"
    )
    command = [
        "wrk",
        "-t1",
        f"-c{CONNECTIONS}",
        f"-d{SECONDS}",
        "--timeout",
        "10",
        "-s",
        script,
        url,
    ]
    command += [word for name, value in headers.items() for word in ("-H", f"{name}: {value}")]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in said and "Socket errors" not in said, said
    return tuple(map(float, re.search(r"RESULT\s+(\S+)\s+(\S+)", said).groups()))


def state_runs(service, model, batch, token):
    """For ages of 1 h and 400 h: one new row with the state of all the frames before it, at a 10 s step."""
    ages, sent, state, runs = np.arange(144_001) * STEP_H, 0, "", {}
    table = np.column_stack([ages, *(np.interp(ages, batch.time_h, column) for column in batch.values.T)])
    for end in (360, *range(24_000, len(table), 24_000)):
        *rows, new = (dict(zip(model.columns, row, strict=True)) for row in table[sent : end + 1].tolist())
        state, sent = service.post("/models/auto/predict", {"rows": rows, "state": state})["state"], end
        if (age := round(ages[end])) in (1, 400):
            url = f"{service.url}/api/v1/models/auto/predict"
            runs[f"auto, state at {age} h"] = url, [{"rows": [new], "state": state}], token
    return runs


def main(environment, folder):
    batches = [with_samples(batch, np.arange(len(batch.assays)) < 160) for batch in pensim_batches(10, every_h=2.4)]
    batches = [replace(batch, assays=batch.assays[:, :1]) for batch in batches]
    X = np.vstack([batch.values[batch.frame_at(batch.assay_time_h)] for batch in batches])
    y = np.concatenate([batch.assays[:, 0] for batch in batches])
    assert X.shape == (1600, 13)
    model = train(batches, INPUTS, ANALYTES[:1], "kta-lssvr", Options(age=False))
    unseen = pensim_batches(1, seed=5, step_h=0.4)[0]
    table = np.column_stack([unseen.time_h, unseen.values])
    service, (peer, peer_url) = Running(push_plant(folder / "home")), start_peer(folder, environment, X, y)
    try:
        service.deploy(model, "R1", name="m")
        token = {"Authorization": f"Bearer {service.post('/tokens', {'name': 'load', 'role': 'viewer'})['token']}"}
        auto = train(pensim_batches(10), INPUTS, ANALYTES, "auto")
        service.post("/models", data={"name": "auto"}, files={"file": modelfile.dumps(auto)})
        with_state = state_runs(service, auto, unseen, token)
        for parts in ([table[row : row + 1] for row in range(0, 1000, 5)], [table[:1000]]):

            def tensors(first):
                return [
                    {
                        "inputs": [
                            {
                                "name": "rows",
                                "datatype": "FP64",
                                "shape": part[:, first:].shape,
                                "data": part[:, first:].ravel().tolist(),
                            }
                        ]
                    }
                    for part in parts
                ]

            rows = [{"rows": [dict(zip(model.columns, row, strict=True)) for row in part.tolist()]} for part in parts]
            runs = {
                "MLServer": (peer_url, tensors(1), {}),
                "/predict": (f"{service.url}/api/v1/models/m/predict", rows, token),
                "/v2 infer": (f"{service.url}/v2/models/m/infer", tensors(0), token),
            }
            one_row = len(parts[0]) == 1
            runs |= with_state if one_row else {}
            rounds = [{name: load(folder, *run) for name, run in runs.items()} for _ in range(ROUNDS)]
            found = {
                name: [statistics.median(each[name][index] for each in rounds) for index in (0, 1)] for name in runs
            }
            for name, (rate, p99) in found.items():
                ratios = "{:.2f} times the throughput, {:.2f} of the p99".format(
                    *np.divide(found[name], found["MLServer"])
                )
                bar = (
                    "; bar: 2 times"
                    if name in with_state
                    else ""
                    if one_row or name == "MLServer"
                    else "; bar: 4 times"
                )
                print(
                    f"{len(parts[0]):4} rows, {name:20}: {ratios} ({rate:.0f} requests/s, {p99:.1f} ms){bar}",
                    flush=True,
                )
            if one_row:
                early, late = (found[name][0] for name in with_state)
                print(f"A request with a state costs {early / late:.2f} times as much at 400 h as at 1 h; bar: 1.5")
    finally:
        service.kill()
        peer.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
