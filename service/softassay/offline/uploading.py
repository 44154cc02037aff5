"""Lab files from the command line, read with the profiles that were saved in the console."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from softassay.common.errors import UserError
from softassay.config.mapping import Mapping
from softassay.config.plant import Plant
from softassay.importer.folders import list_files, read_bytes
from softassay.importer.uploads import Reading, read_lab_file, shapes_of
from softassay.lab.profiles.matching import encodings_of, matches, only_match
from softassay.lab.profiles.queries import Profile
from softassay.lab.uploads.lab_files import LabFile


def with_profile(path: Path, plant: Plant, given: Mapping, profiles: Sequence[Profile], name: str | None) -> LabFile:
    """The file with the profile of this name or, without a name, the one that fits it."""
    file = LabFile(path.name, read_bytes(path), plant, given)
    if not profiles and name is None:
        return file
    found = matches(profiles, shapes_of(str(path), file.content, file.mapping, encodings_of(profiles)), name)
    return replace(file, match=only_match(str(path), found, "name one with --profile"))


def read(path: Path, file: LabFile) -> Reading:
    return read_lab_file(str(path), file.content, file.mapping, file.answers.settings.usual.given)


def profiled_tables(
    paths: Sequence[Path], plant: Plant, given: Mapping, profiles: Sequence[Profile], name: str | None
) -> dict[str, LabFile]:
    """For an import: the file of each table that has a profile, by the table's name."""
    found: dict[str, LabFile] = {}
    for path in list_files(paths, lab=True) if profiles or name else ():
        if (file := with_profile(path, plant, given, profiles, name)).match:
            reading = read(path, file)
            # An import reads all of its files with one mapping, and a profile must not change how the others are read.
            if reading.mapping.model_dump() != plant.mapping(given).model_dump():
                raise UserError(
                    f"{path} has the profile {file.match.profile.name}, which reads it differently from the other "
                    "files. Import the batches without it, then run: softassay upload. Or give --no-profile"
                )
            found |= dict.fromkeys((table.name for table in reading.tables), file)
    return found
