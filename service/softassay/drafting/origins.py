"""Telling apart what a draft is made from: a server's address, models, and past files of each kind."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from softassay.common.errors import UserError
from softassay.importer.folders import LAB_FILE, SUFFIXES, list_files

_CONDITIONS_FILE = re.compile("conditions", re.IGNORECASE)
_ADDITIONS_FILE = re.compile("additions", re.IGNORECASE)


@dataclass
class Origins:
    """The files are as `train` takes them."""

    url: str | None = None
    models: list[Path] = field(default_factory=list)
    online: list[Path] = field(default_factory=list)
    assays: list[Path] = field(default_factory=list)
    conditions: list[Path] = field(default_factory=list)
    additions: list[Path] = field(default_factory=list)

    @classmethod
    def of(cls, words: Sequence[str], assays: Sequence[Path], conditions: Sequence[Path]) -> "Origins":
        """Sort `words` by their form and name. `assays` and `conditions` are files whose names need not say so."""
        origins = cls(assays=list(assays), conditions=list(conditions))
        for word in dict.fromkeys(words):
            path = Path(word)
            if "://" in word:
                if origins.url:
                    raise UserError("a draft is made from one server; add any other to plant.toml afterwards")
                origins.url = word
            elif not path.exists():
                raise UserError(f"{word} is no file or folder; a server's address is written opc.tcp://host:port")
            elif path.is_file() and path.suffix.lower() not in SUFFIXES:
                origins.models.append(path)
            else:
                origins._add_files(path)
        if (origins.assays or origins.conditions or origins.additions) and not origins.online:
            raise UserError("none of the files has readings; name the batches' online files too")
        return origins

    def _add_files(self, path: Path) -> None:
        given = {each.resolve() for each in (*self.assays, *self.conditions)}
        for file in list_files([path], lab=None):
            if file.resolve() in given:
                continue
            if _CONDITIONS_FILE.search(file.stem):
                self.conditions.append(file)
            elif _ADDITIONS_FILE.search(file.stem):
                self.additions.append(file)
            elif path not in (kind := self.assays if LAB_FILE.search(file.stem) else self.online):
                kind.append(path)
