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
        """Operators and analysts each have their own work; an engineer may do both."""
        if needed in (self, Role.VIEWER) or self is Role.ADMINISTRATOR:
            return True
        return self is Role.ENGINEER and needed is not Role.ADMINISTRATOR


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    user_id: int | None = None
    """None for an API token."""
    expires_at: int | None = None
