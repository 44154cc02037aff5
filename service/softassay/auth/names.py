"""What may name a user or an API token. The audit trail shows these names, so each must look like itself alone."""

import re
import unicodedata

from softassay.common.errors import UserError
from softassay.common.folding import fold

MAX_USER_NAME, MAX_TOKEN_NAME = 100, 200
# There are no brackets among these, so that nobody passes for a token or the command line.
PUNCTUATION = " _.@'-\N{RIGHT SINGLE QUOTATION MARK}\N{MIDDLE DOT}\N{KATAKANA MIDDLE DOT}"
# The letters and marks that Unicode lists as Default_Ignorable_Code_Point, such as fillers and variation selectors.
INVISIBLE = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def key_of(name: str) -> str:
    """Return the form in which users' names are compared."""
    return fold(name).strip()


def _visible(name: str, max_length: int) -> str:
    """Return a name in Unicode's composed form and without surrounding spaces, or refuse it."""
    spaced = "".join(" " if unicodedata.category(character) == "Zs" else character for character in name)
    name = unicodedata.normalize("NFC", spaced).strip(" ")
    for character in name:
        if not character.isprintable() or INVISIBLE.match(character):
            raise UserError(f"the name holds the invisible character U+{ord(character):04X}; type it again by hand")
    if not name:
        raise UserError("the name is blank; type some text")
    if len(name) > max_length:
        raise UserError(f"the name has {len(name)} characters; use up to {max_length}")
    return name


def user_name(given: str) -> str:
    """Return a new user's name as it is stored. It may be in any script."""
    name = " ".join(_visible(given, MAX_USER_NAME).split())
    allowed = all(each in PUNCTUATION or unicodedata.category(each)[0] in "LMN" for each in name)
    if not allowed or not re.match(r"\w", name):
        raise UserError(
            f"{name!r} cannot name a user; begin with a letter or digit, and use only those, spaces and . @ ' - _"
        )
    return name


def token_name(given: str) -> str:
    """Return a new token's name as it is stored."""
    name = _visible(given, MAX_TOKEN_NAME)
    # A browser takes these for steps of a path, so the console could not revoke the token.
    if name in (".", ".."):
        raise UserError(f"{name!r} cannot name a token; name it after the program that will use it")
    return name
