"""The form in which people's texts are compared."""

import unicodedata


def fold(text: str) -> str:
    """Return a text without its differences of letter case, Unicode spelling and apostrophe."""
    return unicodedata.normalize("NFKC", text).casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
