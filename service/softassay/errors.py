"""Mistakes that a user can cure. Each message names the cause and the cure, and is shown without a traceback."""


class UserError(ValueError):
    """The input is wrong."""


class NotFound(UserError):
    """The thing named does not exist."""


class Conflict(UserError):
    """The request is well formed but contradicts what is stored."""
