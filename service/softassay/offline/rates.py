"""The rates that a mapping declares, for the batches of some files."""

from dataclasses import dataclass, replace

from softassay.importer.datasets import Dataset
from softassay.preparation.names import look_up
from softassay.preparation.rates import BoundRates
from softassay_models.data.arrays import Floats
from softassay_models.data.batch import Batch
from softassay_models.data.card import Variable
from softassay_models.data.estimates import Estimates
from softassay_models.data.ledger import Ledger
from softassay_models.model import Model
from softassay_models.rates.whole_batch import predict_rates
from softassay_models.sensor_model import SensorModel


@dataclass(frozen=True)
class FileRates:
    """A model's rates, with the tags and conditions that they read of each batch."""

    model: SensorModel
    bound: BoundRates
    broths: dict[str, Batch]

    @classmethod
    def of(cls, model: SensorModel, dataset: Dataset) -> "FileRates | None":
        """Return None if the mapping declares no rate of the model's analytes."""
        mapping, of_model = dataset.mapping, {tag.name: tag for tag in model.raw_tags}
        if not mapping.rates:
            return None
        tags = {}
        for name, unit in dataset.online.units.items():
            known = look_up(name, of_model) or Variable(name)
            tags[name] = Variable(name, unit or known.unit, role=look_up(name, mapping.roles) or known.role)
        analytes = [replace(each, unit=each.unit or look_up(each.name, mapping.units)) for each in model.card.analytes]
        bound = BoundRates.of(mapping.rates, model, analytes, list(tags.values()), mapping.molar_masses)
        if not bound.rates:
            return None
        # The dataset's notes on conditions speak of a model's, and each rate says for itself what it lacks.
        quiet = replace(dataset, notes=[], assays=None, additions=None)
        # Rates that read no tag still get one, unless the model has only spectra.
        read = [tags[name] for name in bound.tags] or model.raw_tags[:1]
        broths = quiet.batches(read, analytes, with_history=True, conditions=bound.conditions)
        return cls(model, bound, {each.name: each for each in broths})

    def beside(self, estimates: Estimates, batch: Batch, ledger: Ledger, at_h: Floats) -> Estimates:
        """Return the model's estimates (ages, analytes) of a batch with a further column for each rate."""
        computed = Estimates.blank((len(at_h), 0))
        if (rates := self.bound.computable) and isinstance(self.model, Model):
            computed = predict_rates(self.model, rates, batch, ledger, at_h, self.broths.get(batch.name))
        return Estimates.joined([estimates, self.bound.completed(computed)], axis=1)
