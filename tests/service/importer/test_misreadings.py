"""Files that are easy to misread give their right values, or a question whose answer leads to them."""

import io
import pickle
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
import xlwt
from xlsxwriter import Workbook

from softassay.common.errors import UserError
from softassay.common.exports import workbook
from softassay.config.loading import from_toml
from softassay.config.mapping import Mapping
from softassay.importer.convert import convert
from softassay.importer.datasets import Dataset
from softassay.importer.questions import OpenQuestion
from softassay.importer.shapes import headings_of
from softassay.importer.tables import read_tables
from softassay.preparation.names import find_name, split_unit


def table_of(content, mapping=None, **keys):
    (table,) = read_tables("f", content.encode() if isinstance(content, str) else content, mapping or Mapping(**keys))
    return table


def read(content, *columns, mapping=None, **keys):
    rows = table_of(content, mapping, **keys).long()
    return rows.with_columns(pl.col("time").cast(pl.Datetime("ms")).dt.to_string("%F %T")).select(columns).rows()


def question_on(content, **keys):
    with pytest.raises(OpenQuestion) as raised:
        table_of(content, **keys)
    return pickle.loads(pickle.dumps(raised.value)).question


def write(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def test_a_damaged_column_changes_no_other():
    text = (
        "Time;ProcessTime;pH;Air\n02.03.2026 08:00;0,001;6,912;0,50115\n02.03.2026 09:00;1,001,388,889;6,905;0,5013\n"
    )
    assert read(text, "value") == [(6.912,), (0.50115,), (6.905,), (0.5013,)]
    assert table_of(text).notes == ["f: left out as unreadable: 1 cell of ProcessTime (line 3)"]


@pytest.mark.parametrize(
    ("text", "column", "values"),
    [
        ("time_h;x\n1;5,5\n2;1.003\n", "x", [1.003, 1003]),
        ("time_h;y;x\n1;5,5;\n2;;1.003\n", "x", [1.003, 1003]),
        ('time_h,x\n1,5.5\n2,"1,003"\n', "x", [1.003, 1003]),
        ("time_h;y;x\n1;1,001,388;\n2;;1,003\n", "x", [1.003, 1003]),
    ],
)
def test_a_mark_that_no_cell_settles_is_asked_about(text, column, values):
    question = question_on(text)
    assert (question.kind, question.place.line, question.place.column) == ("decimal", 3, column)
    for choice, value in zip(question.choices, values, strict=True):
        table = table_of(text, Mapping().with_answer(choice.answer))
        assert table.long()["value"][-1] == value
        assert any(f"is read as {value}" in note for note in table.notes)


def test_a_workbook_s_own_numbers_never_group_thousands():
    content = workbook([["time_h", "x"], [1, "5,5"], [2, 1.003]])
    assert read(content, "value") == read(content, "value", decimal=",") == [(5.5,), (1.003,)]


@pytest.mark.parametrize("cell", ["1o,4", "1o", "O.5", "1..2", "5 5", "10,4,"])
def test_a_lone_typing_error_is_no_column_of_text(cell):
    assert read(f"time_h;x [g/L];by\n1;{cell};R1\n", "name", "flag") == [("x", "unreadable")]
    if cell != "5 5":
        assert read(f"time_h;x;by\n1;{cell};R1\n", "name", "flag") == [("x", "unreadable")]


@pytest.mark.parametrize(
    ("heading", "name", "unit"),
    [
        ("Penicillin mg/L", "Penicillin", "mg/L"),
        ("Titer in g/L", "Titer", "g/L"),
        ("glucose_g/L", "glucose", "g/L"),
        ("VCD 10^6 cells/mL", "VCD", "10^6 cells/mL"),
        ("Stirrer, 1/min", "Stirrer", "1/min"),
        ("Pump A L/h", "Pump A", "L/h"),
        ("pH, -", "pH", None),
        *((each, each, None) for each in ("Pump A", "Peak 22.87 min", "Sparging O2%", "Acid/Base", "2,3-butanediol")),
    ],
)
def test_a_unit_needs_no_brackets(heading, name, unit):
    assert split_unit(heading) == (name, unit)
    assert find_name(heading, [name]) == name


def test_units_in_cells_and_in_a_column_of_their_own():
    text = "Batch;Age [h];Titer;Unit;Lac;Unit\nB7;24;1080,1;mg/L;3;mM\nB7;48;2,1;g/L;4;mM\n"
    assert read(text, "value", "unit") == [(1.0801, "g/L"), (3, "mM"), (2.1, "g/L"), (4, "mM")]
    assert question_on(text.replace("mg/L", "rpm")).place.line == 2
    assert read("time_h,x [g/L]\n1,500 mg/L\n2,600 mg/L\n", "value", "unit") == [(500, "mg/L"), (600, "mg/L")]
    assert read("time_h,x,Unit\n1,5,2\n", "name", "unit") == [("x", None), ("Unit", None)]


def test_a_mapping_gives_a_column_its_analyte_and_replaces_its_unit():
    wide, long = "time_h,Gluc [mmoll]\n1,5\n", "time_h,test,value,unit\n1,Gluc,5,mmoll\n"
    for text, heading in ((wide, "Gluc [mmoll]"), (long, "Gluc")):
        assert table_of(text).headings == {"Gluc": heading}
        assert read(text, "name", "unit", columns={heading: "glucose [mM]"}) == [("glucose", "mM")]


def test_a_cell_that_shows_a_percentage_gives_that():
    with Workbook(xlsx := io.BytesIO()) as made:
        sheet = made.add_worksheet()
        sheet.write_row("C3", ["time_h", "Viability [%]", "DO"])
        sheet.write_column("C4", [1, 2])
        sheet.write("D4", 0.965, made.add_format({"num_format": "0.0%"}))
        sheet.write("D5", 94, made.add_format({"num_format": '0" %"'}))
        sheet.write("E4", 0.3, made.add_format({"num_format": 9}))
    old = xlwt.Workbook()
    sheet = old.add_sheet("Lab")
    for row, column, value, shown in [
        *((2, 2 + at, name, "@") for at, name in enumerate(["time_h", "Viability [%]", "DO"])),
        *[(3, 2, 1, "0"), (4, 2, 2, "0"), (3, 3, 0.965, "0.0%"), (4, 3, 94, '0" %"'), (3, 4, 0.3, "0%")],
    ]:
        sheet.write(row, column, value, xlwt.easyxf(num_format_str=shown))
    old.save(xls := io.BytesIO())
    for content in (xlsx.getvalue(), xls.getvalue()):
        assert read(content, "value", "unit") == [(96.5, "%"), (30, "%"), (94, "%")]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        *(("cp1251", word) for word in ("Давление", "Температура")),
        *(("gbk", word) for word in ("压力", "氨氮", "通气量", "渗透压", "谷氨酰胺", "碱")),
        *(("cp1252", word) for word in ("Rührer", "Débit", "Lösung", "Presión")),
    ],
)
def test_a_single_foreign_word_is_read_or_offered_as_a_choice(encoding, word):
    content, mapping = f"batch;time_h;{word};pH\nB7;0;1,2;6,9\nB7;1;1,3;6,8\n".encode(encoding), Mapping()
    try:
        table_of(content)
    except OpenQuestion as error:
        mapping = mapping.with_answer(next(each for each in error.question.choices if word in each.label).answer)
    assert read(content, "name", mapping=mapping)[0] == (word,)


