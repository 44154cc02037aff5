"""Version numbers for JSON documents that are stored, and the steps that bring an old document up to date."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from softassay_models.errors import NewerFormatError

Document = dict[str, Any]
VERSION_KEY = "format"


@dataclass(frozen=True)
class StoredFormat:
    """The history of one kind of document. `upgrades[0]` turns version 1 into version 2, and so on."""

    name: str
    upgrades: Sequence[Callable[[Document], Document]] = ()

    @property
    def version(self) -> int:
        return 1 + len(self.upgrades)

    def stamp(self, document: Document) -> Document:
        """Mark a document as being of the current version."""
        return {VERSION_KEY: self.version, **document}

    def upgrade(self, stored: Document) -> Document:
        """Return a stored document in the current version, without its mark. An unmarked one is of version 1."""
        document = dict(stored)
        version = document.pop(VERSION_KEY, 1)
        if version > self.version:
            raise NewerFormatError(
                f"{self.name} has format {version}, and this release reads up to {self.version}; upgrade softassay"
            )
        for step in self.upgrades[version - 1 :]:
            document = step(document)
        return document
