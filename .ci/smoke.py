"""Uses an installed softassay from end to end. Run it with that installation's Python, in an empty folder."""

import importlib
import json
import pkgutil
import re
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import xlsxwriter

import softassay
import softassay_models

COMMAND = Path(sys.executable).with_name("softassay")
TIME_LIMIT_S = 600
LOG = Path("demo.log")


def import_every_module():
    for package in (softassay, softassay_models):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith(".__main__"):
                importlib.import_module(module.name)


def read_a_workbook():
    with xlsxwriter.Workbook("lab.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for number, row in enumerate([("batch", "time_h", "glucose [g/L]"), ("B1", 0, 12.5), ("B1", 12, 7.25)]):
            sheet.write_row(number, 0, row)
        sheet.write("D1", "viability [%]")
        sheet.write("D2", 0.965, workbook.add_format({"num_format": "0.0%"}))
    table = subprocess.run([COMMAND, "convert", "lab.xlsx"], check=True, stdout=subprocess.PIPE, text=True).stdout
    assert "glucose,7.25,g/L" in table and "viability,96.5,%" in table, table


def wait_for(probe, demo):
    deadline = time.monotonic() + TIME_LIMIT_S
    while not (found := probe()):
        assert demo.poll() is None, "the demo has ended"
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.5)
    return found


def use_the_demo(demo):
    """The demo trains a model by each method, and reads its simulated plant over OPC UA."""
    token = wait_for(lambda: re.search(r"API token\W+(\S+)\s", LOG.read_text()), demo)[1]
    address = re.search(r"http://127.0.0.1:\d+", LOG.read_text())[0]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path, body=None):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        request = urllib.request.Request(address + path, body and json.dumps(body).encode(), headers)
        with opener.open(request, timeout=TIME_LIMIT_S) as response:
            return json.load(response) if response.headers.get_content_subtype() == "json" else response.read()

    def batch():
        return ask("/api/v1/vessels")["items"][0]["batch"]

    for path in ("/", "/static/pages/plant.js", "/docs", "/openapi.json", "/metrics", "/readyz"):
        assert ask(path), path
    first = wait_for(batch, demo)
    wait_for(lambda: batch()["time_h"] > first["time_h"], demo)
    frames = ask(f"/api/v1/batches/{first['name']}/frames?limit=20")["items"]
    readings = [{"time_h": frame["time_h"], **frame["values"]} for frame in frames]
    for model in ask("/api/v1/models")["items"]:
        inputs = [tensor["name"] for tensor in ask(f"/v2/models/{model['name']}")["inputs"]]
        rows = [{name: row[name] for name in inputs} for row in readings]
        estimate = ask(f"/api/v1/models/{model['name']}/predict", {"rows": rows})["estimates"][-1]
        assert estimate["lower"] <= estimate["value"] <= estimate["upper"], estimate


def run_the_demo():
    with LOG.open("w") as log:
        demo = subprocess.Popen([COMMAND, "demo", "--home", "demo", "--port", "0"], stderr=log)
    try:
        use_the_demo(demo)
        demo.terminate()
        assert demo.wait(TIME_LIMIT_S) == 0
        assert "Traceback" not in LOG.read_text()
    except BaseException:
        demo.kill()
        print(LOG.read_text(), file=sys.stderr)
        raise


if __name__ == "__main__":
    import_every_module()
    read_a_workbook()
    run_the_demo()
