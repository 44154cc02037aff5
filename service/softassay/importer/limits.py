"""Limits on the size of a table. Each is checked before the table's cells are allocated."""

from dataclasses import dataclass

from softassay.common.errors import UserError

MAX_ROWS, MAX_COLUMNS = 20_000_000, 2000


class TooWide(UserError):
    """A text table has too many columns, or one line far more than the others."""


@dataclass(frozen=True)
class CellBudget:
    """How many cells a table may have. An empty cell takes memory too, so the number grows with the filled ones."""

    free: int
    per_filled_cell: int

    def allows(self, cells: int, filled: int) -> bool:
        return cells <= self.free + self.per_filled_cell * filled


# A cell takes up to 100 bytes while a workbook is read, and 8 as a number.
TEXT_CELLS = CellBudget(free=4_000_000, per_filled_cell=20)
NUMBER_CELLS = CellBudget(free=20_000_000, per_filled_cell=200)


def check_numbers(name: str, rows: int, columns: int, values: int, cure: str) -> None:
    """Refuse to spread a number of `values` over a table that would be large and almost empty."""
    if not NUMBER_CELLS.allows(rows * columns, values):
        raise UserError(
            f"{name}: {values:,} values would be spread over {rows:,} rows and {columns:,} columns, "
            f"which leaves too many cells empty; {cure}"
        )
