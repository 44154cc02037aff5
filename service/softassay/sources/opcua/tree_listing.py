"""A server's tree of nodes, written as lines for plant.toml."""

import json
import re
from collections.abc import AsyncIterator, Iterator

from softassay.common.wording import toml_comment
from softassay.config.fields import RESERVED
from softassay.sources.opcua.browsing import MAX_NODES, Branch, Browser


def _quoted(text: str) -> str:
    """Quote text for TOML. A JSON string is a valid TOML string, except that TOML also escapes DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(name: str, taken: set[str]) -> str:
    """Return a key that plant.toml accepts and that is not yet in `taken`, and add it there."""
    stem = re.sub(r"\W+", "_", name).strip("_")[:90] or "tag"
    key, number = stem, 1
    while key.casefold() in taken:
        number += 1
        key = f"{stem}_{number}"
    taken.add(key.casefold())
    return key if key.isascii() else _quoted(key)


async def tree_lines(browser: Browser, source: str, start: str | None, depth: int) -> AsyncIterator[str]:
    """Yield the tree as comments, with a vessel for each object that has numeric variables."""
    vessels: set[str] = set()
    async for branch in browser.branches(start, depth):
        if len(branch.path) > 1:
            yield ""
        yield toml_comment(f"{' / '.join(branch.path)}  ({branch.node}){' …' if branch.has_more else ''}")
        if any(variable.is_numeric for variable in branch.variables):
            vessel = _key(branch.path[-1], vessels)
            yield f"[vessels.{vessel}]\nsource = {_quoted(source)}\n[vessels.{vessel}.tags]"
        for line in _tag_lines(branch):
            yield line
    if browser.stopped:
        yield toml_comment(f"Stopped after {MAX_NODES} nodes. Give the node of a branch to start from.")


def _tag_lines(branch: Branch) -> Iterator[str]:
    tags = set(RESERVED)
    for variable in branch.variables:
        shown = variable.status or f"{variable.value!r:.40}"
        if variable.range:
            shown += f", {variable.range}"
        settings = f"node = {_quoted(variable.node)}"
        if variable.is_numeric and variable.unit:
            settings += f", unit = {_quoted(variable.unit)}"
        if variable.is_spectrum:
            settings += ', kind = "spectrum"'
        line = f"{_key(variable.name, tags)} = {{ {settings} }}"
        if variable.is_numeric:
            yield f"{line}  {toml_comment(shown)}"
        elif variable.is_spectrum:
            yield toml_comment(f"{line}  if it is a probe's spectrum: {shown}")
        else:
            yield toml_comment(f"{line}  is not a number: {shown}")
