"""Reading a node's value as a number or a text. Each function raises ValueError, naming what it got, if it cannot."""

import math
import re
from typing import TypeGuard

from asyncua import ua

# A comma is not taken, because "1,250" may mean either of two numbers.
NUMERAL = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
# Controllers pad text to a fixed length.
PADDING = " \t\r\n\0"
MAX_TEXT_LENGTH = 190


def plain(value: object) -> object:
    """Return the text of a LocalizedText, and any other value as it is."""
    return (value.Text or "") if isinstance(value, ua.LocalizedText) else value


def element_of(value: object, element: int) -> object:
    """Return one element of an array. The first is 0."""
    if not isinstance(value, list | bytes):
        raise ValueError("its value is not an array; take element= out of the node id")
    if element >= len(value):
        raise ValueError(f"its array has {len(value)} elements, counted from 0, so there is no element {element}")
    if isinstance(value[element], list):
        raise ValueError("its array has more than one dimension, which cannot be read")
    return value[element]


def is_numeral(value: object) -> bool:
    """Return whether the value is a number written as text."""
    return isinstance(value, str) and NUMERAL.fullmatch(value.strip(PADDING)) is not None


def is_number_array(value: object) -> TypeGuard[list[float]]:
    """Return whether the value is an array of numbers with one dimension."""
    return isinstance(value, list) and set(map(type, value)) <= {float, int}


def number(value: object) -> float:
    if isinstance(value, (float, int)) and math.isfinite(value):
        return float(value)
    if isinstance(value, str) and is_numeral(value) and math.isfinite(written := float(value.strip(PADDING))):
        return written
    raise _refusal(value, "is not a finite number")


def text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int):
        raise _refusal(value, "is neither text nor a whole number")
    # Controllers show "no batch" as 0.
    return "".join(filter(str.isprintable, str(value or ""))).strip()[:MAX_TEXT_LENGTH]


def _refusal(value: object, problem: str) -> ValueError:
    if isinstance(value, list):
        return ValueError(
            "its value is an array; choose an element by putting element=0; before the node id, "
            'or read it whole with kind = "spectrum"'
        )
    return ValueError(f"its value {value!r:.40} {problem}")
