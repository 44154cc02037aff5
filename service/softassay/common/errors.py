"""Mistakes that a user can cure. Each message names the cause and the cure, and is shown without a traceback."""


class UserError(ValueError):
    """The input is wrong."""


class NotFound(UserError):
    """The thing that was named does not exist."""


class Conflict(UserError):
    """The request is well formed but contradicts what is stored."""


class TooMany(UserError):
    """A limit on rate or number is reached; the same request will work later."""


class NotSignedIn(UserError):
    """The caller is not known."""


class Forbidden(UserError):
    """The caller is known, but may not do this."""


class Unavailable(UserError):
    """The service cannot store anything just now."""


class TooLarge(UserError):
    """The request is over a limit of size."""


def cause_of(problem: object) -> str:
    """Describe a problem on one line.

    For a database error this is the driver's message, since SQLAlchemy's own text repeats the whole statement.
    """
    return " ".join(str(getattr(problem, "orig", problem)).split()) or type(problem).__name__
