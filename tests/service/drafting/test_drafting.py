"""softassay init --from, against one real server that holds trees of several styles."""

import io
import re
import shlex
from unittest.mock import patch

import numpy as np
import pytest

from server_trees import Point, TreeServer
from softassay.config.loading import load_plant
from softassay_models import modelfile
from softassay_models.data.card import Variable
from softassay_models.data.spectra import Standards
from softassay_models.training import Options, train
from support import cli, wait_for

WHOLE = {"TEMP", "pO2", "BASET", "AIRSP", "Concentration", "ECO2"}


def loop(value, unit):
    return {"PV": Point(value, unit), "SP": Point(value + 1, unit), "OUT": Point(40.0, "%")}


def fermenter(batch):
    return {
        "Batch": {"Id": Point(batch), "Age": Point(360.0, "min"), "Phase": Point("Growth")},
        "Temperature": loop(303.15, "K"),
        "JacketTemperature": loop(28.0, "°C"),
        "DissolvedOxygen": loop(52.0, "%"),
        "AirSparger": loop(60.0, "L/h"),
        "BaseTotal": Point(0.012, "L"),
        "OffgasCO2": Point(1.1, "%"),
        "Recipe": {"Strain": Point("K12")},
    }


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = TreeServer(tmp_path_factory.mktemp("server"))
    cleaning = {"Temperature": Point(80.0, "°C"), "pH": Point(12.0, "pH")}
    server.add({"Plant": {"F1": fermenter("B7"), "F2": fermenter(""), "CIP": cleaning}})
    yield server
    server.stop()


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    """Three batches as a bench controller and a lab save them. The oxygen falls as the biomass grows."""
    folder = tmp_path_factory.mktemp("past")
    for number, growth in enumerate((0.9, 1.0, 1.1), 1):
        (batch := folder / f"B{number}").mkdir()
        rows = ["Age;TEMP;pO2;BASET;AIRSP;Concentration;ECO2", "h;°C;%sat;ml;lpm;Vol.%;%"]
        for hour in range(13):
            values = (
                hour,
                30 + hour % 3 / 10,
                100 - 8 * growth * hour,
                2 * hour,
                1 + hour % 2 / 10,
                1 + hour % 4 / 9,
                0,
            )
            rows.append(";".join(f"{value:.3f}".replace(".", ",") for value in values))
        (batch / "online.csv").write_text("\n".join(rows), "latin-1")
        (batch / "offline.csv").write_text("time_h,cX\n" + "".join(f"{h},{2 * growth * h}\n" for h in range(0, 13, 2)))
    return folder


@pytest.fixture(scope="module")
def draft(server, tmp_path_factory):
    """Drafts anew into one home, which saves making a certificate each time."""
    home = tmp_path_factory.mktemp("home")

    def run(*arguments, thumbprint=server.thumbprint):
        (home / "plant.toml").unlink(missing_ok=True)
        trust = ["--thumbprint", thumbprint] if thumbprint else []
        return cli("init", "--from", server.url, *arguments, *trust, "--home", home)

    run.file = home / "plant.toml"
    return run


def vessels_of(draft, *arguments):
    ran = draft(*arguments)
    assert ran.code == 0, ran.err
    return load_plant(draft.file).vessels


def accept(file, name):
    """Take the # from the first alternative of a doubtful line."""
    file.write_text(re.sub(rf"(DOUBTFUL {name}:.*\n)# ", r"\1", file.read_text()))


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_printed_commands_lead_from_raw_folders_to_a_live_sensor(server, past, tmp_path, serve):
    home = tmp_path / "home"
    ran = cli(
        "init", "--from", past, server.url, "--units", "cX=g/L", "--thumbprint", server.thumbprint, "--home", home
    )
    assert "F1, F2: 5 tags. Doubtful, and not used: inoculated, harvested, Concentration" in ran.err
    *commands, last = [shlex.split(line)[1:] for line in ran.err.splitlines() if line.startswith("  softassay ")]
    assert len(commands) == 3
    assert last == ["serve", "--home", str(home)]
    for command in commands:
        done = cli(*command)
        assert done.code == 0, done.err
    plant_file = home / "plant.toml"
    plant_file.write_text(plant_file.read_text().replace('"10s"', '"500ms"'))
    service = serve(home)

    def estimate():
        return next((each for each in service.get("/vessels/F1")["estimates"] if each["value"] is not None), None)

    found = wait_for(estimate)
    assert service.get("/vessels/F1")["batch"]["name"] == "B7"
    assert found["unit"] == "g/L"
    assert found["value"] == pytest.approx(12, abs=4)

    from_model = cli("init", "--from", home / "cX.model", "--home", tmp_path / "pushed")
    tags = load_plant(tmp_path / "pushed" / "plant.toml").vessels["R1"].tags
    assert "model deploy cX --vessel R1" in from_model.err
    assert {name: (tag.unit, tag.kind) for name, tag in tags.items()} == {
        "TEMP": ("°C", "level"),
        "pO2": ("%sat", "level"),
        "BASET": ("ml", "total"),
        "AIRSP": ("lpm", "rate"),
    }


