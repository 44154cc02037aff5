"""Small helpers for messages."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 vessel" or "3 vessels"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def first_few(items: Sequence[object], limit: int = 10) -> str:
    """List some items, and say how many more there are."""
    more = f"; and {len(items) - limit} more" if len(items) > limit else ""
    return "; ".join(map(str, items[:limit])) + more


def toml_comment(text: str) -> str:
    """Return `text` as a comment on one line, so that no part of it can be read as a setting."""
    return "# " + "".join(character if character.isprintable() else " " for character in text)
