"""What counts as a difference between two files, and whom it interrupts."""

import json

import pytest

from softassay.common.errors import UserError
from softassay.plant_changes.settings import PlantFile, changed_sources, changed_vessels, differences

FILE = """step = "1s"
[analytes]
glucose = { unit = "g/L" }
titer = { unit = "g/L" }
[sources.dcs]
kind = "opcua"
url = "opc.tcp://127.0.0.1:4840"
user = "robert"
password_env = "hunter2"
[sources.push]
kind = "push"
[vessels.F1]
source = "dcs"
conditions.initial_glucose.node = "ns=2;s=g"
tags.a = { node = "ns=2;s=a", unit = "L/h" }
[vessels.F2]
source = "dcs"
tags.a = { node = "ns=2;s=a" }
[vessels.P1]
source = "push"
tags.x = {}
tags.y = {}
"""


def parsed(text=FILE):
    return PlantFile.parse("plant.toml", text.encode())


def edited(old, new):
    assert old in FILE
    return parsed(FILE.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "key", "vessels", "sources"),
    [
        ('"1s"', '"2s"', "step", ["F1", "F2", "P1"], {"dcs", "push"}),
        ('"1s"', '"1s"\ntimezone = "Asia/Tokyo"', "timezone", [], set()),
        ('"1s"', '"1s"\nalarms.source_delay = "9s"', "alarms.source_delay", [], set()),
        ('"1s"', '"1s"\nstorage.keep = "30d"', "storage.keep", [], set()),
        ('"1s"', '"1s"\nfiles.columns.T = "a"', "files.columns", [], set()),
        ('"1s"', '"1s"\nrecipes.r.conditions.strain = "K12"', "recipes.r", [], set()),
        ('titer = { unit = "g/L"', 'titer = { unit = "mg/L"', "analytes.titer.unit", [], set()),
        ('glucose = { unit = "g/L"', 'glucose = { unit = "mg/L"', "analytes.glucose.unit", ["F1"], set()),
        ('"L/h"', '"mL/h"', "vessels.F1.tags.a.unit", ["F1"], set()),
        ('"L/h"', '"L/h", aliases = ["feed"]', "vessels.F1.tags.a.aliases", [], set()),
        ("tags.x = {}\ntags.y = {}", "tags.y = {}\ntags.x = {}", "the order of vessels.P1.tags", ["P1"], set()),
        ("tags.y = {}", "tags.y = {}\ntags.z = {}", "vessels.P1.tags.z", ["P1"], set()),
        ("4840", "4841", "sources.dcs.url", ["F1", "F2"], {"dcs"}),
        ("hunter2", "OTHER", "sources.dcs.password_env", ["F1", "F2"], {"dcs"}),
    ],
)
def test_a_change_is_named_and_interrupts_only_what_depends_on_it(old, new, key, vessels, sources):
    before, after = parsed(), edited(old, new)
    assert before.fingerprint != after.fingerprint
    for one, other in ((before.settings, after.settings), (after.settings, before.settings)):
        assert [each.key for each in differences(one, other)] == [key]
        assert (changed_vessels(one, other), changed_sources(one, other)) == (vessels, sources)


def test_comments_and_the_order_of_plain_keys_are_no_difference():
    reordered = edited('node = "ns=2;s=a", unit = "L/h" }', 'unit = "L/h", node = "ns=2;s=a" }  # the feed')
    assert reordered.fingerprint == parsed().fingerprint


def test_a_log_in_is_neither_stored_nor_shown():
    settings = parsed().settings
    shown = json.dumps(settings) + "".join(map(str, differences({}, settings)))
    assert "opc.tcp://127.0.0.1:4840" in shown and "hunter2" not in shown and "robert" not in shown
    for mistake in ("password_env = 24680", 'password = "24680"', '[sources]\npw = "24680"'):
        with pytest.raises(UserError) as refused:
            edited('password_env = "hunter2"', mistake)
        assert "24680" not in str(refused.value)