def test_a_time_in_utc_is_not_taken_for_local_time():
    text = "Date Time UTC;Date Local Time;Batch Time (since inoc.), sec;Air, l/min\n"
    text += "20.02.2026 10:01;20.02.2026 11:01;60;1,6\n"
    assert read(text, "time", "time_h", "name", timezone="Europe/Vienna") == [("2026-02-20 10:01:00", 1 / 60, "Air")]


def test_a_dasware_log_is_in_utc_and_counts_from_its_inoculation(tmp_path):
    stamps = {"10:00": "1899-12-30 00:00:00", "11:00": '""', "12:00": "1899-12-30 00:30:00", "13:00": '""'}
    text = '"[TrackData1]"\n"Timestamp";"Duration";"Unit 1.Inoculation Time []";"Unit 1.pH1.PV [pH]"\n'
    text += "".join(f"2018-07-26 {clock}:00; .5;{since}; 7\n" for clock, since in stamps.items())
    data = Dataset.read([write(tmp_path, log_csv=text) / "log.csv"], mapping=Mapping(timezone="Europe/Berlin"))
    assert data.starts == {"log": datetime(2018, 7, 26, 11, 30, tzinfo=UTC).timestamp() * 1000}
    assert data.batches(data.inputs(None, {}))[0].time_h.tolist() == [0.5, 1.5]


