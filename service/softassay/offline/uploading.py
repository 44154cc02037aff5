"""Lab files from the command line, read with the profiles that were saved in the console."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from softassay.config.mapping import Mapping
from softassay.config.plant import Plant
from softassay.importer.exports.files import ExportFile
from softassay.importer.folders import list_files, read_bytes
from softassay.importer.uploads import Reading, read_lab_file, shapes_of
from softassay.lab.profiles.matching import encodings_of, matches, only_match
from softassay.lab.profiles.queries import Profile
from softassay.lab.uploads.answers import Answers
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


@dataclass(frozen=True)
class ProfiledFile:
    """An import's lab file that has a profile."""

    path: Path
    profile: str
    mapping: Mapping
    answers: Answers
    table_names: set[str]


def profiled_files(
    paths: Sequence[Path], plant: Plant, given: Mapping, profiles: Sequence[Profile], name: str | None
) -> list[ProfiledFile]:
    """Those of the lab files and folders' files that have a profile."""
    found = []
    paths = [path for path in paths if not ExportFile.holding(path)]
    for path in list_files(paths, lab=True) if profiles or name else ():
        file = with_profile(path, plant, given, profiles, name)
        if file.match:
            reading = read(path, file)
            names = {table.name for table in reading.tables}
            found.append(ProfiledFile(path, file.match.profile.name, reading.mapping, file.answers, names))
    return found
