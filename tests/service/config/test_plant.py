import pytest

from softassay.common.errors import UserError
from softassay.config.loading import load_plant
from support import cli


@pytest.fixture
def toml(tmp_path):
    assert cli("init", "--home", tmp_path).code == 0
    return tmp_path / "plant.toml"


def test_the_example_loads_with_its_commented_sections_too(toml):
    head, marker, rest = toml.read_text().partition("# [sources.dcs]")
    toml.write_text(head + "\n".join(line[2:] for line in (marker + rest).splitlines()))
    assert list(load_plant(toml).vessels) == ["R1", "F1"]
    assert "already exists" in cli("init", "--home", toml.parent).err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("# timeout =", "timeuot =", "sources.pushes.timeuot: there is no such key"),
        ('"10s"', "10", "step: 10 is not a duration"),
        ('"UTC"', '"Mars/Olympus"', "timezone: invalid timezone"),
        ('source = "pushes"', 'source = "dcs"', "vessels.R1.source: there is no source 'dcs'"),
        ('"rate"', '"flow"', "vessels.R1.tags.feed.kind: .*not 'flow'"),
        ("ph = {", 'ph = { node = "F1.pH",', "'F1.pH' is not a node id"),
        ("ph = {", "time = {", "standard column"),
        ("[analytes]", "[analytes", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(toml, old, new, message):
    toml.write_text(toml.read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        load_plant(toml)