def test_an_analyser_s_long_table_with_times_in_p_m():
    text = "LocalCompletionTime,WellId,ChemistryId,Concentration,Units\n18/03/2026 01:10:05 p.m.,A01,Glucose,5.5,g/L\n"
    assert read(text, "time", "name", "value", "unit") == [("2026-03-18 13:10:05", "Glucose", 5.5, "g/L")]


@pytest.mark.parametrize(
    "heading", ["Sample draw Time", "Date of sampling", "Sampled at", "Collection Date/Time", "Date and Time"]
)
def test_names_of_a_time_column(heading):
    assert read(f"{heading},x\n2026-03-14 09:30,1\n", "time") == [("2026-03-14 09:30:00",)]


@pytest.mark.parametrize(
    ("text", "proposed"),
    [
        ("batch,n,When,x\nB1,1,2026-03-14 09:30,5\nB1,2,2026-03-14 10:30,4\n", "When"),
        ("batch,x,Laufzeit [h]\nB1,5,1\nB1,6,2\n", "Laufzeit [h]"),
        ("batch,x,tau\nB1,5,1\nB1,4,2\n", "tau"),
        ("sample,When,x\nS1,2026-03-14 09:30,5\n", "When"),
    ],
)
def test_the_proposed_time_column_holds_times_or_ages(text, proposed):
    question = question_on(text)
    assert question.choices[0].answer == {"columns": {proposed: "time"}}
    advised = from_toml(Mapping, "advice", question.advice.splitlines()[1].encode())
    assert any(read(text, "time", "time_h", mapping=advised)[0])
    assert "plant.toml" not in str(question)


def test_a_date_alone_never_outranks_an_age_nor_makes_replicates():
    text = "Batch;Date;Age [h];Titer\nB7;14.03.2026;128,5;1,10\nB7;14.03.2026;136,5;1,22\n"
    assert read(text, "time", "time_h") == [(None, 128.5), (None, 136.5)]
    assert question_on(text, columns={"Age": ""}).place.line == 3
    assert question_on(text.replace("Age [h]", "Time")).kind == "unit"
    with_ids = "Sample;Date;x\nS1;14.03.2026;1\nS2;14.03.2026;2\nS3;15.03.2026;3\n"
    assert read(with_ids, "time") == [(None,), (None,), ("2026-03-15 00:00:00",)]
    assert question_on("Date;Time;x\n14.03.2026;08:00;1\n14.03.2026;;2\n").place.line == 3


REACTORS = "Sample,Experiment,Reactor Number,Timepoint (#),Timepoint (h),OD\n" + "".join(
    f"{vessel}_{age},E4,{vessel},S{age},{age},{od}\n"
    for vessel, age, od in [("R1", 12, 10.5), ("R1", 24, 30.2), ("R2", 12, 8.8), ("R2", 24, 26)]
)


@pytest.mark.parametrize(("columns", "names"), [({}, ["E4 R1", "E4 R2"]), ({"Reactor Number": "batch"}, ["R1", "R2"])])
def test_the_reactors_of_one_experiment_are_batches_of_their_own(tmp_path, columns, names):
    path = write(tmp_path, f_csv=REACTORS) / "f.csv"
    data = Dataset.read([path], [path], mapping=Mapping(columns=columns))
    batches = data.batches(data.inputs(None, {}), data.analytes(None, {}))
    assert [(each.name, each.time_h.tolist(), each.assays[:, 0].tolist()) for each in batches] == [
        (names[0], [12, 24], [10.5, 30.2]),
        (names[1], [12, 24], [8.8, 26]),
    ]


def test_rows_of_one_time_never_merge_silently(tmp_path):
    text = "time_h,pH,position\n" + "".join(f"{age},6.{at}{age},{at}\n" for age in range(3) for at in range(3))
    question = question_on(text)
    assert question.place.column == "position"
    path = write(tmp_path, f_csv=text) / "f.csv"
    assert Dataset.read([path], mapping=Mapping().with_answer(question.choices[0].answer)).names == ["0", "1", "2"]
    (note,) = Dataset.read([write(tmp_path, f_csv="time_h,pH\n0,7\n0,7\n1,6.1\n1,6.2\n") / "f.csv"]).notes
    assert note.endswith("a later row has the same time and other values: 1 row (from line 4)")


