"""Small helpers for messages."""


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 vessel" or "3 vessels"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
