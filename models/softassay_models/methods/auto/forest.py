"""The cautious member: extremely randomised trees, which never leave the range of what they saw."""

from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats, Ints, in_row_blocks

DEPTH = 14


@dataclass(frozen=True)
class Forest:
    """All trees' nodes in one table. A leaf's children are itself."""

    roots: Ints
    feature: Ints
    threshold: Floats
    children: Ints
    """Node i's are at 2i and, for values above its threshold, 2i + 1."""
    value: Floats

    def predict(self, Z: Floats) -> Floats:
        return in_row_blocks(self._predict, Z, 2 * len(self.roots))

    def _predict(self, Z: Floats) -> Floats:
        cells, rows, node = Z.ravel(), np.arange(len(Z))[:, None] * Z.shape[1], self.roots
        for _ in range(DEPTH):
            above = cells.take(rows + self.feature.take(node)) > self.threshold.take(node)
            node = self.children.take(2 * node + above)
        mean: Floats = self.value.take(node).mean(axis=1)
        return mean


def fit_forest(Z: Floats, y: Floats, columns: Ints, trees: int, seed: int) -> Forest:
    from sklearn.ensemble import ExtraTreesRegressor  # Only training pays for this import.

    grown = ExtraTreesRegressor(trees, max_depth=DEPTH, random_state=seed).fit(Z[:, columns], y)
    tables = [each.tree_ for each in grown.estimators_]
    roots = np.cumsum([0, *(table.node_count for table in tables[:-1])])
    children = []
    for root, table in zip(roots, tables, strict=True):
        pairs = np.column_stack([table.children_left, table.children_right])
        children.append(root + np.where(pairs < 0, np.arange(table.node_count)[:, None], pairs).ravel())
    feature = columns[np.maximum(np.concatenate([table.feature for table in tables]), 0)]
    threshold = np.concatenate([table.threshold for table in tables])
    return Forest(
        roots, feature, threshold, np.concatenate(children), np.concatenate([table.value.ravel() for table in tables])
    )
