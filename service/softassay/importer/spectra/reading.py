"""Finding files of spectra, and reading each in whatever form it has."""

import glob
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from softassay.common.errors import UserError
from softassay.common.wording import first_few
from softassay.config.mapping import Mapping
from softassay.importer.folders import LAB_FILE, METADATA_FILE, SUFFIXES, read_bytes
from softassay.importer.grids import PARQUET_MARK, XLS_START, ZIP_START, as_utf8, check_file_size, read_grids
from softassay.importer.questions import Place
from softassay.importer.spectra import instruments, upright, wide
from softassay.importer.spectra.named import NamedSpectrum
from softassay.importer.spectra.wide import StandardsTable, TimedSpectra

MAX_FILES = 50_000
Found = TimedSpectra | StandardsTable | NamedSpectrum


class NoSpectra(UserError):
    """The file has none of the forms of spectra."""


@dataclass
class SpectraFiles:
    """What some files hold, before the spectra have their batches and ages."""

    timed: list[tuple[Path, TimedSpectra]] = field(default_factory=list)
    named: list[tuple[Path, NamedSpectrum]] = field(default_factory=list)
    standards: list[StandardsTable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def paths(self) -> list[Path]:
        """The files that have spectra of batches."""
        return list(dict.fromkeys([path for path, _ in self.timed] + [path for path, _ in self.named]))


def read_spectra(
    spectra: Sequence[Path], standards: Sequence[Path], mapping: Mapping, others: Sequence[Path] = ()
) -> SpectraFiles:
    """Read files, folders or patterns. The files `others` hold something else, and are passed over in a folder."""
    files, size, passed_over = SpectraFiles(), 0, []
    seen = {path.resolve() for path in others} - {path.resolve() for path in (*spectra, *standards)}
    for given, are_standards in (*((path, True) for path in standards), *((path, False) for path in spectra)):
        count = 0
        for path in _files_of(given):
            count += 1
            if (resolved := path.resolve()) in seen:
                continue
            seen.add(resolved)
            try:
                contents = read_file(path, mapping, are_standards)
            except NoSpectra:
                if not given.is_dir() or not _may_lie_beside(path):
                    raise
                passed_over.append(path)
                count -= 1
                continue
            for found in contents:
                size += found.block.intensities.size
                if isinstance(found, StandardsTable):
                    files.standards.append(found)
                    files.notes += found.notes
                    if not are_standards:
                        files.notes.append(f"{found.sheet.name} has no batch or time, and is read as standards")
                elif isinstance(found, TimedSpectra):
                    files.timed.append((path, found))
                    files.notes += found.table.notes
                elif are_standards:
                    raise UserError(f"{path} has no concentrations; standards are a table of <analyte>...,<channel>...")
                else:
                    files.named.append((path, found))
            wide.check_size(str(given), size)
        if not count:
            raise UserError(f"{given} has no file of spectra")
    if passed_over:
        files.notes.append(f"passed over, because they hold no spectra: {first_few(list(map(str, passed_over)), 3)}")
    return files


def _may_lie_beside(path: Path) -> bool:
    """Whether a file in a folder of spectra is plainly something else, and not a damaged spectrum."""
    if LAB_FILE.search(path.stem) or METADATA_FILE.search(path.stem):
        return True
    return not any(character.isdigit() for character in path.stem)


def _files_of(path: Path) -> list[Path]:
    """Return the file itself, the files in and below a folder, or those that fit a pattern such as runs/*/*.spc."""
    if path.is_dir():
        found = [
            file
            for file in path.rglob("*")
            if file.suffix.lower() in (*SUFFIXES, *instruments.SUFFIXES, ".asc", ".dpt", ".prn")
            and not any(part.startswith((".", "~")) for part in file.relative_to(path).parts)
            and file.is_file()
        ]
    elif not path.exists() and glob.has_magic(str(path)):
        found = [file for each in glob.glob(str(path), recursive=True) for file in _files_of(Path(each))]  # noqa: PTH207
    else:
        return [path]
    if len(found) > MAX_FILES:
        raise UserError(f"{path} has more than {MAX_FILES:,} files; give fewer, or export the spectra as one table")
    return sorted(found)


def holds_spectra(path: Path, mapping: Mapping) -> bool:
    """Whether a file is an instrument's, or has a row for each spectrum. Other forms cannot be told from readings."""
    if path.suffix.lower() in instruments.SUFFIXES:
        return True
    try:
        return any(not isinstance(found, NamedSpectrum) for found in read_file(path, mapping))
    except NoSpectra:
        return False


def read_file(path: Path, mapping: Mapping, are_standards: bool = False) -> list[Found]:
    """Read one file. Raises NoSpectra if it holds something else."""
    content = read_bytes(path)
    check_file_size(str(path), content)
    if path.suffix.lower() in instruments.SUFFIXES:
        return list(instruments.read_instrument_file(path, content))
    if not (found := list(_from_tables(path, content, mapping, are_standards))):
        raise NoSpectra(
            f"{path} holds no spectra; expected the columns batch, time_h and at least 8 wavenumbers or wavelengths, "
            "or one spectrum in two columns"
        )
    return found


def _from_tables(path: Path, content: bytes, mapping: Mapping, are_standards: bool) -> Iterator[Found]:
    name, table = str(path), None
    if content.startswith(PARQUET_MARK):
        table = wide.from_parquet(name, content)
    elif not content.startswith((ZIP_START, XLS_START)):
        content, encoding = as_utf8(name, content, mapping)
        mapping = mapping.model_copy(update={"encoding": "utf_8"})
        # Where the mapping has decimal commas, a point may group thousands, so no number is plain.
        if mapping.decimal != "," and not upright.has_keys_down(content, mapping):
            if spectrum := upright.from_plain_pairs(name, path.stem, content, mapping):
                yield spectrum
                return
            table = wide.from_plain_text(name, content, encoding)
            table = None if table and upright.has_axis_heading(table) else table
        content = content if table else upright.with_tabs(content)
    if table:
        yield wide.read_wide(Place(name), table, mapping, are_standards)
        return
    grids = read_grids(name, content, mapping, wide.MAX_WIDTH) if content.strip() else []
    for grid in grids:
        place = Place(name, grid.sheet if len(grids) > 1 else None)
        if (table := upright.transposed(place, grid, mapping)) or (
            (table := wide.from_grid(grid)) and not upright.has_axis_heading(table)
        ):
            yield wide.read_wide(place, table, mapping, are_standards)
        else:
            yield from upright.named_spectra(place, place.sheet or path.stem, grid, mapping) or ()
