"""Reading uploaded batches as `softassay import` reads a folder. This runs in a worker process."""

from collections.abc import Sequence
from contextlib import chdir
from dataclasses import dataclass, field, replace
from pathlib import Path

from softassay.common.errors import TooLarge, UserError
from softassay.config.mapping import Mapping
from softassay.config.plant import Plant
from softassay.importer.condition_tables import ConditionTable
from softassay.importer.datasets import Dataset
from softassay.importer.exports.files import ExportFile
from softassay.importer.exports.reading import export_among, read_export
from softassay.importer.folders import starts_in
from softassay.importer.grids import read_grids
from softassay.importer.questions import Choice, OpenQuestion, Place, without_advice
from softassay.importer.tables import Table, read_tables
from softassay.importer.uploads import shapes_of, with_usual_answers
from softassay.lab.profiles.matching import encodings_of, matches
from softassay.lab.profiles.queries import Profile
from softassay.lab.uploads.lab_files import LabFile
from softassay.lab.uploads.receipt import Question
from softassay.offline.importing import PreparedImport
from softassay.offline.spectra_import import SeveralProbes
from softassay.offline.uploading import ProfiledFile
from softassay.offline.uploads.answers import FileRole, ImportAnswers
from softassay.offline.uploads.file_names import write_files
from softassay.offline.uploads.file_roles import role_by_content, role_by_name, spectra_role

MAX_VALUES = 20_000_000
# Files that are in no folder and make one batch together are named after this folder, until a person names them.
FOLDER = "Imported"


@dataclass
class UploadedFile:
    """One file, and how it was read."""

    name: str
    role: FileRole
    why: str
    """What decided its role."""
    decisions: list[str] = field(default_factory=list)
    """What decided its reading, such as the decimal mark."""
    profile: str | None = None
    columns: list[str] = field(default_factory=list)
    """Of a metadata table, those that `mapping.conditions` can choose."""
    error: str | None = None


@dataclass
class UploadReading:
    """What came of reading the files. There is no `prepared` import while a question or an error is in the way."""

    files: list[UploadedFile] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    needs_start: str | None = None
    error: str | None = None
    notes: list[str] = field(default_factory=list)
    file_of_table: dict[str, str] = field(default_factory=dict)
    prepared: PreparedImport | None = None

    @property
    def obstacles(self) -> list[str]:
        errors = (self.error, *(file.error for file in self.files))
        return [*filter(None, errors), *(question.text for question in self.questions)]


