"""Checking the formulas of a plant.toml against its vessels."""

from collections.abc import Iterator

from softassay.common.wording import first_few
from softassay.config.plant import Plant
from softassay.formulas.catalog import Formulas
from softassay.formulas.compiler import UnknownName
from softassay.formulas.syntax import FormulaError
from softassay.preparation.names import find_name
from softassay.store.frames import Layout


class FormulaCheck:
    """The plant's formulas on each of its vessels. Vessels with the same tags are checked once."""

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._vessels: dict[Layout, list[str]] = {}
        for name, vessel in plant.vessels.items():
            self._vessels.setdefault(Layout.of(vessel), []).append(name)
        self._formulas = {layout: Formulas.of_tags(plant, layout.tags) for layout in self._vessels}

    def problems(self) -> Iterator[tuple[bool, str]]:
        """Give each problem once, after whether it is a reason to refuse the file."""
        found = (each for name in self._plant.formulas for each in self._problems_of(name))
        yield from dict.fromkeys(found)

    def _problems_of(self, name: str) -> Iterator[tuple[bool, str]]:
        if (first := find_name(name, [each for each in self._plant.formulas if each != name])) is not None:
            yield True, f"The formulas {' and '.join(sorted((first, name)))} have the same name; rename one of them."
        lacking: dict[Layout, UnknownName] = {}
        for layout, vessels in self._vessels.items():
            if find_name(name, [*layout.names, *self._plant.vessels[vessels[0]].conditions]):
                yield True, f"{name} is both a formula and a tag or condition of {vessels[0]}; rename one of them."
                return
            try:
                self._formulas[layout].variable(name)
            except UnknownName as error:
                lacking[layout] = error
            except FormulaError as error:
                yield True, f"On {first_few(vessels, 3)}, {error}."
        for layout, problem in lacking.items():
            on_none = len(lacking) == len(self._vessels)
            outcome = "" if on_none else f" So {name} is calculated only on the other vessels."
            yield on_none, f"On {first_few(self._vessels[layout], 3)}, {problem}.{outcome}"
