"""What a running plant knows of changes that are not applied yet, so that its messages can be true."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

P = TypeVar("P")


def not_applied(subject: str) -> str:
    return f"{subject} is in plant.toml, but the file is not applied yet; ask an administrator to apply it"


@dataclass
class Unapplied(Generic[P]):
    """It stays empty in a command, whose plant is the file itself."""

    edited: P | None = None
    """The plant in the file, if that is valid and differs."""
    is_invalid: bool = False
    renamed_analyte: str | None = None
    """The analyte whose stored data is being renamed just now."""

    def explain(self, subject: str, is_in: Callable[[P], object], otherwise: str) -> str:
        """Say why the running plant lacks `subject`. That is `otherwise`, unless `is_in` finds it in the file."""
        if self.edited is not None and is_in(self.edited):
            return not_applied(subject)
        if self.is_invalid:
            return f"{otherwise}; plant.toml was edited, but it is invalid and so is not applied yet"
        return otherwise
