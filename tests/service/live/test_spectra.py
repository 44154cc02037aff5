"""Pushed spectra: through the engine, the store and a real service."""

import signal
from dataclasses import replace
from datetime import timedelta
from unittest.mock import patch

import numpy as np
import pytest

from enginerig import START, EngineRig
from probed import (
    AXIS,
    STATED_AXIS,
    assert_same_estimates,
    fused_model,
    model_from_standards,
    probed_batch,
    without_tags,
)
from softassay.common.errors import UserError
from softassay.common.times import FOREVER, HOUR
from softassay.config.loading import load_plant
from softassay.live import engine
from softassay.live.pushed_rows import PushedSpectrum
from softassay.live.writer import Writer
from softassay.sources import push
from softassay.store.spectra import read_spectra
from softassay_models.data.spectra import Spectra
from softassay_models.spectral.calibration import Calibration
from support import T0, Running, migrated_home, refusal

BATCH = probed_batch(9)
FEED, RAMAN = 'tags.feed.unit = "L/h"', f'tags.raman = {{ kind = "spectrum", {STATED_AXIS} }}'
VESSELS = {
    "R1": [FEED, RAMAN],
    "R2": [FEED, RAMAN],
    "alone": ['tags.nir.kind = "spectrum"'],
    "plain": [FEED],
    "two": [FEED, RAMAN, 'tags.short = { kind = "spectrum", axis = { first = 1200, last = 400, channels = 9 } }'],
}


def plant_in(folder, vessels=VESSELS):
    head = 'step = "1h"\nanalytes.titer.unit = "g/L"\n[sources.push]\nkind = "push"\ntrust_clock = true\ntimeout = "3h"'
    sections = ["\n".join([f'[vessels.{name}]\nsource = "push"', *lines]) for name, lines in vessels.items()]
    (migrated_home(folder) / "plant.toml").write_text("\n".join([head, *sections]))
    return folder


@pytest.fixture
def rig(tmp_path):
    made = EngineRig(plant_in(tmp_path / "home"))
    yield made
    made.close()


def rows(hours, batch=BATCH):
    spectra = dict(zip(batch.spectra.time_h, batch.spectra.intensities, strict=True))
    return [
        push.Row(
            START + hour * HOUR,
            {"feed": float(batch.values[hour, 0])}
            | ({"raman": PushedSpectrum.of(AXIS, spectra[hour])} if hour in spectra else {}),
            signals=push.batch_signals(batch.name, float(hour), None),
        )
        for hour in hours
    ]


def assert_predicted(rig, batch, hours, sensor=1):
    stored = {row.age_h: (row.value, row.lower, row.upper) for row in rig.table("estimates") if row.sensor_id == sensor}
    assert_same_estimates([stored[hour] for hour in hours], fused_model().predict(batch)[list(hours)])


def stored_spectra(rig):
    with rig.home.database.reading() as db:
        (vessel,) = (row.id for row in rig.table("vessels") if row.name == "R1")
        return list(read_spectra(db, vessel, "raman", 0, FOREVER))


def test_spectra_are_stored_once_and_estimates_go_on_from_a_checkpoint(backend, rig, monkeypatch):
    monkeypatch.setattr(engine, "CHECKPOINT_FRAMES", 7)
    rig.deploy(fused_model(), "R1")
    rig.push(rows(range(10)))
    rig.push(rows(range(10, 14)))
    rig.restart()
    assert rig.push(rows(range(5, 40))) == 8
    assert_predicted(rig, BATCH, range(39))
    np.testing.assert_array_equal([each.intensities for each in stored_spectra(rig)], BATCH.spectra.intensities)
    assert len(rig.table("axes")) == 1


def test_vessels_share_a_call_each_spectrum_is_read_once_and_a_new_sensor_catches_up(rig):
    other = probed_batch(10)
    rig.deploy(fused_model(), "R1", "R2")
    with patch.object(Calibration, "read", autospec=True, side_effect=Calibration.read) as read:
        for hour in range(12):
            rig.journal(rows([hour], other), "R2")
            rig.push(rows([hour]))
    assert sum(len(call.args[1].time_h) for call in read.call_args_list) == 2 * 6
    rig.deploy(fused_model(), "R1", name="shadow")
    rig.push(rows(range(12, 20)))
    assert_predicted(rig, other, range(11), sensor=2)
    assert_predicted(rig, BATCH, range(11, 19), sensor=3)


