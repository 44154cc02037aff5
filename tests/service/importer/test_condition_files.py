import math

import pytest

from softassay.common.errors import UserError
from softassay.common.exports import workbook
from softassay.config.mapping import Mapping
from softassay.importer.datasets import Dataset
from softassay_models.data.card import Variable
from softassay_models.data.conditions import Condition
from softassay_models.data.ledger import ConditionEntry

GLUCOSE = [Variable("Glucose", "g/L")]
EXPECTED = {
    "A": {"strain": "K 12", "initial_Glucose": 2.5, "start_volume": 0.5},
    "B": {"strain": "K 12", "start_volume": 1.25},
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "online.csv").write_text("batch,time_h,ph\nA,0,7\nB,0,7\nC,0,7\n")

    def read(*contents, **mapping):
        paths = [tmp_path / f"table{index}" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Dataset.read([tmp_path / "online.csv"], mapping=Mapping(**mapping), conditions=paths)

    return read


def conditions_of(dataset, **options):
    return {batch.name: batch.conditions for batch in dataset.batches([], GLUCOSE, **options) if batch.conditions}


@pytest.mark.parametrize(
    "content",
    [
        "batch,strain,initial_glucose,start_volume\nA,K 12,2.5,0.5\nB,k12,,1.25\n",
        "Runs of May\n\nBatch;Strain;Initial Glucose [mg/L];Start volume (mL)\na;K 12;2500,0;500\nb;K12;NA;1.250,0\n",
        "Experiment\tstrain\tinitial_glucose\tstart_volume\n\t-\tg/L\tmL\nA\tK 12\t2.5\t500\nB\tK12\t-\t1250\n",
        "batch;strain;initial_glucose;start_volume\nA;K 12;2,5 g/L;500mL\nB;K12;;1,25 L\n",
        "batch,strain,initial_glucose,start_volume\nA,K 12,2.5,\nB,K12,,1.25\nA,k12,2.50,0.5\nD,x,1o,-1\n",
        "batch,date,strain,initial_glucose,start_volume,comment\nA,2026-01-02,K 12,2.5,0.5,fine\nB,,K12,,1.25,foam\n",
        "batch,condition,value,unit\nA,strain,K 12,\nA,initial_glucose,2.5,\nA,start_volume,500,mL\n"
        "B,Strain,K12,\nB,start_volume,1.25,L\n",
        workbook(
            [
                ["Runs of May"],
                ["batch", "strain", "initial_glucose", "start_volume"],
                ["A", "K 12", 2.5, 0.5],
                ["B", "K12", None, 1.25],
            ]
        ),
    ],
    ids=["tidy", "german", "units row", "units in cells", "repeated", "remarks", "long", "workbook"],
)
def test_tables_as_people_save_them_give_the_same_conditions(read, content):
    dataset = read(content)
    assert conditions_of(dataset) == EXPECTED
    assert dataset.condition_binding(GLUCOSE).units == {"initial_Glucose": "g/L", "start_volume": "L"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("batch,iptg\nA,10\nB,1o\n", "line 3, column iptg: '1o' is not a number"),
        ("batch,iptg [mM]\nA,none given\n", "line 2, column iptg: the condition iptg must be a number"),
        ("batch,initial_glucose\nA,high\nB,low\n", "line 2, column initial_glucose: .* must be a number"),
        ("batch,initial_glucose [mL]\nA,1\n", "line 2, column initial_glucose: .* cannot be converted"),
        ("batch,feed_glucose\nA,-2\n", "line 2, column feed_glucose: .* cannot be negative"),
        ("batch,iptg\nA,1\nB,2\nA,3\n", "line 4, column iptg: batch A has another value of iptg at .*line 2"),
        ("batch,iptg,IPTG\nA,1,2\n", "another value of iptg"),
        ("batch,iptg\nA,1\n,2\n", "line 3: the row has no batch"),
        ("batch,iptg\nX,1\n", "names none of the batches"),
        ("batch;iptg\nA;2,5\nB;1.344\n", "line 3, column iptg: .* may group thousands"),
        ("batch,price\nA,$150\nB,$90\n", r"line 2, column price: '\$150' is not a plain number"),
        ("culture,iptg\nA,1\n", "no batch column"),
        (f"batch,{','.join(f'c{n}' for n in range(101))}\nA{',1' * 101}\n", "101 conditions"),
    ],
)
def test_a_mistake_is_refused_with_its_place(read, content, message):
    with pytest.raises(UserError, match=message):
        conditions_of(read(content))


