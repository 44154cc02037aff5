"""Which analytes are the product, the biomass and the substrate: as the user states, or else by their names."""

import re
from collections.abc import Mapping

from softassay.config.analytes import AnalyteRole

# The first pattern that matches whole words of a name gives its role. An earlier one is also the better guess.
_PATTERNS: list[tuple[AnalyteRole, str]] = [
    ("other", r"rate|yield|specific|productivity|uptake|viability|purity|diameter|dead|feed|fed|host|hcp"),
    ("product", r"titer|titre|product"),
    ("biomass", r"vcd|vcc|viable"),
    ("biomass", r"biomass|dcw|cdw|cdm|dry (cell )?(weight|mass)"),
    ("biomass", r"od|optical density|wcw|tcd|cells?|c?x"),
    ("substrate", r"substrate"),
    ("substrate", r"glucose|gluc?|glc|dextrose"),
    ("substrate", r"sugars?|glycerol|sucrose|lactose|xylose|fructose|maltose|methanol|c?s"),
    ("product", r"\w*mab|igg|antibody|protein|enzyme|\w+(cillin|mycin|sporin)"),
    ("product", r"activity|\w{3,}ase|ethanol|etoh|c?p"),
]


def _guess(name: str) -> tuple[int, AnalyteRole]:
    """Return the rank of the first pattern that fits a name, and its role."""
    words = re.sub(r"[\W\d_]+", " ", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)).lower()
    matches = ((rank, role) for rank, (role, pattern) in enumerate(_PATTERNS) if re.search(rf"\b({pattern})\b", words))
    return next(matches, (0, "other"))


def analytes_in_role(role: AnalyteRole, stated: Mapping[str, AnalyteRole | None]) -> list[str]:
    """Return the analytes that have a role, the most likely one first. `stated` has every analyte by its name.

    Where the user has given the role to some analyte, no other gets it by its name.
    """
    if named := [name for name, given in stated.items() if given == role]:
        return named
    return sorted((name for name, given in stated.items() if not given and _guess(name)[1] == role), key=_guess)
