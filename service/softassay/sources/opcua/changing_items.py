"""Changing the items of a running subscription when plant.toml changes."""

from collections.abc import Collection
from dataclasses import replace

from softassay.config.plant import Plant
from softassay.sources.opcua.items import Item, items_of


def replace_targets(items: list[Item], plant: Plant, source: str, changed: Collection[str]) -> None:
    """Take the `changed` vessels out of `items`, and append new items for those that the source still has.

    An item's place in the list is its handle, so none is moved, and one may be left without targets. A node that
    another vessel reads too gets a second item, so that the other vessel's is never interrupted.
    """
    for item in items:
        item.targets = [target for target in item.targets if target.vessel not in changed]
    for item in items_of(plant, source):
        if targets := [target for target in item.targets if target.vessel in changed]:
            items.append(replace(item, targets=targets))
