"""The rules of the key figures. docs/reports.md gives them in words."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, get_args

from softassay.common.units import is_known
from softassay.config.analytes import Conversion
from softassay.reports.figures.balance import Balance, amount_of
from softassay.reports.figures.facts import NEAR, AnalyteFacts, Basis, BatchFacts, Measurement, Unknown
from softassay_models.data.conditions import INITIAL_PREFIX

FigureName = Literal["final_titer", "peak_biomass", "productivity", "yield"]
# A value from more than this share of the batch's length before its end is not its final one.
MAX_STALENESS = 0.2
# Assays that leave more than this share of the batch's length unsampled may have missed the peak.
MAX_UNSAMPLED = 1 / 3
# An initial concentration below this share of the final one matters too little for its dilution to count.
NEGLIGIBLE = 0.02


@dataclass(frozen=True)
class Figure:
    """One key figure of a batch."""

    value: float | None = None
    unit: str | None = None
    analyte: str | None = None
    basis: Basis | None = None
    time_h: float | None = None
    """The age of the assay or estimate that it rests on."""
    note: str = ""
    """What was allowed for or assumed or, without a value, why there is none."""


KeyFigures = dict[FigureName, Figure]


def _resting_on(measurement: Measurement, analyte: AnalyteFacts, note: str = "") -> Figure:
    return Figure(measurement.value, analyte.unit, analyte.name, measurement.basis, measurement.time_h, note)


def _refuse_bound(measurement: Measurement, analyte: AnalyteFacts) -> None:
    if measurement.bound:
        shown = f"{measurement.bound}{measurement.value:g}"
        raise Unknown(f"{analyte.name} at {measurement.time_h:.1f} h is beyond the assay's range: {shown}")


def _refuse_stale(measurement: Measurement, analyte: AnalyteFacts, facts: BatchFacts) -> None:
    if not facts.running and measurement.time_h < (1 - MAX_STALENESS) * facts.length_h:
        raise Unknown(
            f"the last value of {analyte.name} is from {measurement.time_h:.1f} h, long before the end at "
            f"{facts.length_h:.1f} h"
        )


def _final(analyte: AnalyteFacts, facts: BatchFacts) -> Measurement:
    """Return the last assay if it is near the end, and otherwise the later of it and the last estimate."""
    found = [each for each in (*analyte.assays[-1:], analyte.last_estimate) if each]
    is_near = found[0].time_h >= (1 - NEAR) * facts.length_h
    final = found[0] if is_near else max(found, key=lambda each: each.time_h)
    _refuse_stale(final, analyte, facts)
    _refuse_bound(final, analyte)
    return final


def _final_titer(facts: BatchFacts) -> Figure:
    product = facts.analyte("product")
    return _resting_on(_final(product, facts), product)


def _peak_biomass(facts: BatchFacts) -> Figure:
    biomass = facts.analyte("biomass")
    ages = [0, *(each.time_h for each in biomass.assays), facts.length_h]
    unsampled_h = max(later - earlier for earlier, later in pairwise(ages))
    candidates, note = list(biomass.assays), ""
    if unsampled_h > MAX_UNSAMPLED * facts.length_h:
        if biomass.highest_estimate:
            candidates.append(biomass.highest_estimate)
        else:
            note = f"the highest assay; a peak may lie in the {unsampled_h:.1f} h without one"
    if not candidates:
        raise Unknown(f"there is no assay or good estimate of {biomass.name}")
    peak = max(candidates, key=lambda each: each.value)
    # A value that was still rising when the values stopped is no peak.
    last = max((each for each in (*candidates, biomass.last_estimate) if each), key=lambda each: each.time_h)
    if peak.time_h == last.time_h:
        _refuse_stale(peak, biomass, facts)
    _refuse_bound(peak, biomass)
    return _resting_on(peak, biomass, note)


def _output(facts: BatchFacts) -> tuple[AnalyteFacts, Measurement, Balance]:
    """Return what the batch makes, its final value and the balance up to that. Without a product, it is biomass."""
    makes_biomass = not facts.analytes.get("product") and facts.analytes.get("biomass")
    analyte = facts.analyte("biomass" if makes_biomass else "product")
    final = _final(analyte, facts)
    if final.time_h <= 0:
        raise Unknown(f"there is no value of {analyte.name} from after the inoculation")
    balance = Balance(facts, final.time_h)
    balance.check_outflow()
    return analyte, final, balance


def _initial_and_notes(balance: Balance, analyte: AnalyteFacts) -> tuple[float, list[str]]:
    initial = balance.initial(analyte)
    return (0.0, [f"{analyte.name} is taken to start at 0"]) if initial is None else (initial, [])


def _productivity(facts: BatchFacts) -> Figure:
    analyte, final, balance = _output(facts)
    initial, notes = _initial_and_notes(balance, analyte)
    # If all that was made is still in the vessel and hardly any was there at first, the volume cancels out.
    all_inside = not any(each.volume < 0 or each.concentrations for each in balance.additions)
    try:
        made = balance.gain(analyte, initial, final.value) / balance.volumes[1]
        notes.append(balance.volume_note)
    except Unknown:
        if not (all_inside and initial <= NEGLIGIBLE * final.value):
            raise
        made = final.value - initial
    unit = analyte.unit and _quotient(analyte.unit, "h")
    return replace(_resting_on(final, analyte, "; ".join(notes)), value=made / final.time_h, unit=unit)


def _residual(substrate: AnalyteFacts, age_h: float) -> Measurement:
    """Return the substrate's assay that is nearest to an age or, if none is near, its last estimate."""
    nearest = min(substrate.assays, key=lambda each: abs(each.time_h - age_h), default=None)
    for found in (nearest, substrate.last_estimate):
        if found and abs(found.time_h - age_h) <= NEAR * age_h and found.bound != ">":
            return found
    raise Unknown(f"there is no value of {substrate.name} near {age_h:.1f} h")


