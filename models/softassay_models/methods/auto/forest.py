"""The forests: extremely randomised trees, whose estimates never leave the range of their training targets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats, Ints, in_row_blocks

DEPTH = 14
# The share of the features that each split chooses from: for the analyte, and for its departure from the balance.
FEATURE_SHARES = (0.33, 0.6)


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees in one table, so that all rows descend all trees at once."""

    roots: Ints
    feature: Ints
    threshold: Floats
    children: Ints
    """The children of node i are at 2i and, for values above its threshold, 2i + 1. A leaf is its own child."""
    value: Floats
    groups: int = 1
    """The trees fall into this many groups of equal size, each with a target of its own."""

    def predict(self, Z: Floats) -> Floats:
        """Return the mean of each group of trees: (rows, groups)."""
        return in_row_blocks(self._predict, Z, 2 * len(self.roots))

    def _predict(self, Z: Floats) -> Floats:
        cells = Z.ravel()
        row_starts = np.arange(len(Z))[:, None] * Z.shape[1]
        node = self.roots  # (rows, trees) after the first step
        for _ in range(DEPTH):
            above = cells.take(row_starts + self.feature.take(node)) > self.threshold.take(node)
            node = self.children.take(2 * node + above)
        mean: Floats = self.value.take(node).reshape(len(Z), self.groups, -1).mean(axis=2)
        return mean


def fit_forest(Z: Floats, targets: Sequence[Floats], columns: Ints, trees: int, seed: int) -> Forest:
    """For each target, grow `trees` trees on the `columns` of Z with scikit-learn, and keep them as arrays."""
    from sklearn.ensemble import ExtraTreesRegressor  # This import is slow, and only training needs it.

    tables = []
    for y, share in zip(targets, FEATURE_SHARES, strict=False):
        grown = ExtraTreesRegressor(trees, max_depth=DEPTH, max_features=share, random_state=seed).fit(Z[:, columns], y)
        tables += [each.tree_ for each in grown.estimators_]
    roots = np.cumsum([0, *(table.node_count for table in tables[:-1])])
    children = []
    for root, table in zip(roots, tables, strict=True):
        pairs = np.column_stack([table.children_left, table.children_right])
        children.append(root + np.where(pairs < 0, np.arange(table.node_count)[:, None], pairs).ravel())
    # A leaf has a negative feature number. Any column serves instead, because both its children are itself.
    feature = columns[np.maximum(np.concatenate([table.feature for table in tables]), 0)]
    threshold = np.concatenate([table.threshold for table in tables])
    value = np.concatenate([table.value.ravel() for table in tables])
    return Forest(roots, feature, threshold, np.concatenate(children), value, len(targets))
