"""The benchmark sets: a folder for each, with online.csv, assays.csv and perhaps conditions.csv."""

from softassay.importer.datasets import Dataset
from softassay.simulator import pensim
from softassay_models.data.arrays import evenly
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable

PENSIM = tuple([Variable(*item) for item in units.items()] for units in (pensim.TAGS, pensim.ANALYTES))
LAB_DELAY_H = {"indpensim": 4.0, "yeast": 1.0, "bacillus": 1.0, "ambr-batch": 1.0, "ecoli-48": 1.0}


def load(data, name):
    """Return a set's batches with their conditions, its inputs and its analytes."""
    folder = data / name
    conditions = list(folder.glob("conditions.csv"))
    dataset = Dataset.read([folder / "online.csv"], [folder / "assays.csv"], conditions=conditions)
    inputs, analytes = dataset.inputs(None, {}), dataset.analytes(None, {})
    return dataset.batches(inputs, analytes), inputs, analytes


def pensim_batches(count, samples, seed=0, **options):
    """Simulated hourly batches, each with its true concentrations at `samples` evenly spread hours."""
    batches = []
    for index, run in enumerate(pensim.simulate(count, seed=seed, **options)):
        rows = 1 + evenly(len(run.time_h) - 1, samples)
        batches.append(Batch(f"B{index + 1}", run.time_h, run.tags, run.time_h[rows], run.truth[rows]))
    return batches
