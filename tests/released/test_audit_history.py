"""The entries that a release wrote can be searched, and are tied to their batches, samples and results."""

import pytest

from released_homes import RELEASES, copy_home
from support import new_home


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_old_entries_are_found_and_have_their_histories(release, tmp_path, serve):
    copy_home(release, home := new_home(tmp_path / "home"))
    service = serve(home)

    def actions(**filters):
        return [each["action"] for each in service.get("/audit", **filters)["items"][::-1]]

    assert actions(search="CONTAMINATED") == ["training ordered"]
    assert actions(search="foam 37 °c", batch_id=service.get("/batches/running")["id"]) == ["note added"]
    results = service.get("/assays", batch="running")["items"]
    assert {each["time_h"]: actions(assay_id=each["id"]) for each in results if each["analyte"] == "biomass"} == {
        24: ["assay entered", "assay corrected"],
        48: ["assay entered", "assay voided"],
        60: ["assay entered"],
        72: ["sample logged", "assay entered"],
        96: ["assay entered", "assay accepted"],
    }
