import io
import re

import polars as pl
import pytest

from support import T0, Running, push_plant, refusal


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    running = Running(push_plant(tmp_path_factory.mktemp("parameters") / "home"))
    running.post("/batches", {"name": "B1", "vessel": "R1", "start": T0.isoformat()})
    yield running
    running.kill()


def test_every_route_refuses_an_unknown_query_parameter_and_names_its_own(service):
    paths = service.get(f"{service.url}/openapi.json")["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path.startswith("/api/v1")]
    assert len(routes) > 60
    for method, path in routes:
        url = service.url + re.sub(r"\{\w+\}", "1", path)
        detail = refusal(service.http.request(method, url, params={"colour": "red"}), 422)
        known = sorted(each["name"] for each in paths[path][method].get("parameters", []) if each["in"] == "query")
        assert detail == f"this route has no query parameter 'colour'; it takes {', '.join(known) or 'none'}"


def test_the_list_of_assays_comes_as_a_file_with_all_its_pages(service):
    for age in (1, 2, 3):
        service.post("/assays", {"batch": "B1", "time_h": age, "analyte": "glucose", "value": age / 2})
    table = pl.read_csv(io.BytesIO(service.csv("/assays", batch="B1", limit=2)))
    assert sorted(table.select("time_h", "value").rows()) == [(1, 0.5), (2, 1), (3, 1.5)]
    workbook = service.http.get("/assays", params={"format": "xlsx"}).content
    assert pl.read_excel(workbook)["value"].sum() == 3


@pytest.mark.parametrize("blank", [" ", "\t\n", "\u00a0\u200b"])
def test_blank_notes_and_reasons_are_refused(service, blank):
    assert "text: it is blank" in refusal(service.http.post("/batches/B1/notes", json={"text": blank}), 422)
    assert "reason: it is blank" in refusal(service.http.post("/assays/1/void", json={"reason": blank}), 422)