def _yield(facts: BatchFacts) -> Figure:
    analyte, final, balance = _output(facts)
    substrate = facts.analyte("substrate")
    residual = _residual(substrate, final.time_h)
    # The substrate's balance ends at its own sample, since a feed may lie between the two.
    own_balance = Balance(facts, residual.time_h)
    if (at_start := own_balance.initial(substrate)) is None:
        raise Unknown(
            f"{substrate.name} at the start is not known; enter the condition {INITIAL_PREFIX}{substrate.name}"
        )
    consumed = own_balance.amount_fed(substrate) - own_balance.gain(substrate, at_start, amount_of(residual))
    if consumed <= 0:
        raise Unknown(f"the balance shows no consumption of {substrate.name}")
    initial, notes = _initial_and_notes(balance, analyte)
    notes.insert(0, f"on {substrate.name}, with its {residual.basis} at {residual.time_h:.1f} h")
    if own_balance.fed:
        notes.append(f"{own_balance.fed:.4g} L were fed, by the tag {facts.course.feed_tag}")
    notes.append(balance.volume_note)
    scale, unit = _yield_unit(analyte, substrate)
    basis = max(final.basis, residual.basis, key=get_args(Basis).index)
    value = scale * balance.gain(analyte, initial, final.value) / consumed
    return Figure(value, unit, analyte.name, basis, final.time_h, "; ".join(notes))


def _quotient(above: str, below: str) -> str:
    """Write one unit divided by another."""
    below = f"({below})" if "/" in below or " " in below else below
    return f"{above}/{below}"


def _yield_unit(made: AnalyteFacts, used: AnalyteFacts) -> tuple[float, str | None]:
    """Return a factor and the unit that it gives: g/g if both are masses or have a molar mass."""
    if not (made.unit and used.unit):
        return 1.0, None
    above, below = (Conversion.between(each.unit, "g/L", each.molar_mass) for each in (made, used))
    if above and below:
        return above.scale / below.scale, "g/g"
    amount, _, volume = made.unit.rpartition("/")
    if below and is_known(volume) and (litres := Conversion.between(volume, "L")):
        return 1 / litres.scale / below.scale, f"{amount}/g"
    return 1.0, _quotient(made.unit, used.unit)


_RULES: dict[FigureName, Callable[[BatchFacts], Figure]] = {
    "final_titer": _final_titer,
    "peak_biomass": _peak_biomass,
    "productivity": _productivity,
    "yield": _yield,
}


def key_figures(facts: BatchFacts) -> KeyFigures:
    """Compute each figure, or say why the batch has none."""
    figures: KeyFigures = {}
    for name, rule in _RULES.items():
        try:
            figures[name] = rule(facts)
        except Unknown as reason:
            figures[name] = Figure(note=str(reason))
    return figures


def no_figures(reason: str) -> KeyFigures:
    return dict.fromkeys(_RULES, Figure(note=reason))
