"""What a batch may be called, and which spellings are the same name."""

import unicodedata

MAX_LENGTH = 200
# The routes below a batch. A name may hold slashes, but "x/notes" would be taken for the notes of batch x.
ROUTE_WORDS = frozenset(
    {
        *("additions", "assays", "comparison", "conditions", "estimates", "explanation", "forecast", "frames"),
        *("notes", "report", "spectra", "trend"),
        *("confirm", "discard", "end", "merge", "reopen", "restore", "split"),
    }
)


def tidy_name(name: str) -> str:
    """Return the name without surrounding or repeated spaces, and with each accented letter written in one way."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def name_key(name: str) -> str:
    """Return what all spellings of one name have in common: "H1", "H1 " and "h1" have the same key."""
    return tidy_name(name).casefold()


def name_problem(name: str) -> str | None:
    """Say why a tidy name cannot be a batch's, if it cannot."""
    if not 0 < len(name) <= MAX_LENGTH or not name.isprintable():
        return f"use 1 to {MAX_LENGTH} printable characters"
    parts = name.split("/")
    if {".", ".."}.intersection(parts):
        return "a web address cannot hold a part that is only dots, so add a letter or a digit"
    if word := next((part for part in parts[1:] if part in ROUTE_WORDS), None):
        return f"/{word} has a meaning in a batch's web address, so use another sign than the slash"
    return None


def usable_name(given: str) -> str:
    """Return the name for a control system's id, which cannot be refused: "x/notes" gives "x_notes"."""
    printable = "".join(letter if letter.isprintable() else " " for letter in given)
    name = tidy_name(tidy_name(printable)[:MAX_LENGTH])
    if name_problem(name) is None:
        return name
    return name.replace("/", "_") if "/" in name else f"_{name}"
