"""The forests: extremely randomised trees, whose estimates never leave the range of their training targets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from softassay_models.data.arrays import Floats, Ints, in_row_blocks

DEPTH = 14
# The share of the features that each split chooses from: for the analyte, and for its departure from the balance.
FEATURE_SHARES = (0.33, 0.6)
# Rows descend the trees in runs of this many, for as long as a run stays together.
RUN_ROWS = 32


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
        if len(Z) < RUN_ROWS:
            return self._group_means(self._leaf_values(Z, np.arange(len(Z))[:, None], self.roots))
        return in_row_blocks(self._predict_in_runs, Z, len(self.roots) // 2)

    def _group_means(self, values: Floats) -> Floats:
        """Turn (rows, trees) into (rows, groups)."""
        trees = len(self.roots) // self.groups
        means: Floats = values.reshape(len(values), self.groups, trees).sum(axis=2) / trees
        return means

    def _leaf_values(self, Z: Floats, rows: Ints, node: Ints) -> Floats:
        """Let `rows` of Z descend from `node`, and return the values that they reach. The two are broadcast."""
        cells, row_starts = Z.ravel(), rows * Z.shape[1]
        for _ in range(DEPTH):
            above = cells[row_starts + self.feature[node]] > self.threshold[node]
            node = self.children[node + node + above]
        return self.value[node]

    def _last_shared_nodes(self, runs: Floats) -> Ints:
        """Return (runs, trees): the last node that all rows of each run (runs, rows, columns) reach together."""
        lowest, highest = np.fmin.reduce(runs, axis=1).ravel(), np.fmax.reduce(runs, axis=1).ravel()
        run_starts, node = np.arange(len(runs))[:, None] * runs.shape[2], self.roots
        for _ in range(DEPTH):
            cell, threshold = run_starts + self.feature[node], self.threshold[node]
            above = highest[cell] > threshold
            node = np.where(above == (lowest[cell] > threshold), self.children[node + node + above], node)
        return node

    def _predict_in_runs(self, Z: Floats) -> Floats:
        """Features change little from frame to frame, so in most trees a whole run of frames reaches the same leaf."""
        filled = np.concatenate([Z, Z[-1:].repeat(-len(Z) % RUN_ROWS, axis=0)])
        node = self._last_shared_nodes(filled.reshape(-1, RUN_ROWS, Z.shape[1]))
        parted = self.children[2 * node] != node
        means = self._group_means(np.where(parted, 0, self.value[node]))[..., None].repeat(RUN_ROWS, axis=2)
        run, tree = np.nonzero(parted)
        if len(run):
            rows, nodes = RUN_ROWS * run[:, None] + np.arange(RUN_ROWS), node[run, tree, None]
            trees = len(self.roots) // self.groups
            targets, firsts = np.unique(run * self.groups + tree // trees, return_index=True)
            sums = np.add.reduceat(self._leaf_values(filled, rows, nodes), firsts)
            means.reshape(-1, RUN_ROWS)[targets] += sums / trees
        by_row: Floats = means.swapaxes(1, 2).reshape(-1, self.groups)[: len(Z)]
        return by_row


def fit_forest(Z: Floats, targets: Sequence[Floats], columns: Ints, trees: int, seed: int) -> Forest:
    """For each target, grow `trees` trees on the `columns` of Z with scikit-learn, and keep them as arrays."""
    # These imports are slow, and only training needs them.
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    # These are the trees of `ExtraTreesRegressor`, which takes a third as long again to set up and check each one.
    X, seeds = Z[:, columns].astype(np.float32), np.random.RandomState(seed).randint(2**31 - 1, size=trees).tolist()
    with config_context(skip_parameter_validation=True):
        tables = [
            ExtraTreeRegressor(max_depth=DEPTH, max_features=share, random_state=own).fit(X, y, check_input=False).tree_
            for y, share in zip(targets, FEATURE_SHARES, strict=False)
            for own in seeds
        ]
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
