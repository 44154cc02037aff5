"""What a person asked to be trained, and how that is stored in `trainings.order`."""

from dataclasses import dataclass, field
from typing import Any

from softassay_models.data.versioning import StoredFormat

ADDED_IN_FORMAT_2 = {"keep_suspect_assays": False, "new": False} | dict.fromkeys(
    ("batches", "batch_ids", "use_spectra", "probe", "spectral_range")
)
ORDER_FORMAT = StoredFormat("a training's order", [lambda order: order | ADDED_IN_FORMAT_2])


@dataclass(frozen=True)
class Order:
    """What to train. Whatever is None is as in the name's newest version."""

    name: str
    method: str | None = None
    analytes: list[str] | None = None
    inputs: list[str] | None = None
    recipe: str | None = None
    leave_out: dict[str, str] = field(default_factory=dict)
    """Names of batches, each with its reason. Ordering the training leaves them out of later ones too."""
    keep_suspect_assays: bool = False
    new: bool = False
    """Whether it must be the first version of its name."""
    batches: list[str] | None = None
    """The names of the only batches to use. None means all that can be used."""
    batch_ids: list[str] | None = None
    """The batches that were chosen when the order was stored. They hold whatever ends or is renamed while it waits."""
    use_spectra: bool | None = None
    probe: str | None = None
    spectral_range: list[float] | None = None
    """Its two ends. An empty list leaves the range to the training."""

    def to_stored(self) -> dict[str, Any]:
        return ORDER_FORMAT.stamp(
            {
                "name": self.name,
                "method": self.method,
                "analytes": self.analytes,
                "inputs": self.inputs,
                "recipe": self.recipe,
                "leave_out": self.leave_out,
                "keep_suspect_assays": self.keep_suspect_assays,
                "new": self.new,
                "batches": self.batches,
                "batch_ids": self.batch_ids,
                "use_spectra": self.use_spectra,
                "probe": self.probe,
                "spectral_range": self.spectral_range,
            }
        )

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Order":
        document = ORDER_FORMAT.upgrade(stored)
        return cls(
            name=document["name"],
            method=document["method"],
            analytes=document["analytes"],
            inputs=document["inputs"],
            recipe=document["recipe"],
            leave_out=document["leave_out"],
            keep_suspect_assays=document["keep_suspect_assays"],
            new=document["new"],
            batches=document["batches"],
            batch_ids=document["batch_ids"],
            use_spectra=document["use_spectra"],
            probe=document["probe"],
            spectral_range=document["spectral_range"],
        )