def test_a_number_that_has_only_one_reading_is_read_whatever_the_other_cells_have(read):
    assert conditions_of(read("batch;iptg\nA;2,5\nB;1,500.5\n")) == {"A": {"iptg": 2.5}, "B": {"iptg": 1500.5}}


def test_numbers_among_words_and_groups_are_words(read):
    content = "lot,batch,strain,group,inducer\n7,A,185,1,none\n8,B,K12,1,IPTG\n8,C,BL21,2,NA\n"
    assert conditions_of(read(content))["A"] == {"lot": 7, "strain": "185", "group": "1", "inducer": "none"}
    assert conditions_of(read(content, word_conditions=["Lot"]))["C"] == {"lot": "8", "strain": "BL21", "group": "2"}


def test_notes_name_what_a_model_lacks_and_misses(read):
    dataset = read("batch,strian,iptg,group\nA,K12,1,g\nD,K12,1,g\n")
    card = [Condition("strain", words=("K12",)), Condition("iptg", low=0, high=2)]
    assert conditions_of(dataset, conditions=card) == {"A": {"iptg": 1}}
    assert dataset.notes[0].endswith("no online data: D")
    assert dataset.notes[1:] == [
        "the model has no condition strian; is it strain?",
        "conditions not given for any batch: strain",
        "conditions not given for B; C: iptg",
    ]


def test_an_export_keeps_its_corrections_only_for_predicting(read):
    dataset = read(
        "batch,name,value,unit,known_h,withdrawn_h\n"
        "A,iptg,1o,,,2\nA,iptg,100,,2,6.5\nA,iptg,10,,6.5,\nA,inducer,'-IPTG,,,\n"
    )
    logged, standing = (dataset.batches([], with_history=history)[0] for history in (True, False))
    assert logged.condition_log == [
        ConditionEntry("iptg", 100, 2, 6.5),
        ConditionEntry("iptg", 10, 6.5, math.inf),
        ConditionEntry("inducer", "-IPTG"),
    ]
    assert standing.condition_log is None
    assert logged.conditions == standing.conditions == {"iptg": 10, "inducer": "-IPTG"}


def test_chosen_columns_come_from_the_metadata_beside_the_folders(tmp_path):
    for name in ("F1", "F2"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "online.csv").write_text("time,ph\n2026-01-02 10:00,7\n")
    rows = [["Experiment", "start", "V0", "cS0", "T", "titer"], [None, "dd.mm.yyyy", "mL", None, "°C", "g/L"]]
    rows += [[name, "2026-01-02 09:00", 500, glucose, 32, 9] for name, glucose in (("F1", 2000), ("F2", 3000))]
    (tmp_path / "metadata.xlsx").write_bytes(workbook(rows))
    chosen = {"V0": "start_volume", "cS0": "initial_glucose [mg/L]", "T": "temperature"}
    dataset = Dataset.read([tmp_path], mapping=Mapping(conditions=chosen, columns={"T": "temp"}))
    assert conditions_of(dataset)["F2"] == {"start_volume": 0.5, "initial_Glucose": 3, "temperature": 32}
    assert not Dataset.read([tmp_path]).conditions
    with pytest.raises(UserError, match=r"has a column cS1; choose among .*cS0"):
        Dataset.read([tmp_path], mapping=Mapping(conditions={"cS1": "initial_glucose"}))


def test_a_mapping_with_chosen_columns_also_serves_a_table_that_has_our_names(read):
    dataset = read("batch,iptg,strain\nA,1,K12\n", conditions={"cI": "iptg"})
    assert conditions_of(dataset) == {"A": {"iptg": 1, "strain": "K12"}}
