import io
import json

import polars as pl
import pytest

from softassay_models import modelfile
from support import cli

QUICK = ("--target", "penicillin", "--method", "mlssvr", "--inputs", "feed,volume,co2")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conditions")
    assert cli("simulate", "--out", folder, "--batches", 16, "--hours", 300, "--step", "30h").code == 0
    return folder


def files(data, *names):
    return [word for name in names for word in (f"--{name}", data / f"{name}.csv")]


@pytest.fixture(scope="module")
def trained(data):
    (data / "mapping.toml").write_text('roles = { Volume = "volume", co2 = "feed" }')
    more = ("--roles", "FEED=feed,co2=off_gas", "--units", "feed_glucose=g/L", "--mapping", data / "mapping.toml")
    return cli("train", *files(data, "online", "assays", "conditions"), *QUICK, *more, "--out", data / "model")


def test_train_records_and_lists_conditions_and_roles(data, trained):
    card = modelfile.loads((data / "model").read_bytes()).card
    assert {tag.name: tag.role for tag in card.inputs} == {"feed": "feed", "volume": "volume", "co2": "off_gas"}
    assert {each.name: each.unit for each in card.conditions if each.unit} == {
        "feed_glucose": "g/L",
        "start_volume": "L",
    }
    assert "strain (improved, standard)" in trained.err


@pytest.mark.parametrize(
    ("roles", "message"), [("feed=pump", "one of feed, volume"), ("pump=feed", "no column 'pump'")]
)
def test_a_wrong_role_is_refused(data, roles, message):
    ran = cli("evaluate", *files(data, "online", "assays"), *QUICK, "--roles", roles)
    assert ran.code and message in ran.err


def test_the_simulator_s_conditions_lower_the_error_on_left_out_batches(data):
    def error(*more):
        scores = json.loads(cli("evaluate", *files(data, "online", "assays"), *QUICK, "--json", *more).out)["scores"]
        return next(row["rmse"] for row in scores if row["method"] == "mlssvr")

    assert error(*files(data, "conditions"), "--condition-columns", "strain,feed_glucose") < 0.7 * error()


@pytest.mark.usefixtures("trained")
def test_predict_uses_each_value_only_while_it_was_known(data, tmp_path):
    def values(rows):
        (tmp_path / "log.csv").write_text(f"batch,name,value,unit,known_h,withdrawn_h\n{rows}")
        ran = cli("predict", data / "model", *files(data, "online"), "--conditions", tmp_path / "log.csv")
        return pl.read_csv(io.StringIO(ran.out)).filter(batch="B001")["value"].to_list()

    unknown, first, second = map(values, ("", "B001,strain,standard,,,\n", "B001,strain,IMPROVED,,,\n"))
    assert second[-1] > 1.1 * first[-1]
    corrected = values("B001,strain,standard,,60,120\nB001,strain,improved,,120,\n")
    assert corrected == pytest.approx(unknown[:2] + first[2:4] + second[4:], abs=1e-8)


@pytest.mark.usefixtures("trained")
@pytest.mark.parametrize("command", ["forecast", "explain"])
def test_the_other_commands_take_conditions(data, command):
    without, given = (cli(command, data / "model", *files(data, "online", *more)) for more in ((), ["conditions"]))
    assert without.code == given.code == 0 and without.out != given.out
    assert "not given for any batch" in without.err and "not given" not in given.err
