"""The benchmark sets: a folder for each, with online.csv and assays.csv."""

from softassay.importer.datasets import Dataset

LAB_DELAY_H = {"indpensim": 4.0, "yeast": 1.0, "bacillus": 1.0}


def load(data, name):
    """Batches, inputs and analytes."""
    dataset = Dataset.read([data / name / "online.csv"], [data / name / "assays.csv"])
    inputs, analytes = dataset.inputs(None, {}), dataset.analytes(None, {})
    return dataset.batches(inputs, analytes), inputs, analytes
