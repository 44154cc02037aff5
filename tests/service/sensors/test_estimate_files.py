from datetime import datetime

import fastexcel
import polars as pl

from softassay.common.exports import csv_lines, table_lines
from support import cli, pensim_batches, push_plant, pushed_rows, wait_for


def test_a_table_is_written_as_its_rows_would_be():
    texts = ["=1+1", "-x", "@a", "\tb", 'a,"b"\nc', "", None, "plain"]
    table = pl.DataFrame({"text": texts, "number": [-0.1 - 0.2, None] * 4, "flag": [True, False] * 4})
    assert table_lines(table) == csv_lines(table.iter_rows())


def assert_files_hold_the_frames(service, batch):
    path = f"/batches/{batch}/frames"
    page, workbook = service.get(path), service.http.get(path, params={"format": "xlsx"}).content
    first = service.get(path, limit=1)
    assert first["items"] + service.get(path, cursor=first["next"])["items"] == page["items"]
    from_csv = pl.read_csv(service.csv(path))
    assert from_csv["time"].to_list() == [item["time"] for item in page["items"]]
    for table in (from_csv, fastexcel.read_excel(workbook).load_sheet(0).to_polars()):
        assert table["time_h"].to_list() == [item["time_h"] for item in page["items"]]
        assert table["uncertain"].fill_null("").to_list() == [";".join(item["uncertain"]) for item in page["items"]]
        for tag, unit in page["units"].items():
            assert table[f"{tag} [{unit}]"].to_list() == [item["values"][tag] for item in page["items"]]
    assert service.csv(path, cursor=2**52).decode().splitlines() == [",".join(from_csv.columns)]


def test_files_of_estimates_and_frames_hold_what_the_pages_do(tmp_path, serve, model):
    service = serve(push_plant(tmp_path / "home"))
    service.deploy(model, "R1")
    service.post("/vessels/R1/readings", {"rows": pushed_rows(pensim_batches(1, seed=9)[0])[:30]})
    path = "/batches/live/estimates"
    wait_for(lambda: len(service.get(path)["items"]) >= 29 * len(model.card.analytes))
    items = service.get(path)["items"]
    first = service.get(path, limit=7)
    assert first["items"] + service.get(path, cursor=first["next"])["items"] == items

    from_csv = pl.read_csv(service.csv(path))
    from_xlsx = (
        fastexcel.read_excel(service.http.get(path, params={"format": "xlsx"}).content).load_sheet(0).to_polars()
    )
    for table in (from_csv, from_xlsx):
        assert table.columns == ["batch", *items[0]]
        for name in ("analyte", "time_h", "value", "lower", "upper", "unit", "quality", "sensor", "filled"):
            assert table[name].to_list() == [item[name] for item in items]
    times = [datetime.fromisoformat(item["time"]) for item in items]
    assert from_csv["time"].to_list() == [time.isoformat() for time in times]
    assert from_xlsx["time"].to_list() == [time.replace(tzinfo=None) for time in times]
    assert service.csv(path, analyte="none").decode().splitlines() == [",".join(from_csv.columns)]

    (tmp_path / "undated.csv").write_text("batch,time_h,ph [pH],temp [K],uncertain\nB1,0,5,298,ph;temp\nB1,1,,299,\n")
    assert not cli("import", "--online", tmp_path / "undated.csv", "--home", service.home).code
    assert_files_hold_the_frames(service, "B1")
    assert_files_hold_the_frames(service, "live")
