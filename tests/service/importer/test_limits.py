"""Time and memory grow with the cells that hold something."""

import io
import re
import subprocess
import sys
import zipfile

import pytest
import xlwt
from xlsxwriter import Workbook

from softassay.common.errors import UserError
from softassay.config.mapping import Mapping
from softassay.importer import extents
from softassay.importer.datasets import Dataset
from softassay.importer.tables import read_tables
from softassay.importer.uploads import read_upload

ROWS = [["batch", "time_h", "titer"], ["B1", 10, 0.5], ["B1", 20, 0.7]]
TEXT = "batch,time_h,titer\nB1,10,0.5\nB1,20,0.7\n"
CLEAN = [("B1", 10, "titer", 0.5), ("B1", 20, "titer", 0.7)]


def read(content):
    (table,) = read_tables("f", content.encode() if isinstance(content, str) else content, Mapping())
    return table.long().select("batch", "time_h", "name", "value").rows()


def xlsx(cell, value="x", hidden=False):
    with Workbook(buffer := io.BytesIO()) as made:
        sheet = made.add_worksheet("Lab")
        for number, row in enumerate(ROWS):
            sheet.write_row(number, 0, row)
        if hidden:
            sheet = made.add_worksheet("Old")
            sheet.hide()
        sheet.write(cell, value, made.add_format({"bold": True}))
    return buffer.getvalue()


@pytest.mark.parametrize("cell", ["XFD1048576", "Z1048576", "XFD2", "BXX9000"])
def test_a_stray_cell_far_away_is_named(cell):
    with pytest.raises(UserError, match=f"f, sheet Lab: cell {cell} stretches the sheet"):
        read(xlsx(cell))


@pytest.mark.parametrize("cell", ["XFD1048576", "Z1048576"])
def test_a_sheet_s_declared_extent_is_checked(cell):
    with zipfile.ZipFile(io.BytesIO(xlsx(cell))) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
        for part in old.namelist():
            new.writestr(part, old.read(part).replace(f'ref="A1:{cell}"'.encode(), b'ref="A1:C3"'))
    with pytest.raises(UserError, match=f"cell {cell} stretches the sheet"):
        read(buffer.getvalue())


def test_an_ordinary_sheet_is_parsed_only_by_the_library(monkeypatch):
    monkeypatch.delattr(extents, "_measure")
    assert read(xlsx("C3", 0.7)) == CLEAN


def xls(row, column, value):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Lab")
    for number, cells in enumerate(ROWS):
        for index, cell in enumerate(cells):
            sheet.write(number, index, cell)
    sheet.write(row, column, value, xlwt.easyxf("font: bold on"))
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def test_an_xls_file_has_the_same_limits():
    with pytest.raises(UserError, match="f, sheet Lab: cell IV65536 stretches the sheet"):
        read(xls(65_535, 255, "x"))
    assert read(xls(65_535, 255, None)) == read(xls(5000, 25, "x")) == CLEAN
    with pytest.raises(UserError, match="damaged"):
        read(xls(9, 9, "x")[:700])


def test_a_stray_cell_is_found_where_cells_do_not_give_their_positions():
    with zipfile.ZipFile(io.BytesIO(xlsx("A1048576"))) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
        for part in old.namelist():
            new.writestr(
                part, re.sub(rb'<c r="\w+"', b"<c", old.read(part).replace(b'<c r="A1048576"', b"<c/>" * 25 + b"<c"))
            )
    with pytest.raises(UserError, match="cell Z1048576"):
        read(buffer.getvalue())


@pytest.mark.parametrize(
    "stray", [("XFD1048576", None), ("XFD1048576", "x", True), ("A1048576",), ("Z5000",), ("AZ1", " ")], ids=str
)
def test_a_formatted_hidden_or_nearer_cell_changes_nothing(stray):
    assert read(xlsx(*stray)) == CLEAN


@pytest.mark.parametrize(
    "make",
    [
        lambda: TEXT + "\n" * 10**6,
        lambda: "\r\n" * 300_000 + TEXT,
        lambda: TEXT.replace("\n", "," * 23 + "\r\n") + ("," * 25 + "\r\n") * 100_000 + "," * 25 + "x\r\n",
        lambda: TEXT.replace("\n", "," * 16_381 + "\n"),
    ],
    ids=["blank lines below", "blank lines above", "a stray cell", "a formatted column"],
)
def test_blank_lines_and_columns_change_nothing(make):
    assert read(make()) == CLEAN


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: TEXT + "\n" * 5000 + "B1,,0.9\n", "line 5004: the row has no time"),
        (lambda: TEXT + "\n" + "," * 16_383 + "x\n", "line 5: the line has 16,384 cells"),
        (lambda: TEXT + "B1,30,1\n" * 400 + "\nB1,40,1,,x\n", "line 405 has 5 cells, but the first lines have 3"),
        (lambda: "time_h" + ",x" * 1899 + "\n1" * 100_000, "line 1: the line has 1,900 cells"),
        (lambda: "time_h," + ",".join(f"x{n},Unit {n}.pH" for n in range(900)) + "\n1", "each of 900 vessels"),
    ],
)
def test_a_refusal_names_its_place(make, message):
    with pytest.raises(UserError, match=message):
        read(make())


def test_a_long_table_is_not_pivoted_into_empty_cells(tmp_path):
    path = tmp_path / "f.csv"
    path.write_text("tag,time_h,value\n" + "".join(f"x{n % 1900},{n},1\n" for n in range(38_000)))
    with pytest.raises(UserError, match="38,000 values would be spread over 38,000 rows and 1,900 columns"):
        Dataset.read([path])
    path.write_text("tag,time_h,value\n" + "".join(f"x{n % 1900},{n // 1900},1\n" for n in range(38_000)))
    assert len(Dataset.read([path]).online.rows) == 20


def test_an_upload_hands_back_no_more_than_the_service_can_hold():
    text = "time_h," + ",".join(f"x{n}" for n in range(200)) + ("\n1" + ",2" * 200) * 10_001
    with pytest.raises(UserError, match="more than 2,000,000 cells"):
        read_upload("f", text.encode(), Mapping())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak of memory as Linux gives it")
def test_the_command_line_reads_a_wide_file_of_blank_lines_in_little_memory(tmp_path):
    header = ",".join(["time_h", *(f"x{n}" for n in range(1899))])
    (tmp_path / "f.csv").write_text(f"{header}\n1,2\n" + "\n" * 10**6)
    program = (
        "import atexit, resource, sys; from softassay.cli import main;"
        "resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, resource.getrlimit(resource.RLIMIT_DATA)[1]));"
        "atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr)); main()"
    )
    ran = subprocess.run([sys.executable, "-c", program, "convert", tmp_path / "f.csv"], capture_output=True, text=True)
    assert ran.stdout.splitlines()[1:] == [",,,,1.0,x0,2.0,,"], ran.stderr
    assert int(re.search(r"VmHWM:\s*(\d+) kB", ran.stderr)[1]) < 500_000