def test_a_backlog_brings_its_spectra_to_the_gap_and_to_the_frames_after_it(rig):
    rig.deploy(fused_model(), "R1")
    rig.push(rows(range(9)))
    rig.push(rows(range(21, 24)))
    rig.push(rows(range(9, 21)))
    rig.push(rows(range(24, 30)))
    assert_predicted(rig, BATCH, [*range(21), *range(23, 29)])
    assert ((rig.frames().values[:, 1] - START) / HOUR).tolist() == [hour - hour % 2 for hour in range(29)]


def test_the_tags_go_on_with_a_wider_interval_when_the_probe_fails(rig):
    failed = replace(BATCH, spectra=Spectra(AXIS, BATCH.spectra.time_h[:8], BATCH.spectra.intensities[:8]))
    rig.deploy(fused_model(), "R1")
    rig.push([*rows(range(40), failed), push.Row(START + 16 * HOUR, {"raman": None})])
    assert_predicted(rig, failed, range(39))
    last, working = rig.table("estimates")[-1], fused_model().predict(BATCH)[38]
    assert last.upper - last.lower > 1.5 * (working.upper - working.lower)
    assert "spectrum" in rig.shown()[1]


def test_a_late_spectrum_keeps_its_time_and_one_from_before_inoculation_is_not_used(rig):
    first, late = BATCH.spectra.intensities[[10, 2]]
    tags_only = replace(BATCH, spectra=Spectra(AXIS, np.empty(0), np.empty((0, 71), "f4")))
    rig.deploy(fused_model(), "R1")
    rig.push([push.Row(START - HOUR, {"raman": PushedSpectrum.of(AXIS, first)}), *rows(range(7), tags_only)])
    rig.push([push.Row(START + 4 * HOUR, {"raman": PushedSpectrum.of(AXIS[::-1], late[::-1])})])
    rig.push(rows(range(7, 10), tags_only))
    assert_predicted(rig, replace(BATCH, spectra=Spectra(AXIS, np.array([4.0]), late[None], np.array([6.0]))), range(9))


def test_spectra_count_towards_the_buffer_and_a_dropped_one_that_is_still_held_is_kept(rig):
    rig.push(rows(range(2)))
    vessel, writer = rig.runtime.vessels.states["R1"], Writer(rig.home.database, capacity=10)
    vessel.journal.clear()
    large = PushedSpectrum.of(np.arange(15_000.0), np.ones(15_000)).at(START + 2 * HOUR)
    vessel.framer.pending.append((large.time, 1, large, 0, large.time))
    writer.fault.report("it cannot be reached")
    for hour in (1, 2, 3):
        writer.put(engine.advance([(vessel, START + hour * HOUR + 1)]))
    rig.runner.run(writer.flush())
    assert writer.dropped_frames == 1 and rig.hours() == [0, 1, 3]
    assert [len(each.axis) for each in stored_spectra(rig)] == [71, 15_000]


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ("axis = [1, 2, 3, 4, 5, 6, 7, 8]", "only a probe has an axis"),
        ('kind = "spectrum", axis = [1, 2, 3, 4, 4, 6, 7, 8]', "must all rise or all fall"),
        ('kind = "spectrum", axis = { first = 1, last = 2, channels = 1000000000 }', "8 to 20,000 channels"),
        ('kind = "spectrum", axis.node = "ns=2;i=1"', "takes no node"),
        ('kind = "spectrum", unit = "g/L"', "a probe takes no unit"),
    ],
)
def test_a_wrong_probe_in_plant_toml_is_refused(tmp_path, settings, problem):
    with pytest.raises(UserError, match=problem):
        load_plant(plant_in(tmp_path, {"R1": [f"tags.raman = {{ {settings} }}"]}) / "plant.toml")


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    """The service, as the last of a list, so that a test can restart it."""
    started = [Running(plant_in(tmp_path_factory.mktemp("probes") / "home"))]
    started[0].deploy(fused_model(), "R1", "fused")
    started[0].deploy(model_from_standards(), "alone", "standards")
    yield started
    for each in started:
        each.kill()