def test_folders_give_a_template_and_a_doubtful_match_waits_for_a_person(server, past, draft, tmp_path):
    (conditions := tmp_path / "conditions.csv").write_text("batch,strain,initial_cX\nB1,K12,1\nB2,W3,2\nB3,K12,1\n")
    vessels = vessels_of(draft, past, conditions)
    assert list(vessels) == ["F1", "F2"]
    assert "s=Plant.{vessel}.Temperature.PV" in draft.file.read_text()
    assert {name: (tag.node, tag.unit, tag.kind) for name, tag in vessels["F2"].tags.items()} == {
        "TEMP": (server.address("Plant.F2.Temperature.PV"), "K", "level"),
        "pO2": (server.address("Plant.F2.DissolvedOxygen.PV"), "%", "level"),
        "BASET": (server.address("Plant.F2.BaseTotal"), "L", "total"),
        "AIRSP": (server.address("Plant.F2.AirSparger.PV"), "L/h", "rate"),
        "ECO2": (server.address("Plant.F2.OffgasCO2"), "%", "level"),
    }
    assert (vessels["F2"].batch.id, vessels["F2"].batch.age.unit) == (server.address("Plant.F2.Batch.Id"), "min")
    assert {name: each.node for name, each in vessels["F2"].conditions.items()} == {
        "strain": server.address("Plant.F2.Recipe.Strain")
    }
    assert not re.search(r"\.(SP|OUT)\b", draft.file.read_text())
    accept(draft.file, "tags.Concentration")
    assert load_plant(draft.file).vessels["F2"].tags["Concentration"].node == server.address("Plant.F2.OffgasCO2")


def test_flat_instrument_numbers_are_matched_by_their_descriptions(server, past, draft):
    tree = {}
    for number in (1, 2):
        for tag, unit, description in (("TT", "degC", "Broth temperature"), ("AT", "%", "Dissolved oxygen")):
            for part in ("PV", "SP"):
                tree[f"F{number}_{tag}{number}01.{part}"] = Point(1.0, unit, description)
        tree[f"F{number}_FT{number}01.PV"] = Point(1.0, "L/min")
    vessels = vessels_of(draft, past, "--under", server.add_apart("Flat", tree))
    assert {name: tag.node for name, tag in vessels["F2"].tags.items()} == {
        "TEMP": server.address("Flat.F2_TT201.PV"),
        "pO2": server.address("Flat.F2_AT201.PV"),
    }
    accept(draft.file, "tags.AIRSP")
    assert load_plant(draft.file).vessels["F2"].tags["AIRSP"].node == server.address("Flat.F2_FT201.PV")


def test_variables_under_variables_with_numeric_ids(server, past, draft):
    def reactor(unit):
        sensors = {"Temp": Point("loop", below=loop(30.0, unit)), "DO": Point("loop", below=loop(50.0, "%"))}
        return {"Sensors": sensors, "Setpoints": {"BASET": Point(1.0, "mL")}, "AIRSP": Point(1.0, "%")}

    start = server.add_apart("Lab", {"Anna": reactor("degC"), "Bert": reactor("K")}, numeric=True)
    vessels = vessels_of(draft, past, "--under", start)
    for name, unit in (("Anna", "degC"), ("Bert", "K")):
        assert {key: (tag.node, tag.unit) for key, tag in vessels[name].tags.items()} == {
            "TEMP": (server.address(f"Lab.{name}.Sensors.Temp.PV"), unit),
            "pO2": (server.address(f"Lab.{name}.Sensors.DO.PV"), "%"),
        }
    assert "NOT FOUND tags.AIRSP: AIRSP is in %, which does not fit lpm" in draft.file.read_text()


def test_a_vessel_without_a_sure_tag_is_only_a_comment(server, past, draft):
    start = server.add_apart("Bare", {"R1_TT101": Point(1.0, "degC"), "R1_AT102": Point(1.0, "pH")})
    assert vessels_of(draft, past, "--under", start) == {}
    assert server.address("Bare.R1_TT101") in draft.file.read_text()


