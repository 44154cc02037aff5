"""A model's record of its totalisers, against the kinds of a vessel's tags."""

import numpy as np
import polars as pl
import pytest

from support import cli, new_home


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Batches whose titer follows the base, with a counter that is not reset between them."""
    folder, rng = tmp_path_factory.mktemp("counters"), np.random.default_rng(0)
    base = (rng.uniform(1, 2, (5, 30)) * rng.uniform(1, 2, (5, 1))).cumsum(axis=1)
    rows = pl.DataFrame({"batch": np.repeat(list("ABCDE"), 30), "time_h": np.tile(np.arange(30.0), 5)})
    counts = base + 5000 + np.append(0, base[:-1, -1].cumsum())[:, None]
    counts[4, 20:] -= counts[4, 19]
    rows.with_columns(pl.Series("base [mL]", counts.ravel())).write_csv(folder / "online.csv")
    rows.with_columns(pl.Series("titer [g/L]", base.ravel() / 10))[::3].write_csv(folder / "assays.csv")
    return folder


def deploy(data, home, trained_as, kind):
    (new_home(home) / "plant.toml").write_text(
        'step = "1h"\n[analytes]\ntiter = { unit = "g/L" }\n[sources.push]\nkind = "push"\n'
        f'[vessels.R1]\nsource = "push"\ntags = {{ base = {{ unit = "mL", kind = "{kind}" }} }}\n'
    )
    (home / "kinds.toml").write_text(f'kinds = {{ base = "{trained_as}" }}')
    files = "--online", data / "online.csv", "--assays", data / "assays.csv", "--mapping", home / "kinds.toml"
    assert cli("train", *files, "--target", "titer", "--method", "mlssvr", "--out", home / "m").code == 0
    assert cli("model", "add", home / "m", "--home", home).code == 0
    return cli("model", "deploy", "m", "--vessel", "R1", "--home", home)


@pytest.mark.parametrize(
    ("trained_as", "kind", "cure"),
    [("level", "total", 'kinds = { "base" = "total" }'), ("total", "rate", 'kind = "total"')],
)
def test_a_tag_that_cannot_give_the_trained_values_is_refused(data, tmp_path, trained_as, kind, cure):
    ran = deploy(data, tmp_path, trained_as, kind)
    assert ran.code == 1
    assert cure in ran.err


@pytest.mark.parametrize("kind", ["total", "level"])
def test_a_model_s_totaliser_is_counted_live_as_in_files(data, tmp_path, serve, kind):
    assert deploy(data, tmp_path, "total", kind).code == 0
    assert cli("replay", data / "online.csv", "--vessel", "R1", "--batch", "E", "--home", tmp_path).code == 0
    expected = cli("predict", tmp_path / "m", "--online", data / "online.csv").table.filter(batch="E")
    stored = pl.read_csv(serve(tmp_path).csv("/batches/E/estimates"))
    assert expected["value"].null_count() == 0
    np.testing.assert_allclose(stored["value"], expected["value"])
