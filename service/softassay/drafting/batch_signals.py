"""Finding the nodes of a vessel that show its batch: the id, the recipe, the age, inoculation and harvest."""

import re
from collections.abc import Iterator

from softassay.config.mapping import key_of
from softassay.drafting.lines import Line, Option, Settings
from softassay.drafting.node_options import option_for
from softassay.drafting.server_vessels import Nodes
from softassay.preparation.matching import MAX_ALTERNATIVES, units_fit
from softassay.preparation.tag_words import TagWords
from softassay.sources.opcua.browsing import Variable

_FOLDER = r"(batch(info|data)?|process|status|state|info)?(current|active)?"
_LABEL = r"(id|name|no|nr|number)"
_HOURS = r"(h|hrs?|hours)"
_PHASE = r".*(phase|state|step|stage)(name)?"
# For each signal, the names that leave no doubt and those that may be it. Each is matched against a name's key.
# A batch's own clock often starts hours before inoculation, so only an age is sure.
_NAMES = {
    "id": (rf"{_FOLDER}(batch|lot|charge){_LABEL}?", rf".*(batch|lot|run|experiment){_LABEL}?"),
    "recipe": (rf"{_FOLDER}recipe{_LABEL}?", rf".*(recipe|product){_LABEL}?"),
    "age": (
        rf"{_FOLDER}((culture)?age|eft|timeh|(time|hours)(since|after)inoc[a-z]*){_HOURS}?",
        rf".*(time|hours|elapsed|duration|age){_HOURS}?",
    ),
    "inoculated": (rf"{_FOLDER}(is)?inoculated", r".*(inoc[a-z]*|running|active)"),
    "harvested": (rf"{_FOLDER}(is)?harvested", r".*harvest[a-z]*"),
}
_DOUBTS = {
    "id": "which node holds the batch's id is not certain",
    "recipe": "which node holds the recipe is not certain",
    "age": "the node must count from inoculation, in the unit shown",
    "inoculated": "the test must hold from inoculation on; for a phase, put its name after equals",
    "harvested": "the test must hold from harvest on; for a phase, put its name after equals",
}


def _settings(signal: str, key: str, node: Variable) -> tuple[Settings, bool] | None:
    """The settings with which a node would give a signal, and whether they hold no guess. None if it cannot."""
    if signal in ("id", "recipe"):
        is_label = isinstance(node.value, str | int | None) and not isinstance(node.value, bool)
        return ({"node": node.node}, True) if is_label else None
    if signal != "age":
        return ({"node": node.node}, True) if isinstance(node.value, bool) else None
    if isinstance(node.value, bool) or not (node.is_numeric or node.value is None):
        return None
    if node.unit:
        return ({"node": node.node, "unit": node.unit}, True) if units_fit(node.unit, "h") else None
    return {"node": node.node, "unit": "h"}, bool(re.search(rf"{_HOURS}$|^hours", key))


def batch_lines(nodes: Nodes) -> Iterator[Line]:
    """A line for each signal that some node may give."""
    keys = {name: key_of(TagWords.of(name).key) for name in nodes}
    for signal, (sure_name, possible_name) in _NAMES.items():
        sure: list[Option] = []
        possible: list[Option] = []
        for name, node in nodes.items():
            key = keys[name]
            is_sure = re.fullmatch(sure_name, key)
            if (is_sure or re.fullmatch(possible_name, key)) and (found := _settings(signal, key, node)):
                (sure if is_sure and found[1] else possible).append(option_for(name, node, found[0]))
            elif signal in ("inoculated", "harvested") and re.fullmatch(_PHASE, key) and isinstance(node.value, str):
                possible.append(option_for(name, node, {"node": node.node, "equals": "NAME OF THE PHASE"}))
        if len(sure) == 1:
            yield Line("batch", signal, sure[0])
        elif sure or possible:
            yield Line("batch", signal, None, tuple([*sure, *possible][:MAX_ALTERNATIVES]), _DOUBTS[signal])
