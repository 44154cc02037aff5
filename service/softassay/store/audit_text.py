"""The text in which an audit entry is searched.

It is stored with the entry, because SQLite knows letter case only for ASCII and PostgreSQL only for its locale.
"""

from collections.abc import Iterator, Mapping

from sqlalchemy.engine.default import DefaultExecutionContext

from softassay.common.folding import fold

SEARCHED = "who", "action", "subject", "old", "new", "reason"


def has_value(value: object) -> bool:
    return value not in (None, "", [], (), {})


def _words(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from _words([[key, each] for key, each in value.items() if has_value(each)])
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _words(each)
    elif value is not None:
        yield str(value)


def search_text(context: DefaultExecutionContext) -> str:
    """Return the text for the row that is being inserted."""
    row = context.get_current_parameters()  # type: ignore[no-untyped-call]
    # A file's heading may hold a NUL, which PostgreSQL takes in JSON but not in text.
    return fold(" ".join(_words([row.get(column) for column in SEARCHED]))).replace("\0", " ")
