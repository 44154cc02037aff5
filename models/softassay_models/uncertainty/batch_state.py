"""All that a model remembers about one batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats
from softassay_models.data.batch import last_at
from softassay_models.data.ledger import INSTANT_H, Addition, Ledger, mass_balance
from softassay_models.uncertainty.correction import Observation, Posterior, PosteriorCache
from softassay_models.uncertainty.residuals import AGE, ResidualProcess


@dataclass(frozen=True)
class LedgerEffect:
    """What the ledger amounts to between two of its turns."""

    beliefs: list[Posterior]
    additions: list[Addition]


class BatchState:
    """Its size grows with the number of samples, not of frames."""

    def __init__(
        self, state: Floats, processes: Sequence[ResidualProcess], gap_h: float, ledger: Ledger | None
    ) -> None:
        self.state, self.ledger = state, ledger or Ledger()
        self._processes, self._gap_h = processes, gap_h
        self.latest: Floats | None = None
        """The last frame's views (analytes, columns), kept where there is a ledger."""
        self.anchors: dict[float, Floats] = {}
        """The views that stood at each sampling time."""
        self.knowledge: LedgerEffect | None = None
        self._turn = -1
        self._reasoning = [PosteriorCache(process) for process in processes] if self.ledger else []

    def anchor(self, covariates: Floats) -> None:
        """Note the views (frames, analytes, columns) of new frames. A sample's is settled once a later frame comes."""
        if self.latest is not None:
            covariates = np.concatenate([self.latest[None], covariates])
        self.latest, ages, sampled = covariates[-1], covariates[:, 0, AGE], self.ledger.sampled_h
        sampled = sampled[(sampled + INSTANT_H >= ages[0]) & (sampled + INSTANT_H <= ages[-1])]
        for time_h, frame in zip(sampled.tolist(), last_at(ages, sampled).tolist(), strict=True):
            # A sample drawn in an outage has no estimate to judge.
            if time_h - ages[frame] <= self._gap_h:
                self.anchors.setdefault(time_h, covariates[frame].copy())

    def known_at(self, turn: int, age_h: float) -> LedgerEffect:
        """At an age that lies after `turn` of the ledger's turns."""
        if self.knowledge is None or turn != self._turn:
            additions = [each for each in self.ledger.additions if each.applies_at(age_h)]
            assays = [each for each in self.ledger.assays if each.applies_at(age_h) and each.time_h in self.anchors]
            assays.sort(key=lambda assay: (assay.time_h, assay.value))
            kept, added = mass_balance(additions, np.array([assay.time_h for assay in assays]), len(self._reasoning))
            evidence: list[list[Observation]] = [[] for _ in self._reasoning]
            for assay, share, gains in zip(assays, kept[:, 0].tolist(), added.tolist(), strict=True):
                covariates, accepted = (
                    tuple(self.anchors[assay.time_h][assay.analyte].tolist()),
                    assay.accepted_h - INSTANT_H <= age_h,
                )
                evidence[assay.analyte].append(Observation(assay, covariates, share, gains[assay.analyte], accepted))
            beliefs = [reasoning.belief(own) for reasoning, own in zip(self._reasoning, evidence, strict=True)]
            self.knowledge, self._turn = LedgerEffect(beliefs, additions), turn
        return self.knowledge

    @property
    def held(self) -> frozenset[int]:
        """The keys of the assays that wait for review."""
        beliefs = self.knowledge.beliefs if self.knowledge else []
        return frozenset(each.assay.key for belief in beliefs for each in belief.held)

    def save(self) -> Floats:
        covariates = [] if self.latest is None else [(np.nan, self.latest), *self.anchors.items()]
        return np.concatenate([self.state, *(np.r_[time_h, covariates.ravel()] for time_h, covariates in covariates)])

    def load(self, saved: Floats) -> None:
        """Raises ValueError if `saved` is not from this model."""
        shape = len(self._processes), len(self._processes[0].units)
        state, covariates = (
            saved[: len(self.state)].reshape(self.state.shape),
            saved[len(self.state) :].reshape(-1, 1 + shape[0] * shape[1]),
        )
        self.state, self.latest = state.copy(), covariates[0, 1:].reshape(shape) if len(covariates) else None
        self.anchors = {float(row[0]): row[1:].reshape(shape) for row in covariates[1:]}
