"""Finding entries in the audit trail, and reading them."""

from datetime import datetime, timedelta
from unittest.mock import patch

import polars as pl
import pytest

from signing_in import signed_in
from softassay.audit import queries as audit
from softassay.common import times
from support import T0, Running, connected, push_plant, refusal


@pytest.fixture(scope="module")
def service(tmp_path_factory, backend):
    running = Running(push_plant(tmp_path_factory.mktemp("audit") / "home"))
    yield running
    running.kill()


def record(service, *entry, at="2024-01-01T12:00Z", **values):
    with (
        connected(service.home, writing=True) as db,
        patch.object(times, "now", return_value=times.from_aware(datetime.fromisoformat(at))),
    ):
        audit.record(db, *entry, **values)


def listed(service, key, **filters):
    return [each[key] for each in service.get("/audit", **filters)["items"][::-1]]


def test_search_covers_the_values_in_any_case_and_script(service):
    left_out = {"left out": {"B_7": "Überschäumt, ЗАРАЖЕНИЕ, Straße"}, "recipe": None}
    record(service, "O\u2019Brien", "training ordered", "searched", {"share": "14.25 %", "nul": "\0"}, left_out)
    for search in ("überSCHÄUMT", "U\u0308ber", "заражение", "STRASSE", "14.25 %", "b_7 o'brien"):
        assert listed(service, "subject", search=search) == ["searched"], search
    for search in ("14%25", "1_.25", "recipe", "null", "u00", "überschäumt missing"):
        assert listed(service, "subject", search=f"searched {search}") == [], search


def test_days_are_the_plants_and_the_export_has_the_same_filters(service):
    # In Berlin, 27 October 2024 had 25 hours.
    moments = "2024-10-26T21:59:59.999Z", "2024-10-26T22:00Z", "2024-10-27T22:59:59.999Z", "2024-10-27T23:00Z"
    for subject, at in zip("abcd", moments, strict=True):
        record(service, "Émile", "limits set", subject, at=at)
    record(service, "Émile", "limits removed", "e", at=moments[1])
    record(service, "Émile B", "limits set", "f", at=moments[1])
    day = {"since": "2024-10-27", "until": "2024-10-27"}
    assert listed(service, "subject", **day) == [*"bcef"]
    assert listed(service, "subject", who="éMILE", since="0001-01-01", until="9999-12-31") == [*"abcde"]
    every = day | {"who": "Émile", "action": "limits set"}
    assert pl.read_csv(service.csv("/audit", **every, limit=1))["subject"].to_list() == [*"cb"]
    workbook = service.http.get("/audit", params=every | {"format": "xlsx"}).content
    assert pl.read_excel(workbook, columns=["subject"])["subject"].to_list() == [*"cb"]
    assert "swap" in refusal(service.http.get("/audit", params=day | {"since": "2024-10-28"}), 422)
    choices = service.get("/audit/choices")
    assert "Émile B" in choices["who"] and "limits removed" in choices["action"]


def test_values_read_as_words_and_local_times(service):
    old = {"before": times.from_aware(T0), "high": 50.0, "low": None}
    new = {"until": times.show(times.from_aware(T0)), "high": None, "low": None, "delay_s": 5.0, "correction": False}
    record(service, "ann", "limits set", "worded", old, new | {"left out": {"B1": "foam", "B2": "leak"}, "on": [1, 2]})
    (entry,) = service.get("/audit", search="worded")["items"]
    assert entry["old_text"] == ["before: 2024-03-01 01:00:00 CET", "high: 50"]
    assert entry["new_text"] == [
        *("until: 2024-03-01 01:00:00 CET", "high: none", "delay: 5 s", "correction: no"),
        *("left out: B1 (foam), B2 (leak)", "on: 1, 2"),
    ]
    assert pl.read_csv(service.csv("/audit", search="worded"))["old"][0] == "; ".join(entry["old_text"])


def test_a_result_is_tied_to_its_sample_and_corrections_through_a_move(service):
    first, second = (
        service.post("/batches", {"name": name, "vessel": name, "start": T0.isoformat()}) for name in ("R1", "R2")
    )
    place = {"batch": "R1", "time_h": 2}
    entered = service.post("/assays", place | {"analyte": "biomass", "value": 12})
    alone = service.post("/assays", {"batch": "R1", "time_h": 3, "analyte": "biomass", "value": 2})
    sample = service.post("/samples", place | {"id": "S1"})["number"]
    service.post("/assays", place | {"analyte": "penicillin", "value": 0.1})
    service.post(f"/assays/{entered['id']}/correct", {"value": 1.2, "reason": "slipped digit"})
    assert service.http.patch(f"/samples/{sample}", json={"batch": "R2", "id": "S2", "reason": "mixed up"}).is_success
    moved = next(each for each in service.get("/assays", batch="R2")["items"] if each["analyte"] == "biomass")
    service.post(f"/assays/{moved['id']}/void", {"reason": "clotted"})

    history = ["assay entered", "sample logged", "assay corrected", "sample corrected", "assay voided"]
    assert listed(service, "action", assay_id=entered["id"]) == listed(service, "action", assay_id=moved["id"])
    assert listed(service, "action", assay_id=moved["id"]) == history
    assert listed(service, "sample_id", sample_id=sample) == [sample] * (len(history) + 1)
    assert listed(service, "action", batch_id=first["id"], search="mixed") == ["sample corrected"]
    assert listed(service, "reason", batch_id=second["id"], search="assay voided") == ["clotted"]
    service.post(f"/samples/{sample}/void", {"reason": "broken tube"})
    unsampled = service.post(f"/assays/{moved['id']}/correct", {"value": 1.2, "reason": "measured before"})
    assert listed(service, "action", assay_id=unsampled["id"]) == [*history, "sample voided", "assay entered"]

    service.post(f"/assays/{alone['id']}/void", {"reason": "wrong tube"})
    again = service.post(f"/assays/{alone['id']}/correct", {"value": 2, "reason": "it was right"})
    assert listed(service, "reason", assay_id=again["id"]) == [None, "wrong tube", "it was right"]
    for unknown in ("assay_id", "sample_id", "batch_id"):
        assert "there is no" in refusal(service.http.get("/audit", params={unknown: 999}), 404)


def test_a_batchs_history_survives_a_new_name_and_a_merge(service):
    def add(name, day):
        start = T0 - timedelta(days=day)
        period = {"start": start.isoformat(), "end": (start + timedelta(hours=9)).isoformat()}
        batch = service.post("/batches", {"name": name, "vessel": "R1", **period})
        service.post(f"/batches/{name}/notes", {"text": f"of day {day}"})
        return batch["id"]

    renamed = add("typo", 9)
    assert service.http.patch("/batches/typo", json={"name": "right", "reason": "mistyped"}).is_success
    other = add("typo", 8)
    assert listed(service, "new_text", batch_id=renamed, action="note added") == [["text: of day 9"]]
    assert listed(service, "reason", batch_id=renamed) == [None, None, "mistyped"]
    service.post("/batches/typo/merge", {"into": "right", "reason": "one run"})
    assert listed(service, "reason", batch_id=other) == [None, None, "one run"]
    assert listed(service, "reason", batch_id=renamed) == [None, None, "mistyped", None, None, "one run"]


def test_a_sign_out_is_recorded_once(service):
    client = signed_in(service, "leaving", "viewer")
    cookies = dict(client.cookies)
    client.delete("/session")
    client.cookies.update(cookies)
    client.delete("/session")
    service.http.delete("/session")
    assert listed(service, "who", action="signed out") == ["leaving"]
