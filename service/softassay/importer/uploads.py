"""Reading an uploaded file. This runs in a worker process, and hands back only what the service can safely hold."""

from softassay.common.errors import UserError
from softassay.config.mapping import Mapping
from softassay.importer.sheets import Sheet, as_sheet, merged
from softassay.importer.tables import Table, read_tables

MAX_CELLS = 2_000_000


def read_upload(name: str, content: bytes, mapping: Mapping) -> list[Table]:
    """The tables of an uploaded file."""
    tables = read_tables(name, content, mapping)
    _check_cells(name, sum(len(table.rows) * len(table.units or ["value"]) for table in tables))
    return tables


def read_upload_as_sheet(name: str, content: bytes, mapping: Mapping) -> Sheet:
    """The tables of an uploaded file, joined into one sheet."""
    sheet = merged([as_sheet(table, holding=False) for table in read_upload(name, content, mapping)], holding=False)
    _check_cells(name, len(sheet.rows) * len(sheet.units))
    return sheet


def _check_cells(name: str, cells: int) -> None:
    if cells > MAX_CELLS:
        raise UserError(f"{name} has more than {MAX_CELLS:,} cells; upload it in parts")
