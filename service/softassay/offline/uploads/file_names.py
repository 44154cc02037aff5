"""Keeping uploaded files in a folder of their own. A name is the caller's text, so it is checked before it is used."""

import re
from collections.abc import Sequence
from pathlib import Path

from softassay.common.errors import TooLarge, UserError

MAX_FILES, MAX_DEPTH, MAX_PART_BYTES = 500, 8, 200
_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f\x7f\\:*?"<>|]')


def checked_names(given: Sequence[str]) -> list[str]:
    """Return each name as a relative path with slashes, or refuse one that could lead out of a folder."""
    if len(given) > MAX_FILES:
        raise TooLarge(f"these are more than {MAX_FILES} files; import them in parts")
    names: dict[str, str] = {}
    for name in given:
        parts = [_NOT_IN_A_NAME.sub("_", part) for part in name.split("/")]
        if any(not part.strip(". ") for part in parts):
            raise UserError(f"{name!r} cannot be a file's name; give its folders and its name, as in F4/online.csv")
        if len(parts) > MAX_DEPTH or any(len(part.encode()) > MAX_PART_BYTES for part in parts):
            raise UserError(
                f"{name[:80]!r} is too long: a name has up to {MAX_DEPTH} parts of {MAX_PART_BYTES} bytes; shorten it"
            )
        checked = "/".join(parts)
        if checked.casefold() in names:
            raise UserError(f"two files are named {checked}; choose the folder that holds their folders instead")
        names[checked.casefold()] = checked
    return list(names.values())


def write_files(folder: Path, contents: dict[str, bytes]) -> None:
    """Write files into a new folder, under names from `checked_names`."""
    folder.mkdir()
    for name, content in contents.items():
        path = (folder / name).resolve()
        if not path.is_relative_to(folder.resolve()):  # Windows takes some names, such as NUL, for devices.
            raise UserError(f"{name} cannot be a file's name here; rename it")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(content)
        except (FileExistsError, NotADirectoryError):
            raise UserError(f"{name} has the name of another file or folder; rename one of them") from None