@dataclass
class _Reader:
    """Reads the files in the working directory, so that every message names a file as its owner does."""

    plant: Plant
    given: Mapping
    answers: ImportAnswers
    profiles: Sequence[Profile]
    reading: UploadReading = field(default_factory=UploadReading)
    own_mappings: dict[Path, Mapping] = field(default_factory=dict)
    profiled: list[ProfiledFile] = field(default_factory=list)

    @property
    def mapping(self) -> Mapping:
        return self.plant.mapping(self.given.over(self.answers.common.settings.mapping))

    def examine(self, name: str, content: bytes) -> None:
        """Find a file's role, and read it alone, so that its faults and questions are told apart from the others'."""
        chosen = self.answers.roles.get(name)
        if chosen != "unused" and ExportFile.holding(Path(name)):
            return self.reading.files.append(UploadedFile(name, "online", "softassay exported it"))
        known = (
            (chosen, "as answered") if chosen else spectra_role(Path(name), self.mapping) or role_by_name(Path(name))
        )
        file = UploadedFile(name, *(known or ("online", "nothing shows otherwise")))
        self.reading.files.append(file)
        try:
            if file.role == "online":
                tables = self._read_tables(file, LabFile(name, content, self.plant, self.given), is_log=True)
                if not known:
                    file.role, file.why = role_by_content(tables, self.plant)
            if file.role == "assays":
                self._read_lab_file(file, content)
            elif file.role == "metadata":
                grid = read_grids(name, content, self.mapping)[0]
                file.columns = [each.name for each in ConditionTable.of(Place(name), grid, self.mapping).columns]
        except UserError as error:
            file.error = self._ask_or_describe(error)

    def join(self) -> None:
        """Read all files together, and make their batches."""
        try:
            dataset = self._dataset()
            if len(dataset.online.rows) * len(dataset.online.units) > MAX_VALUES:
                raise TooLarge(f"the batches have more than {MAX_VALUES:,} readings; import them in parts")
            answers = self.answers
            self.reading.prepared = PreparedImport.of(
                self.plant, dataset, answers.recipe, self.profiled, answers.common, answers.probe
            )
        except SeveralProbes as several:
            choices = [Choice(name, {"probe": name}) for name in several.probes]
            self.reading.questions.append(Question("probe", "Which probe are the spectra from?", choices))
        except UserError as error:
            self.reading.error = self._ask_or_describe(error)
        else:
            self.reading.notes = dataset.notes

    def _dataset(self) -> Dataset:
        online, metadata, mapping = self._paths("online"), self._paths("metadata"), self.mapping
        spectra = self._paths("spectra")
        if not online and not spectra:
            raise UserError("none of the files holds online readings or spectra; add them, or say which file has them")
        conditions = self._paths("conditions") + (metadata if mapping.conditions else [])
        assays, additions = self._paths("assays"), self._paths("additions")
        if export := export_among([*online, *assays, *additions, *conditions, *spectra]):
            exported = read_export(export, mapping)
            self.reading.file_of_table |= {table.name: str(export.path) for table in exported.lab_tables}
            return exported
        dataset = Dataset.read(online, assays, additions, mapping, conditions, self.own_mappings, metadata, spectra)
        dataset.notes.extend(
            f"{path} gives no start of these batches; it needs columns named batch and start"
            for path in metadata
            if not starts_in([path], dataset.names, mapping)
        )
        if names := dataset.without_online_data():
            dataset.notes.append(f"there is no online data for {names}")
        return dataset

    def _paths(self, role: FileRole) -> list[Path]:
        return [Path(file.name) for file in self.reading.files if file.role == role]

    def _read_tables(self, file: UploadedFile, source: LabFile, is_log: bool = False) -> list[Table]:
        source, path = replace(source, answered=self.answers.given), Path(file.name)
        tables, _, mapping = with_usual_answers(
            lambda mapping: read_tables(str(path), source.content, mapping, is_log),
            source.mapping,
            source.answers.settings.usual.given,
        )
        self.own_mappings[path] = mapping
        self.reading.file_of_table |= {table.name: str(path) for table in tables}
        file.decisions = list(dict.fromkeys(str(each) for table in tables for each in table.findings.decisions))
        if source.match:
            file.profile, answers = source.match.profile.name, replace(source.answers, asking=self.answers.asking)
            self.profiled.append(ProfiledFile(path, file.profile, mapping, answers, {each.name for each in tables}))
        return tables

    def _read_lab_file(self, file: UploadedFile, content: bytes) -> None:
        """Read it with the profile that was chosen for it, or else with the one that fits."""
        chosen, found = self.answers.profiles, []
        if chosen.get(file.name, bool(self.profiles)):
            shapes = shapes_of(file.name, content, self.mapping, encodings_of(self.profiles))
            found = matches(self.profiles, shapes, chosen.get(file.name))
        if len(found) > 1:
            choices = [Choice(each.profile.name, {"profiles": {file.name: each.profile.name}}) for each in found]
            choices.append(Choice("Another instrument", {"profiles": {file.name: None}}))
            text = f"Files like {file.name} come from several instruments. Which is it from?"
            self.reading.questions.append(Question("instrument", text, choices))
        else:
            self._read_tables(file, LabFile(file.name, content, self.plant, self.given, next(iter(found), None)))

    def _ask_or_describe(self, error: UserError) -> str | None:
        """Add the question that an error puts. Of any other error, return the message."""
        if not isinstance(error, OpenQuestion) or not error.question.choices:
            return without_advice(error)
        asked = error.question
        if asked.kind == "start":
            (self.reading.needs_start,) = asked.choices[0].answer["starts"]
            if asked.place:  # No file suggests a start, and the choice is only an example for a mapping.
                asked = replace(asked, choices=())
        question = Question.of(asked)
        # Like files raise like questions, and one answer settles them all.
        if all(question.choices != other.choices for other in self.reading.questions):
            self.reading.questions.append(question)
        return None


def read_uploaded_batches(
    scratch: Path,
    contents: dict[str, bytes],
    plant: Plant,
    given: Mapping,
    answers: ImportAnswers,
    profiles: Sequence[Profile],
) -> UploadReading:
    """Read files, by their checked names, in the empty folder `scratch`."""
    write_files(scratch / FOLDER, contents)
    reader = _Reader(plant, given, answers, profiles)
    with chdir(scratch / FOLDER):
        for name in sorted(contents):
            reader.examine(name, contents[name])
        if not reader.reading.obstacles:
            reader.join()
    return reader.reading
