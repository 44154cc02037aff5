"""Finds the assays that are most likely slips, such as a misplaced decimal point. A formula leaves them out."""

from collections.abc import Sequence

import numpy as np

from softassay_models.formula_sensor.regression import Guesses, Regression, Sample

# One assay in fifty is taken to be a slip, whose value lies anywhere within a factor of 100 on either side.
SLIP_DENSITY = 0.02 / np.log(100**2)
# A slip differs from what the other assays imply by at least this factor.
SLIP_FACTOR = 2
# Two neighbours that are off the same way confirm each other, unless they are off by this factor.
REPEATED_SLIP_FACTOR = 5
# One slip can hide another, so the search goes on past this many removals that gain nothing.
LOOK_AHEAD = 2


def _off_by(factor: float, value: float, expected: float) -> bool:
    return abs(value - expected) > (1 - 1 / factor) * max(abs(value), abs(expected))


def find_slips(samples: Sequence[Sample], guesses: Guesses) -> dict[int, float]:
    """Return, by the index of each slip, what the other samples imply for it. `samples` are in the order of sampling.

    The least likely sample is removed again and again, and the most likely of these selections is taken. Half of the
    samples beyond the number of coefficients always stay.
    """
    kept, gains = list(range(len(samples))), [0.0]
    removed: list[tuple[int, float]] = []
    while len(removed) < (len(samples) - len(guesses)) // 2 and len(removed) - np.argmax(gains) <= LOOK_AHEAD:
        if not any(samples[index].value for index in kept):
            break
        regression = Regression.fit([samples[index] for index in kept], guesses)
        candidates = []
        for index, expected, log_density in zip(kept, *regression.left_out(), strict=True):
            value = samples[index].value
            if not samples[index].accepted and _off_by(SLIP_FACTOR, value, expected):
                size = max(abs(value), abs(expected) / 10, regression.level / 100)
                candidates.append((np.log(SLIP_DENSITY / size) - log_density, index, float(expected)))
        if not candidates:
            break
        gain, index, expected = max(candidates)
        kept.remove(index)
        removed.append((index, expected))
        gains.append(gains[-1] + gain)
    slips = dict(removed[: np.argmax(gains)])
    return {index: expected for index, expected in slips.items() if not _is_confirmed(index, slips, samples)}


def _is_confirmed(index: int, slips: dict[int, float], samples: Sequence[Sample]) -> bool:
    own = samples[index]
    return not _off_by(REPEATED_SLIP_FACTOR, own.value, slips[index]) and any(
        samples[other].batch == own.batch and (samples[other].value > slips[other]) == (own.value > slips[index])
        for other in slips.keys() & {index - 1, index + 1}
    )
