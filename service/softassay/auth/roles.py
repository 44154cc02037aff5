"""Who may do what."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    VIEWER = "viewer"
    OPERATOR = "operator"
    ANALYST = "analyst"
    ENGINEER = "engineer"
    ADMINISTRATOR = "administrator"

    def covers(self, needed: "Role") -> bool:
        """Say whether this role may do the work of `needed`. An engineer may do an operator's and an analyst's."""
        if needed in (self, Role.VIEWER) or self is Role.ADMINISTRATOR:
            return True
        return self is Role.ENGINEER and needed is not Role.ADMINISTRATOR


@dataclass(frozen=True)
class Caller:
    """The user or API token behind a request."""

    name: str
    role: Role
    user_id: int | None = None
    """None for an API token."""
    expires_at: int | None = None
