"""Files as people and instruments save them."""

import csv
import io
import unicodedata
import zipfile
from datetime import UTC, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

from softassay.common.errors import UserError
from softassay.config.mapping import Mapping
from softassay.importer import workbooks
from softassay.importer.datasets import Dataset
from softassay.importer.tables import read_tables
from support import cli


def read(content, *columns, **mapping):
    content = content.encode() if isinstance(content, str) else content
    rows = pl.concat(table.long() for table in read_tables("f", content, Mapping(**mapping)))
    return rows.with_columns(pl.col("time").cast(pl.Datetime("ms")).dt.to_string("%F %T")).select(columns).rows()


def book(**sheets):
    with Workbook(buffer := io.BytesIO(), {"default_date_format": "yyyy-mm-dd hh:mm"}) as made:
        for name, rows in sheets.items():
            sheet = made.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    separator=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    date=st.sampled_from(
        ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%b %d, %Y", "%d-%b-%Y", "%Y/%m/%d", "%d.%m.%y"]
    ),
    clock=st.sampled_from(["%H:%M:%S", "%H:%M", "%I:%M:%S %p"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    quirks=st.sets(st.sampled_from(["title", "unit row", "empty rows", "two columns", "long", "upper case", "quoted"])),
)
def test_a_table_in_any_dialect_reads_back(seed, separator, mark, encoding, date, clock, newline, quirks):
    values = np.random.default_rng(seed).normal(0, 50, (6, 2)).round(4) + 1e-5
    moments = [datetime(2025, 3, 11, 9, tzinfo=UTC) + index * timedelta(hours=13, minutes=7) for index in range(6)]
    tags, when = {"temp": "°C", "feed": "L/h"}, ["Date", "Time"] if "two columns" in quirks else ["Timestamp"]
    stamps = [[f"{m:{date}}", f"{m:{clock}}"] if len(when) == 2 else [f"{m:{date} {clock}}"] for m in moments]
    cells = [[repr(value).replace(".", mark) for value in row] for row in values.tolist()]
    if "long" in quirks:
        rows = [["Tag", *when, "Value", "Unit"]]
        rows += [
            [tag, *at, cell, tags[tag]]
            for at, row in zip(stamps, cells, strict=True)
            for tag, cell in zip(tags, row, strict=True)
        ]
    else:
        unit_row = [[*when, *tags], [*[""] * len(when), *tags.values()]]
        rows = unit_row if "unit row" in quirks else [[*when, *(f"{tag} [{unit}]" for tag, unit in tags.items())]]
        rows += [[*at, *row] for at, row in zip(stamps, cells, strict=True)]
    if "upper case" in quirks:
        rows[0] = [cell.upper() if cell in when else cell for cell in rows[0]]
    if "empty rows" in quirks:
        rows = [*rows[:3], [], [""] * len(rows[0]), *rows[3:], []]
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=separator,
        lineterminator=newline,
        quoting=csv.QUOTE_ALL if "quoted" in quirks else csv.QUOTE_MINIMAL,
    )
    writer.writerows([["Fermentation report"], [], *rows] if "title" in quirks else rows)
    expected = [
        (f"{m:%Y-%m-%d %H:%M:%S}", tag, value, tags[tag])
        for m, row in zip(moments, values, strict=True)
        for tag, value in zip(tags, row, strict=True)
    ]
    assert read(text.getvalue().encode(encoding), "time", "name", "value", "unit") == expected


@pytest.mark.parametrize("unit", ["°C", "µmol/L", "m³"])
def test_a_windows_1252_unit_is_not_taken_for_chinese(unit):
    expected = unicodedata.normalize("NFKC", unit)
    assert read(f"time_h,x [{unit}]\n0,1\n".encode("cp1252"), "unit") == [(expected,)]


@pytest.mark.parametrize("rows", [1, 3000])
@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gbk", ["溫度", "轉速", "通氣量", "壓力"]),
        ("gbk", ["效价", "葡萄醣", "菌體濃度"]),
        ("gbk", ["效价", "温度", "操作员 王堃"]),
        ("gbk", ["效价"]),
        ("cp1252", ["°C innen", "Rührer", "Größe", "Gefäß"]),
        ("cp1252", ["Agitação", "Concentração", "°C interna"]),
    ],
)
def test_rare_chinese_characters_and_accented_letters_are_told_apart(encoding, names, rows):
    text = ",".join(["time_h", *names]) + ("\n1" + ",2.5" * len(names)) * rows
    assert read(text.encode(encoding), "name")[: len(names)] == [(name,) for name in names]