def test_a_server_alone_gives_its_measured_values_and_any_name_stays_text(server, draft):
    odd = 'x"\r[sources.evil]\x7f\\ {vessel}'
    tags = {"Temp": loop(30.0, "°C"), "pH": Point(7.0, 'p"H\n', "two\nlines"), "time": Point(1.0), odd: Point(1.0)}
    vessels = vessels_of(draft, "--under", server.add_apart("Odd", {"F1": tags, "罐 2#": tags | {"a\nb": Point(1.0)}}))
    assert list(load_plant(draft.file).sources) == ["dcs"]
    assert len(vessels) == 2
    assert {tag.node for tag in vessels["F1"].tags.values()} == {
        server.address(f"Odd.F1.{name}") for name in ("Temp.PV", "pH", "time", odd)
    }


def test_the_certificate_is_trusted_only_by_its_thumbprint_or_a_persons_yes(server, past, draft):
    assert f"offered the thumbprint {server.thumbprint}, not 00" in draft(thumbprint="00").err
    assert f"--thumbprint {server.thumbprint}" in draft(thumbprint=None).err
    with patch("sys.stdin", Terminal("\n")):
        assert "not trusted" in draft(thumbprint=None).err
    assert not draft.file.exists()
    assert not list(draft.file.parent.glob("pki/trusted/*"))
    with patch("sys.stdin", Terminal("y\n9\n1\n")):
        assert draft(past, thumbprint=None).err.count("Which node") == 1
    plant = load_plant(draft.file)
    assert plant.sources["dcs"].security == "Basic256Sha256"
    assert set(plant.vessels["F2"].tags) == WHOLE
    assert plant.vessels["F2"].tags["Concentration"].node == server.address("Plant.F2.OffgasCO2")


def test_a_given_certificate_and_other_settings_of_the_source_are_used(server, draft, tmp_path):
    (settings := tmp_path / "source.toml").write_text('history = "0s"')
    assert "the thumbprint" in draft("--certificate", server.certificate, thumbprint="00").err
    assert vessels_of(draft, "--certificate", server.certificate, "--source-settings", settings)
    assert load_plant(draft.file).sources["dcs"].history == 0


def test_mistakes_are_named_and_nothing_is_written(server, past, draft, tmp_path):
    for arguments, message in (
        (["--user", "soft"], "user goes with one of password_env and password_file"),
        (["--timezone", "Mars"], "timezone"),
        (["--vessel", "F9"], "it shows F1, F2, CIP"),
        (["nowhere"], "nowhere is no file or folder"),
        ([past / "B1" / "offline.csv"], "online files too"),
    ):
        assert message in draft(*arguments).err
        assert not draft.file.exists()
    with patch("softassay.cli.server_survey.MAX_NODES", 5):
        assert "--under" in draft().err
    (tmp_path / "plant.toml").write_text("mine")
    assert "already exists" in cli("init", "--from", past, "--home", tmp_path).err
    assert (tmp_path / "plant.toml").read_text() == "mine"


def test_a_model_that_needs_spectra_gets_the_vessel_s_array_or_a_pushed_probe(server, draft, tmp_path):
    axis, amounts = np.arange(40.0), np.arange(12.0)[:, None]
    spectra = amounts * np.exp(-((axis - 20) ** 2) / 20) + np.random.default_rng(0).normal(axis, 0.01, (12, 40))
    standards = Standards(axis, spectra.astype(np.float32), amounts)
    model = train([], [], [Variable("glucose", "g/L")], "pls", Options(standards=standards))
    (file := tmp_path / "model.softassay").write_bytes(modelfile.dumps(model))
    probe = {"Raman": Point(axis.tolist())}
    under = server.add_apart(
        "Probes", {"F1": fermenter("") | probe, "F2": fermenter("") | probe | {"X": probe["Raman"]}}
    )
    vessels = vessels_of(draft, file, "--under", under)
    assert (list(vessels["F1"].probes), list(vessels["F2"].probes)) == (["spectra"], [])
    assert "several arrays may be the spectrum" in draft.file.read_text()
    assert cli("init", "--from", file, "--home", tmp_path / "home").code == 0
    assert list(load_plant(tmp_path / "home" / "plant.toml").vessels["R1"].probes) == ["spectra"]


@pytest.mark.parametrize(("heading", "is_told"), [("temp [degC]", False), ("temp", True)])
def test_a_draft_says_when_its_deployment_needs_units_confirmed(tmp_path, heading, is_told):
    (tmp_path / "online.csv").write_text(f"batch,time_h,{heading}\nB1,0,30\nB1,1,32\nB1,2,31\n")
    ran = cli("init", "--from", tmp_path / "online.csv", "--home", tmp_path / "home")
    assert not ran.code and ("--confirm-units" in ran.err) == is_told
