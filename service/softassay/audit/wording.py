"""An audit entry's values as a person reads them."""

import re
from collections.abc import Mapping
from datetime import datetime, tzinfo
from typing import Any

from softassay.common import times
from softassay.store.audit_text import has_value

# The keys that are not plain words, each with its label and its value's unit.
LABELS = {
    "after_feed": ("after a feed", ""),
    "dead_band": ("dead band", ""),
    "delay_s": ("delay", "s"),
    "from_h": ("from age", "h"),
    "sha256": ("checksum", ""),
    "time_h": ("age", "h"),
}
# Earlier releases recorded these times in milliseconds.
TIME_KEYS = "before", "until"
UTC_TIME = re.compile(r"[12]\d{3}-\d\d-\d\d \d\d:\d\d:\d\d UTC")


def _in_words(value: object) -> str:
    if not has_value(value):
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, dict):
        return ", ".join(f"{key} ({_in_words(each)})" for key, each in value.items())
    return ", ".join(map(_in_words, value)) if isinstance(value, list) else str(value)


def _line(key: str, value: object, zone: tzinfo) -> str:
    if key in TIME_KEYS and isinstance(value, int):
        value = times.show(value, zone)
    elif key in TIME_KEYS and isinstance(value, str) and UTC_TIME.fullmatch(value):
        value = times.show(times.from_aware(datetime.fromisoformat(value.replace(" UTC", "Z"))), zone)
    label, unit = LABELS.get(key, (key, ""))
    return f"{label}: {_in_words(value)} {unit if has_value(value) else ''}".rstrip()


def lines(values: Mapping[str, Any] | None, other: Mapping[str, Any] | None, zone: tzinfo) -> list[str]:
    """Return a line for each of an entry's old or new values. An empty one is left out, unless `other` has a value."""
    return [
        _line(key, value, zone)
        for key, value in (values or {}).items()
        if has_value(value) or has_value((other or {}).get(key))
    ]
