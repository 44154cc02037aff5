"""The shape of a file, by which another file of its kind is recognised."""

from softassay.config.mapping import Mapping, key_of
from softassay.importer.grids import read_grids
from softassay.importer.headers import column_of, head_of, header_candidates
from softassay.importer.layouts import as_table


def headings_of(name: str, content: bytes, mapping: Mapping) -> list[str]:
    """The sorted keys of a file's headings. Of the mapping, only the encoding counts."""
    keys: set[str] = set()
    for grid in read_grids(name, content, mapping):
        head = head_of(as_table(grid).cells)
        rows = [head[index] for index in header_candidates(head)]
        placing = (row for row in rows if {column_of("", cell, Mapping()).role for cell in row} & {"time", "sample"})
        keys |= set(map(key_of, next(placing, rows[0] if rows else [])))
    return sorted(keys - {""})
