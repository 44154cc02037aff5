"""Describing a server's node as an option for a line of the draft."""

from softassay.drafting.lines import Option, Settings
from softassay.sources.opcua.browsing import Variable


def option_for(name: str, node: Variable, settings: Settings, caution: str = "") -> Option:
    """`name` is the node's within its vessel. The remark shows what a person needs to recognise it."""
    value = f"{node.value:.5g}" if isinstance(node.value, float) else f"{node.value!r:.30}"
    described = f"{name} ({node.description:.60})" if node.description.strip() not in ("", node.path[-1]) else name
    present = node.status or f"{value} {node.unit or ''}".strip()
    return Option(settings, f"{described}, now {present}{caution}", name)
