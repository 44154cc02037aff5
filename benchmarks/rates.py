"""Rates on Pensim against the simulator's truth, beside differences between assays.

python benchmarks/rates.py [SEED...]
"""

import sys

import numpy as np

from datasets import PENSIM
from softassay.simulator import lab, pensim
from softassay_models.data.arrays import rmse
from softassay_models.data.batch import Batch
from softassay_models.rates.broth import Broth, Feed
from softassay_models.rates.rate import Rate
from softassay_models.rates.whole_batch import predict_rates
from softassay_models.training import Options, train

# The method was designed on seed 1.
SEEDS, TRAINING_BATCHES, TEST_BATCHES = (11, 12), 12, 10
STEP_H, LAB_DELAY_H, GROWTH_PHASE_H = 0.5, 2.5, 60
FEED, VOLUME = map(list(pensim.TAGS).index, ("feed", "volume"))
PENICILLIN, BIOMASS, GLUCOSE = range(3)
BROTH = Broth(VOLUME, 1.0, (Feed(FEED, 1.0),))
RATES = {
    "growth rate, 1/h": Rate(BIOMASS, "presence", BIOMASS, broth=BROTH),
    "penicillin production, g/L/h": Rate(PENICILLIN, broth=BROTH),
    "glucose uptake, g/g/h": Rate(GLUCOSE, "presence", BIOMASS, is_uptake=True, broth=BROTH),
    "biomass yield, g/g": Rate(BIOMASS, "uptake", GLUCOSE, broth=BROTH),
}


def true_rates(run):
    """The simulator's balances, solved for the net rates: (frames, rates)."""
    penicillin, biomass, glucose = run.truth.T
    dilution = run.tags[:, FEED] / run.tags[:, VOLUME]
    growth = np.gradient(np.log(biomass), run.time_h) + dilution
    production = np.gradient(penicillin, run.time_h) + dilution * penicillin
    uptake = (dilution * (run.conditions["feed_glucose"] - glucose) - np.gradient(glucose, run.time_h)) / biomass
    return np.column_stack([growth, production, uptake, growth / uptake])


def growth_between_assays(batch):
    """Return ln(X₂/X₁)/(t₂ - t₁) plus the dilution rate at each frame: as known by then, and in hindsight."""
    dilution = np.cumsum(batch.values[:, FEED] / batch.values[:, VOLUME]) * STEP_H
    amounts = np.log(batch.assays[:, BIOMASS]) + np.interp(batch.assay_time_h, batch.time_h, dilution)
    slopes = np.diff(amounts) / np.diff(batch.assay_time_h)
    known = np.searchsorted(batch.assay_time_h[1:] + LAB_DELAY_H, batch.time_h, side="right") - 1
    around = np.searchsorted(batch.assay_time_h[1:-1], batch.time_h)
    return np.where(known >= 0, slopes[known], np.nan), slopes[around]


def outcomes(seed):
    """Yield, for each test batch, its ages, true rates, estimated rates and both baselines."""
    runs = pensim.simulate(TRAINING_BATCHES + TEST_BATCHES, seed=seed, step_h=STEP_H, varied_materials=True)
    batches = []
    for index, run in enumerate(runs):
        drawn = lab.sample(run, seed=100 * seed + index)
        batches.append(Batch(f"B{index}", run.time_h, run.tags, drawn.time_h, drawn.values, conditions=run.conditions))
    options = Options(condition_units={name: unit for name, unit in pensim.CONDITIONS.items() if unit})
    model = train(batches[:TRAINING_BATCHES], *PENSIM, "auto", options)
    for run, batch in zip(runs[TRAINING_BATCHES:], batches[TRAINING_BATCHES:], strict=True):
        found = predict_rates(model, list(RATES.values()), batch, batch.ledger(LAB_DELAY_H), batch.time_h)
        yield batch.time_h, true_rates(run), found.value, found.lower, found.upper, *growth_between_assays(batch)


def main(seeds):
    parts = zip(*(each for seed in seeds for each in outcomes(seed)), strict=True)
    age, truth, value, lower, upper, as_known, in_hindsight = map(np.concatenate, parts)
    # All are scored from the time that two assays are known. A rate without a value counts as 0 and as not covered.
    scored, covered = np.isfinite(as_known), (lower <= truth) & (truth <= upper)
    print(f"| Rate | RMSE | Coverage | Coverage before {GROWTH_PHASE_H} h | No value |\n" + "|---" * 5 + "|")
    for index, name in enumerate(RATES):
        error = rmse((np.nan_to_num(value) - truth)[scored, index])
        shares = covered[scored], covered[scored & (age < GROWTH_PHASE_H)], np.isnan(value[scored])
        print(f"| {name} | {error:.2g} | {' | '.join(f'{each[:, index].mean():.2f}' for each in shares)} |")
    own = rmse((np.nan_to_num(value) - truth)[scored, 0])
    for name, baseline in (("as known", as_known), ("in hindsight", in_hindsight)):
        error = rmse((baseline - truth[:, 0])[scored])
        print(f"Growth between assays, {name}: RMSE {error:.2g}; ours is {own / error:.2f} of it")


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or SEEDS)
