"""softassay review, on files."""

import json

import pytest

from support import cli


@pytest.fixture
def files(tmp_path):
    names = ("A", "B", "<i>C")
    online = [f"{name},{age},{age * (1 + n / 7):.3f}" for n, name in enumerate(names) for age in range(25)]
    assays = [f"{name},{age},{1 + age * (1 + n / 7):.3f}" for n, name in enumerate(names) for age in range(4, 25, 4)]
    assays += ["A,0,<0.1", assays[1], "B,10,5", "B,10,9", "B,90,30", "Z,4,1"]
    (tmp_path / "online.csv").write_text("\n".join(["batch,time_h,base", *online]))
    (tmp_path / "assays.csv").write_text("\n".join(["batch,time_h,titer", *assays]))
    (tmp_path / "map.toml").write_text('[[exclude]]\nbatch = "A"\nanalyte = "titer"\ntime_h = 12\nreason = "spilt"')
    return "--online", tmp_path / "online.csv", "--assays", tmp_path / "assays.csv", "--target", "titer"


def test_every_assay_in_the_files_is_used_or_has_a_reason(files, tmp_path):
    found = json.loads(cli("review", *files, "--mapping", tmp_path / "map.toml", "--json").out)
    assays = [assay for batch in found["batches"] for assay in batch["assays"]]
    assert {(each["batch"], each["time_h"]): each["left_out"] for each in assays if each["left_out"]} == {
        ("A", 0): "it is only a limit, <0.1",
        ("A", 12): "excluded: spilt",
        ("B", 10): "its replicates disagree or were measured in different ways: 5, 9",
        ("B", 90): "the last reading before it is at 24 h",
    }
    assert len(assays) == 21
    assert found["left_out"] == {"Z": "it has assays but no online data"}
    assert [(each["batch"], each["kind"], each["from_h"]) for each in found["findings"]] == [
        ("A", "duplicate", 8),
        ("B", "duplicate", 10),
    ]


def test_the_text_and_the_page_name_each_batch(files, tmp_path):
    ran = cli("review", *files, "--report", tmp_path / "review.html")
    assert ran.out.startswith("Training would use 18 of 21 assays in 3 batches. 2 findings.")
    assert "<i>C: 24 h, 6 of 6 assays used" in ran.out
    page = (tmp_path / "review.html").read_text(encoding="utf-8").partition("<body>")[2]
    assert "&lt;i&gt;C" in page
    assert "<i>" not in page
    assert page.count("Plotly.newPlot") == 2