@pytest.mark.parametrize("encoding", ["gbk", "utf-8"])
def test_chinese_headers(encoding):
    text = "批次,取样时间,效价(g/L),菌体浓度(g/L)\n甲,2025年3月4日 08:00,1.5,20\n"
    assert read(text.encode(encoding), "batch", "time", "name", "value")[0] == (
        "甲",
        "2025-03-04 08:00:00",
        "效价",
        1.5,
    )


@pytest.mark.parametrize(
    ("heading", "cell"),
    [("Age (min)", 2160), ("Time [d]", 1.5), ("Day", 1.5), ("Hours", 36), ("time_h", 36), ("Age", "36 h")],
)
def test_ages_in_any_unit(heading, cell):
    assert read(f"{heading},x\n{cell},1\n{cell},2\n", "time_h")[0] == (pytest.approx(36),)


@pytest.mark.parametrize(("clock", "cell"), [("time_h", "1"), ("Date", "2025-01-01 10:00")])
def test_tags_named_like_a_time_or_a_standard_column_stay_tags(clock, cell):
    assert read(f"T,{clock},TS,Status\n37,{cell},4,1\n", "name", "value") == [("T", 37), ("TS", 4), ("Status", 1)]


def test_repeated_names_are_told_apart_by_the_row_below():
    text = "PDatTime;pH;pH;pH\n;Setpoint;Value;Output\n;pH;pH;%\n;;;\n17.11.2021 10:03;7;7,25;8,33E-02\n"
    assert read(text, "name", "value", "unit") == [
        ("pH Setpoint", 7, "pH"),
        ("pH", 7.25, "pH"),
        ("pH Output", 0.0833, "%"),
    ]


def test_sections_and_vessels_inside_headers():
    text = '"[Info]"\n"a";"b"\n' + "".join(
        f'"[TrackData{n}]"\n"Timestamp";"Unit {n}.pH{n}.PV [pH]"\n2018-07-26 11:53:36; .{n}\n\n' for n in (1, 2)
    )
    assert read(text, "vessel", "name", "value") == [("Unit 1", "pH.PV", 0.1), ("Unit 2", "pH.PV", 0.2)]
    text = "Time,Bioreactor 3 - pH,Bioreactor 4 - pH\n-19,5.1,NaN\n"
    assert read(text, "vessel", "time_h", "value") == [("Bioreactor 3", -19, 5.1)]


def test_bounds_missing_values_and_typing_errors_are_told_apart():
    text = "time_h,x\n1,< 0.10\n2,>50\n3,NA\n4,#DIV/0!\n5,1.2.3\n6,2\nTotal,52\n"
    assert read(text, "time_h", "value", "flag") == [(1, 0.1, "<"), (2, 50, ">"), (5, None, "unreadable"), (6, 2, None)]


def test_a_cedex_archive_without_its_controls():
    records = [
        ("S1", "SAM", "", "", " 2.45"),
        ("S1", "SAM", "1/5", "v", "6.1"),
        ("S2", "SAM", "", "< TEST RNG", "< 0.10"),
        ("C", "CTL", "", "", "5"),
    ]
    text = "0\t2023-09-17 13:04:06\t#ARC-FILE#\t1.1a\n" + "".join(
        f"40\t2023-09-15 16:55:51\t{name}\t\t{kind}\t \tGLC\t{dilution}\tg/L\t{flag}\t{value}\t0.1\tR\n"
        for name, kind, dilution, flag, value in records
    )
    assert read(text, "sample", "value", "flag") == [("S1", 2.45, None), ("S1", 6.1, "diluted 1/5"), ("S2", 0.1, "<")]


