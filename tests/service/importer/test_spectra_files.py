"""Spectra in the forms in which instruments and people save them."""

import struct
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from softassay.common.errors import UserError
from softassay.config.mapping import Mapping
from softassay.importer.datasets import Dataset
from softassay.importer.spectra import wide
from softassay.importer.spectra.reading import holds_spectra

AXIS = 400.5 + 2 * np.arange(12)
AGES = [0.0, 1.5, 3.0]
SPECTRA = np.array([[100 * row + 7 * (channel % 5) + 0.25 for channel in range(12)] for row in range(3)])
STAMPS = ["2026-03-14 09:00", "2026-03-14 10:30", "2026-03-14 12:00"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def rows(heading="{}", labels=None, axis=AXIS):
    labels = labels or [["batch", "time_h"], *(["B1", age] for age in AGES)]
    numbers = [[heading.format(each) for each in axis], *SPECTRA.tolist()]
    return [[*label, *own] for label, own in zip(labels, numbers, strict=True)]


def text(table, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in table)


def read(*paths, online=(), assays=(), **mapping):
    return Dataset.read(online, assays, mapping=Mapping(**mapping), spectra=paths)


def assert_is_the_batch(dataset, name="B1", ages=AGES):
    assert list(dataset.spectra) == [name]
    spectra = dataset.spectra[name]
    assert spectra.axis.tolist() == AXIS.tolist()
    assert spectra.time_h.tolist() == ages
    assert spectra.intensities.tolist() == SPECTRA.tolist()


TABLES = {
    "plain": text(rows()),
    "prefixed": text(rows("X{}")),
    "with units": text(rows("{} nm")),
    "decimal commas": text(rows(), ";").replace(".", ","),
    "quoted decimal commas": text([[f'"{cell}"'.replace(".", ",") for cell in row] for row in rows()]),
    "falling": text([[*row[:2], *row[:1:-1]] for row in rows()]),
    "rows out of order": text([rows()[at] for at in (0, 2, 3, 1)]),
    "title and blank lines": "Probe 2\n\n" + text(rows()).replace("\n", "\r\n\r\n"),
    "utf-16": text(rows(), "\t").encode("utf-16"),
    "more columns": text([[*row, note] for row, note in zip(rows(), ["operator", "a", "b", ""], strict=True)]),
    "timestamps": text(rows(labels=[["Run", "time"], *(["B1", each] for each in STAMPS)])),
    "units below": text(rows(labels=[["batch", "age"], *(["B1", 60 * age] for age in AGES)])).replace(
        "\n", "\n,min\n", 1
    ),
    "repeated header": text([*rows()[:2], rows()[0], *rows()[2:]]),
    "transposed": text(zip(*rows(), strict=True)),
    "named columns": text(zip(*rows(labels=[["Wavenumber"], *([f"B1_{age}h"] for age in AGES)]), strict=True)),
}


@pytest.mark.parametrize("form", TABLES)
def test_a_table_is_read_in_each_form(form):
    assert_is_the_batch(read(saved("spectra.csv", TABLES[form])))


@pytest.mark.parametrize("form", ["plain", "decimal commas", "title and blank lines"])
def test_plain_numbers_are_never_held_as_text(form):
    table = wide.from_plain_text("spectra.csv", TABLES[form].encode(), "utf_8")
    assert table.body.cells.dtypes[3:] == [pl.Float32] * len(AXIS)


def test_parquet_and_a_workbook_wider_than_a_table_of_tags_are_read():
    table = pl.read_csv(TABLES["plain"].encode())
    table.write_parquet("spectra.parquet")
    assert_is_the_batch(read(Path("spectra.parquet")))
    table.hstack(pl.DataFrame(np.ones((3, 2100)), list(map(str, range(500, 2600))))).write_excel("spectra.xlsx")
    assert read(Path("spectra.xlsx")).spectra["B1"].intensities.tolist() == np.c_[SPECTRA, np.ones((3, 2100))].tolist()


def two_columns(spectrum, separator=",", axis=AXIS):
    return text(zip(axis, spectrum, strict=True), separator)


def spc(spectra, minute_of_day=0, step_min=0):
    date = 2026 << 20 | 3 << 16 | 14 << 11 | minute_of_day // 60 << 6 | minute_of_day % 60
    flags = 4 if len(spectra) > 1 else 0
    header = struct.pack("<BBBbIddIBBBBI", flags, 0x4B, 0, -128, 12, AXIS[0], AXIS[-1], len(spectra), 1, 0, 5, 0, date)
    subheader = struct.pack("<BbHff", 0, -128, 0, 0, step_min).ljust(32, b"\0")
    return header.ljust(512, b"\0") + b"".join(subheader + each.astype("<f4").tobytes() for each in spectra)


def jcamp(spectrum, stamp):
    labels = {"TITLE": "x", "JCAMP-DX": "5.01", "LONGDATE": stamp.replace("-", "/") + ":00", "YFACTOR": 0.25}
    labels |= {"FIRSTX": AXIS[0], "LASTX": AXIS[-1], "NPOINTS": 12, "XYDATA": "(X++(Y..Y))"}
    numbers = " ".join(str(int(4 * each)) for each in spectrum)
    return "".join(f"##{key}={value}\n" for key, value in labels.items()) + f"{AXIS[0]} {numbers}\n##END=\n"


FILES = {
    "age in the name": lambda at: (f"runs/B1_{AGES[at]}h_10s.csv", "Raman shift,counts\n" + two_columns(SPECTRA[at])),
    "spaces": lambda at: (f"runs/B1/raman/{AGES[at] * 60:g}min.txt", two_columns(SPECTRA[at], "   ")),
    "time in the name": lambda at: (
        f"runs/B1 {STAMPS[at].replace(':', '-')}.txt",
        two_columns(SPECTRA[at], "\t").replace(".", ","),
    ),
    "remarks": lambda at: (f"runs/B1_{AGES[at]}h.csv", two_columns(SPECTRA[at]).replace("\n", ",ok\n")),
    "spc": lambda at: (f"runs/B1/{at:03}.spc", spc(SPECTRA[at : at + 1], 540 + 90 * at)),
    "jcamp": lambda at: (f"runs/B1_{at:03}.jdx", jcamp(SPECTRA[at], STAMPS[at])),
}


@pytest.mark.parametrize("form", FILES)
def test_a_file_for_each_spectrum_is_read_from_a_folder_or_a_pattern(form):
    paths = [saved(*FILES[form](at)) for at in range(3)]
    assert_is_the_batch(read(Path(f"runs/**/*{paths[0].suffix}")))
    saved("runs/readme.txt", "Measured with probe 2.\n")
    assert_is_the_batch(read(Path("runs")))


def test_an_spc_file_with_a_series_gives_each_spectrum_its_time():
    assert_is_the_batch(read(saved("B1.spc", spc(SPECTRA, 540, step_min=90))))


def test_folders_are_the_batches_where_their_files_are_named_alike():
    for batch in ("A", "B"):
        saved(f"runs/{batch}/probe2_1h.csv", two_columns(SPECTRA[0]))
    assert read(Path("runs")).names == ["A", "B"]


def test_a_pattern_tells_batch_and_age():
    paths = [saved(f"x{age}xB1.csv", two_columns(each)) for age, each in zip(AGES, SPECTRA, strict=True)]
    assert_is_the_batch(read(*paths, sample_pattern=r"x(?P<time_h>[\d.]+)x(?P<batch>\w+)"))


def test_spectra_take_the_batch_and_the_start_of_the_readings_at_their_time():
    lines = ["batch,time,ph", "B1,2026-03-14 08:00,7", "B1,2026-03-14 13:00,6", "B2,2026-03-15 08:00,7"]
    path = saved("probe.csv", text(rows(labels=[["time"], *([each] for each in STAMPS)])))
    dataset = read(path, online=[saved("online.csv", "\n".join(lines))])
    assert_is_the_batch(dataset, ages=[1.0, 2.5, 4.0])
    first, second = dataset.batches(dataset.inputs(None, {}))
    assert first.time_h.tolist() == [0, 5] and first.spectra and second.spectra is None
    assert "there are no spectra of batch B2" in dataset.notes


def test_without_readings_the_spectra_are_the_frames_and_the_assays_give_the_start():
    assays = saved("assays.csv", "batch,time,time_h,glucose\nb1,2026-03-14 10:00,2,5\n")
    dataset = read(saved("spectra.csv", TABLES["timestamps"]), assays=[assays])
    [batch] = dataset.batches(dataset.inputs(None, {}), dataset.analytes(None, {}))
    assert batch.time_h.tolist() == batch.spectra.time_h.tolist() == [1.0, 2.5, 4.0]
    assert batch.values.shape == (3, 0) and batch.assay_time_h.tolist() == [2]


@pytest.mark.parametrize("online", ["batch,time_h,ph\nB2,0,7\n", "batch,time_h,uncertain,recipe\nB2,0,,\n"])
def test_a_batch_with_only_spectra_stands_beside_one_with_only_readings(online):
    dataset = read(saved("spectra.csv", TABLES["plain"]), online=[saved("online.csv", online)])
    first, second = dataset.batches(dataset.inputs(None, {}))
    assert first.time_h.tolist() == AGES and np.isnan(first.values).all() and second.time_h.tolist() == [0]


def test_known_ages_and_empty_cells_are_kept():
    table = rows(labels=[["batch", "time_h", "known_h"], ["B1", 0, 0.5], ["B1", 1, "inf"], ["B1", 2, ""]])
    table[1][3], table[2][4] = "", "n/a"
    spectra = read(saved("spectra.csv", text(table))).spectra["B1"]
    assert spectra.known_h.tolist() == [0.5, np.inf, np.inf]
    assert np.argwhere(np.isnan(spectra.intensities)).tolist() == [[0, 0], [1, 1]]


def test_a_shifted_axis_is_resampled_and_another_probe_is_refused():
    paths = [saved(f"B1_{age}h.csv", two_columns(3 * AXIS)) for age in (1, 2)]
    spectra = read(*paths, saved("B1_3h.csv", two_columns(3 * (AXIS + 1), axis=AXIS + 1))).spectra["B1"]
    assert spectra.axis.tolist() == AXIS[1:].tolist() and (spectra.intensities == 3 * AXIS[1:]).all()
    with pytest.raises(UserError, match=r"different axes.*B1_4h.csv goes from 900.5"):
        read(*paths, saved("B1_4h.csv", two_columns(AXIS, axis=AXIS + 500)))


def test_standards_are_recognised_and_take_the_unit_of_the_assays():
    labels = [["sample", "Glucose [mg/L]"], ["std 1", 500], ["std 2", ""], ["blank", 0]]
    with_mean = [*rows(labels=labels), ["Mean", 250, *SPECTRA[1]]]
    paths = saved("standards.csv", text(with_mean)), saved("spectra.csv", TABLES["plain"])
    dataset = read(*paths, assays=[saved("assays.csv", "batch,time_h,glucose [g/L]\nB1,1,5\n")])
    standards = dataset.standards(dataset.analytes(["glucose"], {}))
    assert standards.assays.tolist() == [[0.5], [0]] and standards.intensities.tolist() == SPECTRA[::2].tolist()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", TABLES["plain"].replace("107.25", "1o7", 1), "line 3, column 402.5: the cell is not a number"),
        ("a.csv", TABLES["plain"].replace("B1,1.5", "B1,"), "line 3: the row has no time"),
        ("a.csv", TABLES["plain"].replace("B1,1.5", ",1.5"), "line 3: the spectrum has no batch"),
        ("a.csv", TABLES["plain"].replace("402.5", "400.5"), "two channels at 400.5"),
        ("a.csv", TABLES["plain"].replace("404.5", "4o4.5"), "column 5 stands with the channels, but has .*'4o4.5'"),
        ("a.csv", TABLES["plain"].replace("404.5", ""), "column 5 stands with the channels, but has no heading"),
        ("a.csv", TABLES["plain"].replace("400.5", "4oo.5"), "column 3 stands with the channels"),
        ("a.csv", TABLES["plain"].replace("422.5", "#REF!"), "column 14 stands with the channels"),
        ("a.csv", TABLES["prefixed"].replace("X404.5", "Y404.5"), "column 5 stands with the channels"),
        ("a.csv", text(zip(*rows(), strict=True)).replace("404.5", "4o4.5"), "line 5, column 1"),
        ("a.csv", TABLES["plain"].replace("time_h", "when"), "no time_h or time column"),
        ("a.csv", text(rows()[:1]), "no spectrum below its header"),
        ("a.csv", "batch,time_h,ph\nB1,0,7\n", "holds no spectra"),
        ("a.csv", "", "holds no spectra"),
        ("a.csv", two_columns(SPECTRA[0]), "does not tell when"),
        ("B1_1h.csv", two_columns(SPECTRA[0]).replace("404.5", "4o4.5"), "line 3, column 1"),
        ("B1_1h.csv", two_columns(AXIS, axis=SPECTRA[0]), "the first column must hold the wavenumbers"),
        ("a.spc", spc(SPECTRA[:1])[:-8], "cannot be read as GRAMS SPC"),
        ("a.jdx", jcamp(SPECTRA[0], STAMPS[0]).replace(" 1 ", " ", 1), "cannot be read as JCAMP-DX"),
    ],
    ids=range(19),
)
def test_a_fault_is_named(name, content, message):
    with pytest.raises(UserError, match=message):
        read(saved(name, content))


@pytest.mark.parametrize("heading", ["2-propanol", "OD600", "CO2"])
def test_an_analyte_beside_the_channels_is_no_broken_channel(heading):
    dataset = read(saved("standards.csv", text(rows(labels=[[heading], [1], [2], [3]]))))
    assert dataset.standards(dataset.analytes([heading], {})).assays.tolist() == [[1], [2], [3]]


def test_too_many_intensities_are_refused(monkeypatch):
    monkeypatch.setattr(wide, "MAX_INTENSITIES", 35)
    with pytest.raises(UserError, match="more than 35 intensities"):
        read(saved("spectra.csv", TABLES["plain"]))


def test_readings_are_not_taken_for_spectra():
    readings = [["time_h", *(f"T{each}" for each in range(12))], *([age, *range(12)] for age in range(20))]
    assert not holds_spectra(saved("online.csv", text(readings)), Mapping())
    assert holds_spectra(saved("spectra.csv", TABLES["plain"]), Mapping())