def test_an_analyte_that_one_file_has_in_two_units_is_not_lost(tmp_path):
    write(
        tmp_path,
        on_csv="batch,time_h,do\nB1,0,90\nB2,0,91\n",
        B1_csv="batch,time_h,RF [mg/L]\nB1,1,20\n",
        B2_csv="batch,time_h,RF [%],RF [mg/mL],RF [mg/L]\nB2,1,7,0.022,22\n",
    )
    data = Dataset.read([tmp_path / "on.csv"], [tmp_path / "B1.csv", tmp_path / "B2.csv"])
    assert [each.assays.tolist() for each in data.batches([], data.analytes(["RF"], {}))] == [[[20]], [[22]]]


def test_a_sheet_that_is_saved_in_two_formats_counts_once(tmp_path):
    for name, value in (("B1", 1.23456), ("B2", 2.34567)):
        rows = {f"{name}_xlsx": workbook([["time_h", "x"], [1, value]]), f"{name}_csv": f"time_h,x\n1,{value:.2f}\n"}
        write(tmp_path, **rows)
    data = Dataset.read([tmp_path])
    assert data.online.rows.select("batch", "x").rows() == [("B1", 1.23456), ("B2", 2.34567)]
    assert any("B1.csv holds the same table" in note for note in data.notes)
    write(tmp_path, B1_csv="time_h,x\n1,1.25\n")
    assert len(convert([tmp_path], Mapping())[0]) == 3


@pytest.mark.parametrize("named", ["online_csv", "co2_csv", "offline_csv"])
def test_a_folder_is_one_batch_though_only_one_file_has_a_batch_column(tmp_path, named):
    files = {"online_csv": "time_h,pH\n0,7\n", "co2_csv": "time_h,co2\n0,1\n", "offline_csv": "time_h,od\n0,2\n"}
    files[named] = "batch," + files[named].replace("\n0", "\nB7,0")
    folder = write(tmp_path / "run", **files)
    data = Dataset.read([folder], [folder])
    (batch,) = data.batches(data.inputs(None, {}), data.analytes(None, {}))
    assert (batch.values.tolist(), batch.assays.tolist()) == ([[1, 7]], [[2]])
    assert convert([folder], Mapping())[0]["batch"].to_list() == ["run"] * 3


@pytest.mark.parametrize(
    "junk",
    ["End of export", "Exported 2026-03-15 by,Anna", "Max,7,2", "\x1a", "2026-03-1", "14.03.202 10:00,6,1", ",0,0"],
)
def test_a_junk_last_row_of_a_log_is_left_out_and_counted(tmp_path, junk):
    path = write(tmp_path, f_csv=f"time,pH,do\n2026-03-14 08:00,7,90\n2026-03-14 09:00,6.9,80\n{junk}\n\n") / "f.csv"
    data = Dataset.read([path])
    assert data.batches(data.inputs(None, {}))[0].values.tolist() == [[7, 90], [6.9, 80]]
    assert [note[-14:] for note in data.notes] == ["1 row (line 4)"]


def test_rows_and_cells_are_skipped_through_the_mapping():
    text = "time_h,x,y\n1,1o,2\nsoon,3,4\n3,5,6\n"
    mapping = Mapping(skip=[{"line": 2, "column": "X"}, {"line": 4, "file": "other.csv"}])
    mapping = mapping.with_answer(question_on(text).choices[0].answer)
    assert read(text, "name", "value", mapping=mapping) == [("y", 2), ("x", 5), ("y", 6)]
    assert [(each.reason, each.count, each.column, each.lines) for each in table_of(text, mapping).left_out] == [
        ("skipped", 1, None, (3,)),
        ("skipped", 1, "x", (2,)),
    ]