@pytest.mark.parametrize(
    ("text", "setting", "expected"),
    [
        ("time,x\n03/04/2026 10:00,1\n", {"dates": "day-first"}, ("2026-04-03 08:00:00", 1)),
        ('time,x\n2026-01-01 10:00,"1,234"\n', {"decimal": "."}, ("2026-01-01 09:00:00", 1234)),
        ("time,x\n2026-10-25 02:30,1\n", {"clock_change": "latest"}, ("2026-10-25 01:30:00", 1)),
    ],
)
def test_an_ambiguity_names_the_setting_that_decides_it(text, setting, expected):
    with pytest.raises(UserError, match=f"{next(iter(setting))} = "):
        read(text, "time", timezone="Europe/Berlin")
    assert read(text, "time", "value", timezone="Europe/Berlin", **setting) == [expected]


def test_grouped_thousands_are_read_where_another_cell_settles_the_mark():
    assert read("time_h;x\n1;1.234,5\n2;1.234\n", "value") == [(1234.5,), (1234,)]
    assert read("time_h;x\n1;1,234.5\n2;1,234\n", "value") == [(1234.5,), (1234,)]


def test_a_workbook_keeps_every_digit_and_names_batches_by_sheet(tmp_path):
    day = datetime(2025, 3, 4)  # noqa: DTZ001
    rows = [["Run report"], [], ["Date", "Time", "x"], [day, time(8, 30), 1.23456789012e-7], [day, time(10), 2]]
    (tmp_path / "b.xlsx").write_bytes(book(A=rows, B=rows, Notes=[["read", "me"]]))
    made = cli("convert", tmp_path / "b.xlsx").table
    assert made.select("batch", "time", "value").row(2) == ("B", "2025-03-04T08:30:00", 1.23456789012e-7)
    data = Dataset.read([tmp_path / "b.xlsx"])
    assert [(each.name, each.time_h.tolist()) for each in data.batches(data.inputs(None, {}))] == [
        ("A", [0, 1.5]),
        ("B", [0, 1.5]),
    ]


@pytest.mark.parametrize("row", [0, 1, 2])
@pytest.mark.parametrize(
    ("header", "timed", "untimed"),
    [
        ("batch,vessel,time_h,titer", "B7,R1,10,0.5", "B7,R1,,0.7"),
        ("batch,vessel,time_h,titer,by", "B7,R1,10,0.5,AB", "B7,R1,n/a,<0.1,AB"),
        ("batch,time,titer", "B7,2026-03-14 09:30,0.5 g/L", "B7,,0.7 g/L"),
        ("batch,time_h,analyte,value,unit", "B7,10,titer,0.5,g/L", "B7,,titer,0.7,g/L"),
        ("time_h,titer", "10,0.5", ",0.7"),
    ],
)
def test_a_result_without_its_time_is_refused_wherever_it_stands(header, timed, untimed, row):
    lines = [timed, timed]
    lines.insert(row, untimed)
    with pytest.raises(UserError, match=f"line {row + 2}"):
        read("\n".join([header, *lines]), "value")


def test_a_row_of_units_may_hold_a_one():
    assert read("batch,time_h,titer,od\n,h,g/L,1\nB7,10,0.5,2\n", "value", "unit") == [(0.5, "g/L"), (2, "1")]


def test_limits_are_refused_quickly(monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 2**20)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sheet.xml", b" " * 2**21)
    for content, message in (
        (buffer.getvalue(), "unpacks to more than 1 MiB"),
        (b"time" + b",x" * 3000, "2,000 columns"),
        (b"PK\x03\x04", "damaged"),
    ):
        with pytest.raises(UserError, match=message):
            read(content, "value")


def test_a_historian_s_values_hold_until_they_change_or_go_bad(tmp_path):
    lines = ["ph,0,7,Good", "do,0,90,192", "do,1,80,Uncertain", "do,2,0,Bad", "ph,3,6.9,Good"]
    (tmp_path / "h.csv").write_text("Tag,Hours,Value,Status\n" + "\n".join(lines))
    data = Dataset.read([tmp_path / "h.csv"])
    (batch,) = data.batches(data.inputs(["ph", "do"], {}))
    np.testing.assert_array_equal(batch.values, [[7, 90], [7, 80], [7, np.nan], [6.9, np.nan]])
    assert batch.doubtful[:, 1].tolist() == [False, True, False, False]


