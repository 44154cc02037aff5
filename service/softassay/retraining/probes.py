"""Which probe's spectra a training on stored batches uses, and over which range."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softassay.common.errors import UserError
from softassay.preparation.names import find_name, look_up
from softassay.retraining.choosing import Candidate
from softassay.retraining.order import Order
from softassay_models.data.card import Card
from softassay_models.spectral.axis import covers


@dataclass(frozen=True)
class ProbeChoice:
    """The spectra of a training."""

    name: str
    range: tuple[float, float] | None
    """None leaves the range to the training."""

    def of(self, candidate: Candidate) -> str | None:
        """Return the candidate's name for the probe, if it has spectra from it."""
        return find_name(self.name, candidate.probes)

    def why_unfit(self, candidate: Candidate, has_other_inputs: bool) -> str | None:
        """Say why the candidate cannot be used. One without spectra can still teach the model its other inputs."""
        if (covered := look_up(self.name, candidate.probes)) is None:
            return None if has_other_inputs else f"it has no spectra of {self.name}"
        if self.range and not covers(np.array(covered), np.array(self.range)):
            return "its spectra cover {:g} to {:g}, and not {:g} to {:g}".format(*covered, *self.range)
        return None


def count_probes(candidates: Sequence[Candidate]) -> dict[str, int]:
    """Return each probe with how many candidates have spectra from it, those of the newest candidate first."""
    counts: Counter[str] = Counter()
    for candidate in candidates:
        counts.update([find_name(name, counts) or name for name in candidate.probes])
    return dict(counts)


def choose_probe(
    order: Order, previous: Card | None, bound: Sequence[str], candidates: Sequence[Candidate]
) -> ProbeChoice | None:
    """Return the ordered probe and range, or else those of the previous version, whose sensors read the probes `bound`.

    A new model takes the probe that most candidates have.
    """
    asked_for = bool(order.probe or order.spectral_range)
    if order.use_spectra is False:
        if asked_for:
            raise UserError("the spectra are left out, so they take no probe and no range")
        return None
    earlier = previous.spectra if previous else None
    offered = count_probes(candidates)
    usual = [name for name, count in offered.items() if 2 * count > len(candidates)]
    has_tags = any(candidate.tags for candidate in candidates)
    if not (order.use_spectra or asked_for or earlier or (not previous and (usual or not has_tags))):
        return None
    if not offered:
        raise UserError("no batch that can be trained on has spectra; import some, or leave the spectra out")
    preferred = [name for each in bound if (name := find_name(each, offered))]
    name = find_name(order.probe, offered) if order.probe else [*preferred, *usual, *offered][0]
    if name is None:
        raise UserError(f"no batch has spectra of {order.probe}; choose from {', '.join(offered)}")
    # Another probe has another axis.
    keeps_probe = not preferred or name in preferred
    inherited = (earlier.lowest, earlier.highest) if earlier and keeps_probe else None
    return ProbeChoice(name, inherited if order.spectral_range is None else _checked(order.spectral_range))


def _checked(edges: Sequence[float]) -> tuple[float, float] | None:
    if not edges:
        return None
    if len(edges) != 2 or edges[0] == edges[1]:
        raise UserError("the range of the spectra needs two different ends, such as 400 and 1800")
    return min(edges), max(edges)
