"""Options and output that commands share. Data goes to standard output, all else to standard error."""

import functools
import getpass
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from softassay.common import times
from softassay.common.errors import UserError
from softassay.importer.limits import TooWide
from softassay_models import progress

if TYPE_CHECKING:
    from softassay.config.mapping import Mapping
    from softassay.importer.datasets import Dataset

HomeOption = Annotated[Path, typer.Option("--home", envvar="SOFTASSAY_HOME", help="The folder with plant.toml.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]
ONLINE_HELP = "Files or folders of online readings (batch,time_h,<tag>...), or an export."
Online = Annotated[list[Path], typer.Option(help=ONLINE_HELP)]
OptionalOnline = Annotated[list[Path] | None, typer.Option(help=ONLINE_HELP)]
SpectraFiles = Annotated[
    list[Path] | None,
    typer.Option(help="Tables of spectra (batch,time_h,<wavenumber>...), or a CSV, SPC or JCAMP-DX file for each."),
]
Assays = Annotated[list[Path], typer.Option(help="Files of lab results: batch,time_h,<analyte>...")]
OptionalAssays = Annotated[list[Path] | None, typer.Option(help="Files of lab results: batch,time_h,<analyte>...")]
Additions = Annotated[
    list[Path] | None, typer.Option(help="Files of additions: batch,time_h,volume,broth_volume,<analyte>...")
]
Conditions = Annotated[
    list[Path] | None, typer.Option(help="Files of what was known at inoculation: batch,<condition>...")
]
ConditionColumns = Annotated[
    list[str] | None,
    typer.Option(help="The columns of a metadata table that are conditions, as strain,cS0=initial_glucose."),
]
LabDelay = Annotated[
    str | None, typer.Option(help="Correct by assays, each known this long after sampling, such as 4h.")
]
MappingFile = Annotated[
    Path | None, typer.Option("--mapping", help="TOML that says what the files cannot, or a plant.toml.")
]
ProfileName = Annotated[
    str | None, typer.Option(help="The saved profile for the lab files. Default: the one that fits their headings.")
]
NoProfile = Annotated[bool, typer.Option("--no-profile", help="Read the lab files without a saved profile.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", min=1, max=1024, help="Processes that train at once. The result is the same."),
]
Dask = Annotated[str | None, typer.Option(help="Train on the Dask cluster with this scheduler address.")]
HERE = Path()


class ListCommand(TyperCommand):
    """Lets a repeatable option take several values at once, as a shell's `--online *.csv` gives them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        repeatable = {name for parameter in self.params if parameter.multiple for name in parameter.opts}
        wants_argument = any(parameter.param_type_name == "argument" for parameter in self.params)
        # Without a leading argument, the last word may be the command's own.
        own = len(args) - 1 if wants_argument and args and args[0].startswith("-") else None
        spread: list[str] = []
        option = None
        for index, word in enumerate(args):
            if word.startswith("-"):
                option = word if word in repeatable else None
            elif option and spread[-1] != option and index != own:
                spread.append(option)
            spread.append(word)
        return super().parse_args(ctx, spread)


def with_option_group(command: Callable[..., None]) -> Callable[..., None]:
    """Let commands share options, which Typer has no means for.

    The command's first parameter is a dataclass. Typer sees its fields as parameters, beside the command's own.
    """
    first, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(first.annotation).parameters

    @functools.wraps(command)
    def run(**given: Any) -> None:
        command(first.annotation(**{name: given.pop(name) for name in shared}), **given)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*shared.values(), *own)]
    parameters.sort(key=lambda each: each.default is not each.empty)
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def say(message: str) -> None:
    """Print a message to standard error."""
    print(message, file=sys.stderr, flush=True)


def _checked_reason(reason: str | None) -> str | None:
    """Hold a reason to the same rules as one that comes over REST."""
    if reason is None:
        return None
    from pydantic import TypeAdapter, ValidationError

    from softassay.api.fields import Reason

    try:
        return TypeAdapter[str](Reason).validate_python(reason)
    except ValidationError as error:
        raise UserError(f"--reason: {error.errors()[0]['msg']}") from None


def reason_option(help: str) -> Any:
    return typer.Option(help=help, callback=_checked_reason)


ReasonOption = Annotated[str | None, reason_option("It is recorded in the audit trail.")]


def who() -> str:
    """The name under which the audit trail records a command."""
    return f"{getpass.getuser()} (command line)"


@contextmanager
def pointing_to_spectra(paths: Sequence[Path], mapping: "Mapping") -> Iterator[None]:
    """Where a table is refused for its width because it holds spectra, name the option that takes it."""
    try:
        yield
    except TooWide:
        from softassay.importer.spectra.reading import holds_spectra

        for path in paths:
            if path.is_file() and holds_spectra(path, mapping):
                raise UserError(f"{path} holds spectra; give it with --spectra") from None
        raise


def read_dataset(
    online: Sequence[Path] | None,
    assays: Sequence[Path] | None,
    additions: Sequence[Path] | None,
    mapping: "Mapping",
    conditions: Sequence[Path] | None = None,
    lab_mappings: "dict[Path, Mapping] | None" = None,
    spectra: Sequence[Path] | None = None,
    standards: Sequence[Path] | None = None,
) -> "Dataset":
    """Read the files, or the export that they are, and show what was assumed or left out."""
    from softassay.importer.datasets import Dataset
    from softassay.importer.exports.reading import export_among, read_export

    if not online and not spectra and not standards:
        raise UserError("give the batches' readings with --online, their spectra with --spectra, or both")
    dataset: Dataset
    if export := export_among([*(online or ()), *(assays or ()), *(additions or ()), *(conditions or ())]):
        if spectra or standards:
            raise UserError("an export is read alone, without --spectra or --standards; unpack it and name its files")
        dataset = read_export(export, mapping)
    else:
        with pointing_to_spectra(online or (), mapping):
            dataset = Dataset.read(
                online or (),
                assays or (),
                additions or (),
                mapping,
                conditions or (),
                lab_mappings,
                spectra=spectra or (),
                standards=standards or (),
            )
    say_notes(dataset.notes)
    if names := dataset.without_online_data():
        say(f"warning: there is no online data{' or spectrum' if spectra else ''} for {names}")
    return dataset


def with_condition_columns(mapping: "Mapping", words: Sequence[str] | None) -> "Mapping":
    """Return the mapping with the columns that --condition-columns chooses, each given as THEIRS or THEIRS=OURS."""
    split = [item.partition("=") for item in listed(words)]
    chosen = {theirs.strip(): (ours or theirs).strip() for theirs, _, ours in split}
    return mapping.model_copy(update={"conditions": mapping.conditions | chosen})


def say_notes(notes: Sequence[str]) -> None:
    for note in notes:
        say(f"note: {note}")


@contextmanager
def saying_new_notes(dataset: "Dataset") -> Iterator[None]:
    """On leaving, show the notes that the dataset has gained meanwhile."""
    shown = len(dataset.notes)
    yield
    say_notes(dataset.notes[shown:])


def hours(duration: str | None) -> float | None:
    """A duration such as "90min", in hours."""
    return None if duration is None else times.parse_duration(duration) / times.HOUR


def listed(words: Sequence[str] | None) -> list[str]:
    """Names given as several words, or with commas."""
    return [name.strip() for word in words or () for name in word.split(",") if name.strip()]


def pairs(words: Sequence[str] | None) -> dict[str, str]:
    """Words of the form NAME=VALUE, as a dictionary."""
    split = [item.partition("=") for item in listed(words)]
    if wrong := [key for key, _, value in split if not value]:
        raise UserError(f"expected NAME=VALUE, not {wrong[0]!r}")
    return {key.strip(): value.strip() for key, _, value in split}


def _shown(cell: object) -> str:
    if cell is None:
        return "-"
    return f"{cell:.4g}" if isinstance(cell, float) else str(cell)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print rows in aligned columns."""
    cells = [list(header), *([_shown(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextmanager
def workers(jobs: int | None, dask: str | None) -> Iterator[None]:
    """Let training inside the block use `jobs` processes, or a Dask cluster."""
    from joblib import parallel_config

    if dask is None:
        with parallel_config(n_jobs=jobs, max_nbytes=None):
            yield
        return
    try:
        from distributed import Client

        client = Client(dask, timeout=10)  # type: ignore[no-untyped-call]
    except ImportError:
        raise UserError('--dask needs Dask; in the clone, run: pip install ".[dask]"') from None
    except (OSError, ValueError):
        raise UserError(f"no Dask scheduler answers at {dask}") from None
    with client, parallel_config(backend="dask", n_jobs=-1):
        yield


@contextmanager
def progress_bar(label: str) -> Iterator[None]:
    """Show the progress of training inside the block, if standard error is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(label, total=1)
        with progress.watching(lambda share: bar.update(task, completed=share)):
            yield