@pytest.fixture
def folders(tmp_path):
    for name, day in (("F1", 3), ("F2", 5)):
        (folder := tmp_path / "runs" / name).mkdir(parents=True)
        (folder / "online.CSV").write_text(
            "Run;PDatTime;Age;pH\n" + "".join(f"x{day};0{day}.12.2020 1{h}:00;{h - 1};5,{h}\n" for h in (1, 2, 3))
        )
        (folder / "CO2.dat").write_text(
            "Task\nDate;CO2 [%]\n" + "".join(f"0{day}.12.2020 1{h}:30:00; {h}.0;;1\n" for h in (0, 1, 2))
        )
        (folder / "offline.csv").write_text(f"ts;t;cX\n0{day}.12.2020 12:00;2;4.5\n")
    return tmp_path / "runs"


def test_a_batch_is_a_folder_of_files_on_different_clocks(folders):
    with pytest.raises(UserError, match=r'starts = \{ "F1" = 2020-12-03T10:00:00 \}'):
        Dataset.read([folders], [folders])
    starts = [["Experiment", "start"], ["F1", datetime(2020, 12, 3, 10)], ["F2", datetime(2020, 12, 5, 10)]]  # noqa: DTZ001
    (folders / "metadata.xlsx").write_bytes(book(Sheet1=starts))
    data = Dataset.read([folders], [folders], mapping=Mapping(columns={"cx": "biomass"}))
    first, second = data.batches(data.inputs(None, {}), data.analytes(["biomass"], {}))
    assert (first.name, second.name, second.time_h.tolist()) == ("F1", "F2", [0.5, 1, 1.5, 2, 2.5, 3])
    np.testing.assert_array_equal(second.values.T, [[0, 0, 1, 1, 2, 2], [np.nan, 5.1, 5.1, 5.2, 5.2, 5.3]])
    assert (second.assay_time_h.tolist(), second.assays.tolist()) == ([2], [[4.5]])


def test_assays_find_their_batch_by_vessel_and_time(tmp_path):
    (tmp_path / "on.csv").write_text(
        "vessel,time,x\n" + "".join(f"{v},2025-01-01 0{h}:00,1\n" for v in "AB" for h in (1, 5))
    )
    (tmp_path / "lab.csv").write_text("reactor,time,y\nB,2025-01-01 03:00,7\n")
    data = Dataset.read([tmp_path / "on.csv"], [tmp_path / "lab.csv"])
    assert data.assays.rows.select("batch", "time_h", "y").rows() == [("B", 2, 7)]


def test_files_without_rows_and_names_like_patterns_do_no_harm(tmp_path):
    for name, text in (("a", "batch,time_h,^x$\nA,0,1\nB,0,2\n"), ("b", "batch,time_h,y\n"), ("lab", "time,z\n")):
        (tmp_path / f"{name}.csv").write_text(text)
    data = Dataset.read([tmp_path / "a.csv", tmp_path / "b.csv"], [tmp_path / "lab.csv"])
    assert [each.values.tolist() for each in data.batches(data.inputs(None, {}))] == [[[1]], [[2]]]


def test_a_typing_error_matters_only_in_a_column_that_is_used(tmp_path):
    (tmp_path / "f.csv").write_text("time_h,a,b,Remarks\n0,1,2,checked\n1,1,2..5,\n")
    data = Dataset.read([tmp_path / "f.csv"])
    assert data.batches(data.inputs(["a"], {}))[0].values.tolist() == [[1], [1]]
    with pytest.raises(UserError, match="line 3, column b"):
        data.batches(data.inputs(None, {}))


@pytest.mark.parametrize(
    ("heading", "unit"),
    [
        *[(heading, "bar(g)") for heading in ("x [bar(g)]", "x (bar(g))", "x bar(g)", "x, bar (g)", "x [bar] (g)")],
        ("x (mmol/(L·h))", "mmol/(L·h)"),
        ("x (10⁶ cells/mL)", "10^6 cells/mL"),
        ("x (% (v/v))", "% (v/v)"),
        ("x (g)", "g"),
    ],
)
def test_a_heading_s_unit_is_handed_over_whole(heading, unit):
    assert read(f"time_h;{heading}\n0;1\n", "name", "unit") == [("x", unit)]
    assert read(f"time_h;x\nh;{unit}\n0;1\n", "name", "unit") == [("x", unit)]