def test_live_equals_predict_across_a_kill_and_an_assay(services):
    def send(hours):
        for hour in hours:
            row = {"time": (T0 + timedelta(hours=hour)).isoformat(), "time_h": hour}
            spectrum = None if hour % 2 else BATCH.spectra.intensities[hour // 2].tolist()
            fused = {"batch": "A", "feed": BATCH.values[hour, 0]} | ({"raman": spectrum} if spectrum else {})
            services[-1].post("/vessels/R1/readings", {"rows": [row | fused]})
            if spectrum:
                alone = {"batch": "B", "nir": {"axis": AXIS.tolist(), "intensities": spectrum}}
                services[-1].post("/vessels/alone/readings", {"rows": [row | alone]})

    send(range(7))
    services[-1].stop(signal.SIGKILL)
    services.append(service := Running(services[0].home))
    send(range(6, 10))
    service.post("/assays", {"batch": "A", "time_h": 8, "analyte": "titer", "value": BATCH.assays[2, 0]})
    send(range(10, 15))

    assayed = replace(BATCH, assay_time_h=np.array([8.0]), assays=BATCH.assays[2:3])
    corrected = fused_model().predict(assayed, ledger=assayed.ledger(0.5))
    for name, expected in (("A", corrected), ("B", model_from_standards().predict(without_tags(BATCH)))):
        stored = service.get(f"/batches/{name}/estimates")["items"]
        assert_same_estimates([[each[key] for key in ("value", "lower", "upper")] for each in stored], expected[:14])
    (probe,) = (each for each in service.get("/sources/push/tags")["items"] if each["tag"] == "nir")
    assert (probe["value"], probe["status"]) == (None, "good")


@pytest.mark.parametrize(
    ("vessel", "row", "problem"),
    [
        ("R2", {"raman": [1.0] * 70}, "has 70 channels, but its axis in plant.toml has 71"),
        ("R2", {"raman": 3.0}, "is a probe"),
        ("R2", {"feed": [1.0] * 71}, "has no such probe"),
        ("R2", {"raman": {"axis": [1] * 8, "intensities": [1] * 8}}, "must all rise or all fall"),
        ("R2", {"raman": [1.0] * 20_001}, "at most 20000"),
        ("alone", {"nir": [1.0] * 71}, "has no axis in plant.toml"),
    ],
)
def test_a_wrong_spectrum_refuses_the_push(services, vessel, row, problem):
    answer = services[-1].http.post(f"/vessels/{vessel}/readings", json={"rows": [row]})
    assert problem in refusal(answer, 422)


def test_deployment_binds_a_probe_that_fits(services):
    service = services[-1]

    def refused(vessel, **bindings):
        return refusal(
            service.http.post("/sensors", json={"model": "fused", "vessel": vessel, "bindings": bindings}), 422
        )

    assert "plain has no probe" in refused("plain")
    assert "not among the probes of two (raman, short)" in refused("two")
    assert "runs from 400 to 1200, but the model needs" in refused("two", spectra="short")
    assert "not among the tags of R2" in refused("R2", feed="raman")
    assert service.post("/sensors/preview", {"model": "fused", "vessel": "R2"})["bindings"]["spectra"] == "raman"
    assert "spectra" not in service.post("/sensors/preview", {"model": "fused", "vessel": "two"})["bindings"]
    sensor = service.post("/sensors", {"model": "fused", "vessel": "two", "bindings": {"spectra": "raman"}})
    assert sensor["inputs"]["spectra"]["name"] == "raman" and sensor["fault"] is None


def test_prediction_requests_carry_spectra(services):
    service, expected = services[-1], fused_model().predict(BATCH).value[:6, 0]
    spectra = [None if hour % 2 else BATCH.spectra.intensities[hour // 2].tolist() for hour in range(6)]
    table = [{"time_h": hour, "feed": BATCH.values[hour, 0], "spectra": spectra[hour]} for hour in range(6)]
    answer = service.post("/models/fused/predict", {"rows": table, "axis": AXIS.tolist()})
    np.testing.assert_allclose([each["value"] for each in answer["estimates"]], expected, atol=1e-9, rtol=0)
    assert "need their axis" in refusal(service.http.post("/models/fused/predict", json={"rows": table}), 422)
    other_axis = service.http.post("/models/fused/predict", json={"rows": table, "axis": (AXIS + 500).tolist()})
    assert "the model needs" in refusal(other_axis, 422)

    tensors = {name: [row[name] for row in table] for name in ("time_h", "feed")}
    tensors |= {"spectra": [each or [None] * 71 for each in spectra], "axis": AXIS.tolist()}
    inputs = [
        {"name": name, "datatype": "FP64", "shape": np.shape(data), "data": data} for name, data in tensors.items()
    ]
    answer = service.post(f"{service.url}/v2/models/fused/infer", {"inputs": inputs})
    np.testing.assert_allclose(answer["outputs"][0]["data"], expected, atol=1e-9, rtol=0)
