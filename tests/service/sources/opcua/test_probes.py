"""Spectra from array nodes of a real server."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from asyncua import ua

from plantrig import trust
from probed import AXIS, STATED_AXIS, assert_same_estimates, fused_model, probed_batch
from server_trees import NAMESPACE, Point, TreeServer
from softassay.common import times
from softassay.store.frames import Frames, last_layout, read_frames
from softassay.store.spectra import by_axis, read_spectra
from softassay.store.vessels import find_vessel
from softassay_models.data.batch import Batch
from softassay_models.data.spectra import Spectra
from support import cli, connected, migrated_home, wait_for

NODE = f"nsu={NAMESPACE};s=F1."
SENT = probed_batch(9).spectra.intensities


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    started = TreeServer(tmp_path_factory.mktemp("server"))
    arrays = {name: Point(SENT[0].tolist()) for name in ("raman", "even", "bare")}
    started.add({"F1": {"feed": Point(0.5), "shifts": Point(AXIS[::-1].tolist()), **arrays}})
    for name, steps in (("raman", AXIS.tolist()), ("even", [])):
        axis = ua.AxisInformation(EURange=ua.Range(100, 800), AxisSteps=steps)
        started.run(started.nodes[f"F1.{name}"].add_property(ua.NodeId(0, 2), "0:XAxisDefinition", axis))
    started.run(started.server.historize_node_data_change(started.nodes["F1.raman"]))
    yield started
    started.stop()


def home_with(server, folder, tags):
    home = migrated_home(folder / "home")
    (home / "plant.toml").write_text(
        f'step = "200ms"\nanalytes.titer.unit = "g/L"\n[sources.dcs]\nkind = "opcua"\nurl = "{server.url}"\n'
        f'grace = "100ms"\nsampling = "100ms"\n[vessels.F1]\nsource = "dcs"\n[vessels.F1.tags]\n{tags}'
    )
    trust(home, cli("opcua", "check", "--home", home).err)
    return home


def test_check_shows_each_kind_of_axis_and_what_does_not_fit(server, tmp_path):
    probes = {
        "steps": ("raman", "", "71 channels, 400 to 1800"),
        "even": ("even", "", "71 channels, 100 to 800"),
        "stated": ("bare", f", {STATED_AXIS}", "71 channels, 400 to 1800"),
        "falling": ("bare", f', axis.node = "{NODE}shifts"', "71 channels, 400 to 1800"),
        "none": ("bare", "", "the server gives no axis"),
        "short": ("bare", ", axis = [1, 2, 3, 4, 5, 6, 7, 8]", "has 71 channels, but its axis in plant.toml has 8"),
        "scalar": ("feed", "", "not an array of numbers"),
    }
    tags = (
        f'{name} = {{ kind = "spectrum", node = "{NODE}{node}"{axis} }}' for name, (node, axis, _) in probes.items()
    )
    home = home_with(server, tmp_path, "\n".join(tags))
    ran = cli("opcua", "check", "--home", home)
    lines = {line.split()[1]: line for line in ran.out.splitlines() if line.startswith("F1")}
    for name, (_, _, shown) in probes.items():
        assert shown in lines[name]
    assert "3 of 7 are wrong" in ran.err
    assert f'{NODE}raman", kind = "spectrum" }}' in cli("opcua", "browse", "dcs", "--home", home).out


def test_live_equals_predict_across_a_restart_and_a_failing_probe(server, tmp_path, serve):
    tags = f'feed = {{ node = "{NODE}feed", unit = "L/h" }}\nraman = {{ node = "{NODE}raman", kind = "spectrum" }}'
    home = home_with(server, tmp_path, tags)
    service = serve(home, "serve")
    service.deploy(fused_model(), "F1")

    def probe():
        return next(each for each in service.get("/sources/dcs/tags")["items"] if each["tag"] == "raman")

    def write(values, status=ua.StatusCodes.Good, exposure_s=0):
        stamp = datetime.now(UTC) - timedelta(seconds=exposure_s)
        value = ua.DataValue(ua.Variant(values.tolist()), ua.StatusCode(status), SourceTimestamp=stamp)
        server.run(server.server.write_attribute_value(server.nodes["F1.raman"].nodeid, value))
        return stamp

    def measure(index, **options):
        before, stamp = probe()["time"], write(SENT[index], **options)
        wait_for(lambda: probe()["time"] != before and probe()["status"] == "good")
        assert abs(datetime.fromisoformat(probe()["time"]) - stamp) < timedelta(seconds=1)

    wait_for(lambda: probe()["status"] == "good")
    service.post("/batches", {"vessel": "F1", "name": "B1"})
    measure(1)
    measure(2)
    service.stop()
    write(SENT[6])
    wait_for(lambda: server.run(server.nodes["F1.raman"].read_raw_history())[0].Value.Value == SENT[6].tolist())
    write(SENT[7])
    service = serve(home, "serve")
    wait_for(lambda: probe()["status"] == "good")
    measure(3, exposure_s=2.5)
    write(SENT[4][:60])
    wait_for(lambda: "has 60 channels, but its axis on the server has 71" in (probe()["problem"] or ""))
    write(SENT[4], ua.StatusCodes.BadSensorFailure)
    wait_for(lambda: "BadSensorFailure" in (probe()["problem"] or ""))
    assert service.get("/vessels/F1")["estimates"][0]["value"] is not None
    measure(5)
    start = times.from_aware(datetime.fromisoformat(service.get("/vessels/F1")["batch"]["start"]))
    stored = service.get("/batches/B1/estimates", limit=1000)["items"]
    first, last = (times.from_aware(datetime.fromisoformat(stored[index]["time"])) for index in (0, -1))
    service.stop()

    with connected(home) as db:
        vessel = find_vessel(db, "F1").id
        frames = Frames.joined(list(read_frames(db, vessel, last_layout(db, vessel, last), start, last)))
        found = list(read_spectra(db, vessel, "raman", 0, times.FOREVER))
    np.testing.assert_array_equal([each.intensities for each in found], SENT[[0, 1, 2, 6, 7, 3, 5]])
    (spectra,) = by_axis(found[1:], start)
    ages = (frames.time - start) / times.HOUR
    known_h = np.array([ages[frames.values[:, 1] == each.time].min(initial=np.inf) for each in found[1:]])
    spectra = Spectra(spectra.axis, spectra.time_h, spectra.intensities, known_h)
    batch = Batch("B1", ages, frames.values[:, :1], np.empty(0), np.empty((0, 1)), spectra=spectra)
    numbers = [[each[key] for key in ("value", "lower", "upper")] for each in stored]
    assert_same_estimates(numbers, fused_model().predict(batch)[frames.time >= first])
