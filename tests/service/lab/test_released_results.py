"""Results that were stored in database format 0001 can be put right like any others."""

from released_homes import RELEASES, copy_home
from softassay.batches import editing
from softassay.batches import queries as batches
from softassay.common.times import HOUR
from softassay.importer.tables import read_tables
from softassay.lab.assays import queries as assays
from softassay.lab.samples import queries as samples
from softassay.lab.uploads.entry import enter_assays
from softassay.lab.uploads.queries import find_original
from softassay.store.home import Home
from support import connected


def test_they_have_their_samples_and_reasons_and_their_file_does_not_double_them(tmp_path):
    home = copy_home(RELEASES[0].with_name("9afca3e"), tmp_path / "home")
    plant = Home(home).plant
    with connected(home, writing=True) as db:
        (sample,) = samples.named(db, ["s-1"])
        (result,) = assays.current_of_samples(db, [sample.id])
        assert (result.analyte, result.value) == ("biomass", 8.41)
        assert [each.void_reason for each in assays.list_assays(db, status="void")] == ["wrong vessel"]

        batch = batches.find(db, "running")
        editing.edit(db, plant, batch, "test", "late", started_at=batch.started_at + HOUR)
        file = find_original(db, result.upload_id)
        tables = read_tables(file.name, file.content, plant.mapping())
        receipt = enter_assays(db, plant, tables, plant.mapping(), "test", None, result.upload_id).check()
        assert receipt.outcomes == {"unchanged": 3}