def test_decisions_and_omissions_are_data():
    table = table_of(
        "Run;Sample ID;Date;x;By;\nB1;S1;14.03.2026 08:00;1,5;AB;7\nB1;S2;14.03.2026 09:00;NA;AB;\n"
        "B1;QC 1;14.03.2026 10:00;5;AB;\n",
        timezone="Europe/Vienna",
    )
    assert {each.subject: each.value for each in table.findings.decisions} == {
        "encoding": "utf-8",
        "decimal": "comma",
        "time": "Date",
        "dates": "day first",
        "timezone": "Europe/Vienna",
        "batch": "Run",
        "sample": "Sample ID",
    }
    counts = {each.reason: each.count for each in table.left_out}
    assert counts == {"missing": 1, "text": 3, "unnamed": 1, "control": 1}
    assert table.with_samples(["QC 1"]).rows["sample"].to_list() == ["S1", "S2", "QC 1"]


TWO_SAMPLES = [("S1", "Glucose", 5.5, "g/L"), ("S1", "Lactate", 0.2, "g/L"), ("S2", "Glucose", 4, "g/L")]


@pytest.mark.parametrize(
    "text",
    [
        "Sample ID,Glucose g/L,Lactate g/L\nS1,5.5,0.2\nS2,4,\n",
        "Sample,Glucose,Lactate\n,g/L,g/L\nS1,5.5,0.2\nS2,4,\nMean,4.75,0.2\n",
        "Sample,Analyte,Result,Unit\nS1,Glucose,5.5,g/L\nS1,Lactate,0.2,g/L\nS2,Glucose,4,g/L\n",
        ",Glucose,Lactate\nSample Name,Amount [g/L],Amount [g/L]\nS1,5.5,0.2\nS2,4,n.a.\n",
        "Sequence 12\n\nSample;Glucose;Lactate\n;Concentration;Concentration\n;g/L;g/L\nS1;5,5;0,2\nS2;4;\n",
        "Glucose,Lactate,\nAmount g/L,Amount g/L,Sample\n5.5,0.2,S1\n4,,S2\n",
        ",Glucose,Lactate\n,Amount,Amount\n,g/L,g/L\nS1,5.5,0.2\nS2,4,\n",
        "No.,Injection Name,Type,Amount,Amount\n,,,g/L,g/L\n,,,Glucose,Lactate\n,,,RI,RI\n"
        "1,Mix,Calibration Standard,10,10\n2,S1,Unknown,5.5,0.2\n3,S2,Unknown,4,n.a.\n,Maximum,,10,10\n",
        ",Glucose,,Lactate,\nName,Area,Amount (g/L),Area,Amount (g/L)\nS1,900,5.5,30,0.2\nS2,700,4,,\n",
    ],
)
def test_results_with_only_sample_ids_are_handed_on(text):
    rows = table_of(text).long().filter(pl.col("name").is_in(["Glucose", "Lactate"]))
    assert rows.select("sample", "name", "value", "unit").rows() == TWO_SAMPLES
    assert rows["time"].count() == rows["time_h"].count() == 0


@pytest.mark.parametrize("text", ["Sample,Concentration\nS1,high\nS2,5\n", "Title,Run 5\nSample,Concentration\nS2,5\n"])
def test_one_column_of_concentrations_takes_no_name_from_a_title_or_a_value(text):
    assert read(text, "sample", "name", "value")[-1] == ("S2", "Concentration", 5)


def test_a_column_of_names_is_proposed_for_the_sample_ids():
    assert question_on("Name,Glucose\nR1-D1,5\nR1-D2,6\n").choices[0].answer == {"columns": {"Name": "sample"}}


def test_readings_need_a_time_even_with_sample_ids(tmp_path):
    with pytest.raises(UserError, match="line 2: the row has no time"):
        Dataset.read([write(tmp_path, f_csv="sample,x\nS1,1\n") / "f.csv"])


@pytest.mark.parametrize(
    "content",
    [
        "Sample ID,S1\nGlucose [g/L],5.5\nLactate [g/L],0.2\n",
        "Report\nSample ID:;S1\nOperator:;Anna\nGlucose;5,5;g/L\nLactate;0,2;g/L\n",
        "Report\n\nSample ID: S1\nGlucose: 5,5 g/L\nLactate: 0,2 g/L\n",
        "Sample name\tS1\n\nAnalyte\tArea\tResult\tUnit\nGlucose\t900\t5.5\tg/L\nLactate\t30\t0.2\tg/L\n",
        workbook([["Report"], ["Sample", "S1"], ["Glucose", 5.5, "g/L"], ["Lactate", 0.2, "g/L"]]),
    ],
)
def test_a_report_of_one_sample(content):
    assert read(content, "sample", "name", "value", "unit") == TWO_SAMPLES[:2]


