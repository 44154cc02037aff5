"""The names of the signals that carry conditions. Each holds the unit too, so that a journalled value keeps its own."""

PREFIX, SEPARATOR = "condition\t", "\t"


def condition_channel(name: str, unit: str | None) -> str:
    return f"{PREFIX}{name}{SEPARATOR}{unit or ''}"


def is_condition(channel: int | str) -> bool:
    return isinstance(channel, str) and channel.startswith(PREFIX)


def name_and_unit_of(channel: str) -> tuple[str, str | None]:
    name, _, unit = channel.removeprefix(PREFIX).partition(SEPARATOR)
    return name, unit or None
