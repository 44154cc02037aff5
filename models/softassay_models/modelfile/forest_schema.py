"""The stored form of a forest, which is most of a model file. Packing it changes no estimate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softassay_models.data.arrays import Floats, Ints
from softassay_models.methods.auto.forest import Forest
from softassay_models.modelfile.codecs import ARRAY, INT, Key, OneOf, Record, Tensors


def _narrowed(counts: Ints) -> Ints:
    """Return numbers that are not negative in the smallest type that holds them."""
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))


@dataclass(frozen=True)
class PackedForest:
    """A forest with only what each kind of node needs. The nodes are in the order of its table."""

    roots: Ints
    is_split: NDArray[np.uint8]
    """One bit for each node; 0 for a leaf."""
    feature: Ints
    threshold: Floats
    steps: Ints
    """(splits, 2): how many nodes after a split its children come."""
    values: Floats
    """The distinct values of the leaves. Most are a single training row's, so all trees share them."""
    leaves: Ints
    """Each leaf's place in `values`."""
    groups: int

    @classmethod
    def of(cls, forest: Forest) -> "PackedForest":
        steps = forest.children.reshape(-1, 2) - np.arange(len(forest.value))[:, None]
        is_split = steps[:, 0] > 0
        values, leaves = np.unique(forest.value[~is_split], return_inverse=True)
        return cls(
            roots=forest.roots,
            is_split=np.packbits(is_split),
            feature=_narrowed(forest.feature[is_split]),
            threshold=forest.threshold[is_split],
            steps=_narrowed(steps[is_split]),
            values=values,
            leaves=_narrowed(leaves),
            groups=forest.groups,
        )

    def unpacked(self) -> Forest:
        nodes = len(self.feature) + len(self.leaves)
        is_split = np.unpackbits(self.is_split, count=nodes).astype(bool)
        splits = np.flatnonzero(is_split)
        feature, threshold, value = np.zeros(nodes, np.intp), np.zeros(nodes), np.zeros(nodes)
        feature[splits], threshold[splits], value[~is_split] = self.feature, self.threshold, self.values[self.leaves]
        children = np.arange(nodes).repeat(2).reshape(nodes, 2)
        children[splits] += self.steps
        return Forest(self.roots, feature, threshold, children.ravel(), value, self.groups)


# Format 1 holds the table as it is.
NODE_TABLE = Record(
    Forest,
    Key("roots", ARRAY),
    Key("feature", ARRAY),
    Key("threshold", ARRAY),
    Key("children", ARRAY),
    Key("value", ARRAY),
    Key("groups", INT),
    kind="table",
)
PACKED_FOREST = Record(
    PackedForest,
    Key("roots", ARRAY),
    Key("is_split", ARRAY),
    Key("feature", ARRAY),
    Key("threshold", ARRAY),
    Key("steps", ARRAY),
    Key("values", ARRAY),
    Key("leaves", ARRAY),
    Key("groups", INT),
    kind="packed",
)


class _ForestCodec:
    """Writes a forest packed, and reads both forms."""

    _forms = OneOf(NODE_TABLE, PACKED_FOREST)

    def encode(self, value: Any, tensors: Tensors) -> Any:
        return self._forms.encode(PackedForest.of(value), tensors)

    def decode(self, stored: Any, tensors: Tensors) -> Any:
        forest = self._forms.decode(stored, tensors)
        return forest.unpacked() if isinstance(forest, PackedForest) else forest


FOREST = _ForestCodec()