def test_a_report_gives_its_batch_and_time_and_the_line_of_a_typing_error():
    text = "Batch,B7\nSampling time,2026-03-14 09:30\nGlucose,5.5\nLactate,1o.4\n"
    assert read(text, "batch", "time", "flag") == [("B7", "2026-03-14 09:30:00", each) for each in (None, "unreadable")]
    assert table_of(text).left_out[0].lines == (4,)


@pytest.mark.parametrize(
    "text", ["Sample,Glucose\nS1,5\nS2,6\n", "Sample,OD600\nA,5\nB,6\n", "Batch:,B7\ntime_h,x\n1,5\n2,6\n"]
)
def test_a_table_of_two_columns_is_no_report(text):
    assert [value for (value,) in read(text, "value")] == [5, 6]
    assert len(table_of(text).units) == 1


def test_a_report_s_date_and_run_time_are_the_analyser_s_own():
    table = table_of("Sample ID,S1\nDate,2026-03-14 09:30\nRun time,20 min\nT,37\nGlucose,5.5\n")
    assert table.analyser
    assert table.rows.select("time_h", "name").rows() == [(None, "Run time"), (None, "T"), (None, "Glucose")]


def test_a_cover_and_a_legend_beside_a_table_of_times_are_passed_over():
    sheets = {
        "Cover": [["Date", "2026-03-14"], ["Volume", 5]],
        "Legend": [["Sample", "Volume"], ["S1", 2]],
        "B7": [["time_h", "x"], [1, 5]],
    }
    with Workbook(buffer := io.BytesIO()) as made:
        for title, rows in sheets.items():
            sheet = made.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    table = table_of(buffer.getvalue())
    assert (table.sheet, [note.rpartition(", sheet ")[2].split()[0] for note in table.notes]) == (
        "B7",
        ["Cover", "Legend"],
    )


def test_a_quantity_is_no_label_and_no_time():
    text = "time_h,Reactor °C,t [°C],T (jacket) [°C]\n1,37,36,35\n"
    assert read(text, "vessel", "value") == [(None, 37), (None, 36), (None, 35)]
    assert read("time_h,vessel [kg]\n1,5\n", "name", "unit") == [("vessel (kg)", "kg")]
    assert read("Sample,T,x\nS1,37,5\n", "time_h", "value") == [(None, 37), (None, 5)]


@pytest.mark.parametrize(("zone", "hour"), [("(UTC)", 10), ("(GMT+1)", 9), ("[UTC-05:00]", 15), ("", 2)])
def test_a_heading_gives_its_zone(zone, hour):
    text = f"Time {zone},x\n2026-03-14 10:00,1\n"
    assert read(text, "time", timezone="Asia/Shanghai") == [(f"2026-03-14 {hour:02}:00:00",)]


def test_files_of_one_kind_have_one_shape_whatever_they_leave_open():
    texts = "Report 1,by me\nDate,Gluc\n03/04/2026 10:00,1\n", "gluc;DATE\n14.03.2026 10:00;1,234\n"
    assert [headings_of("f", text.encode(), Mapping()) for text in texts] == [["date", "gluc"]] * 2


EXPORTS = Path("/work/shared/exports")


@pytest.mark.skipif(not EXPORTS.is_dir(), reason="the instruments' own exports are not part of the repository")
@pytest.mark.parametrize(
    ("pattern", "name", "value", "time"),
    [
        ("yeast/F4/online.CSV", "TEMP", 31.995, "2020-11-24 10:24:14"),
        ("bacillus/F1/offline.csv", "OD 600", 0.0805, "2021-11-17 10:06:00"),
        ("flex2/*2022*", "Gluc", 2.65, "2022-06-24 14:34:52"),
        ("cedex-bio/*01.txt", "GLN2B", 2.45, "2023-09-15 16:55:51"),
        ("ysi/*", "Glucose", 5.9717, "2025-05-20 12:21:00"),
        ("per-tag/*Stirrer*", "Stirrer Value", 4, "2023-05-26 10:58:21"),
    ],
)
def test_real_exports(pattern, name, value, time):
    assert (name, value, time) in read(next(EXPORTS.glob(pattern)).read_bytes(), "name", "value", "time")
