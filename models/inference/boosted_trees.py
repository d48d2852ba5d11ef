"""Boosted trees as plain arrays, run with numpy."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from roadice.models.domain.arrays import Floats

TREE_DEPTH = 5
_LEAF_COUNT = 2**TREE_DEPTH
_BATCH_ROW_COUNT = 64  # keeps the working arrays in the CPU cache


class BoostedTrees(NamedTuple):
    """Several models with equally many trees, each padded to a complete binary tree of `TREE_DEPTH`.

    The root is node 1, and the children of node n are 2n and 2n + 1.
    """

    feature: Floats  # [model, tree, node]: the input column that the node tests
    threshold: Floats  # [model, tree, node]: a larger value goes to the right child
    leaf: Floats  # [model, tree, leaf]

    @classmethod
    def from_constant(cls, score: float, tree_count: int) -> Self:
        """Build one model that gives the same score for every input.

        Parameters
        ----------
        score : float
        tree_count : int
            The number of trees, to match the models that it will be concatenated with.

        Returns
        -------
        BoostedTrees
        """
        feature, threshold, leaf = np.zeros((3, 1, tree_count, _LEAF_COUNT), dtype=np.float32)
        leaf[0, 0] = score
        return cls(feature, threshold, leaf)

    @classmethod
    def from_sklearn(cls, estimator: Any, columns: Sequence[int], score_offset: float) -> Self:
        """Convert a fitted scikit-learn model. This reads private attributes, as its trees have no public API.

        Parameters
        ----------
        estimator : HistGradientBoostingClassifier or HistGradientBoostingRegressor
            With one output, and a `max_depth` of at most `TREE_DEPTH`.
        columns : sequence of int
            For each of the estimator's features, its column in the inputs of `TreeEvaluator.predict_scores`.
        score_offset : float
            Added to every score.

        Returns
        -------
        BoostedTrees
            With one model.
        """
        trees = cls.from_constant(0, len(estimator._predictors))
        for tree_index, (predictor,) in enumerate(estimator._predictors):
            pending = [(0, 1)]  # (index in the predictor's nodes, index in the complete tree)
            while pending:
                source_index, node_index = pending.pop()
                node = predictor.nodes[source_index]
                if node["is_leaf"]:
                    leaf_span = 1 << (TREE_DEPTH + 1 - node_index.bit_length())
                    first_leaf = node_index * leaf_span - _LEAF_COUNT
                    trees.leaf[0, tree_index, first_leaf : first_leaf + leaf_span] = node["value"]
                else:
                    trees.feature[0, tree_index, node_index] = columns[node["feature_idx"]]
                    trees.threshold[0, tree_index, node_index] = node["num_threshold"]
                    pending += [(node["left"], 2 * node_index), (node["right"], 2 * node_index + 1)]
        trees.leaf[0, 0] += estimator._baseline_prediction.item() + score_offset
        return trees


class TreeEvaluator:
    """Runs boosted trees. Each level of all trees is one array, in which node n has the children 2n and 2n + 1.

    Parameters
    ----------
    trees : BoostedTrees
    """

    def __init__(self, trees: BoostedTrees) -> None:
        levels = [slice(2**depth, 2 ** (depth + 1)) for depth in range(TREE_DEPTH)]
        self._levels = [
            (trees.feature[..., nodes].ravel().astype(np.intp), trees.threshold[..., nodes].ravel()) for nodes in levels
        ]
        self._leaf, self._shape = trees.leaf.ravel(), trees.leaf.shape[:2]
        self._roots = np.arange(math.prod(self._shape))[None]

    def predict_scores(self, inputs: Floats) -> Floats:
        """Return each model's sum of leaf values.

        Parameters
        ----------
        inputs : ndarray, shape (row, input)
            Without NaN.

        Returns
        -------
        ndarray, shape (row, model)
            Log-odds for a classifier, and the predicted value for a regressor.
        """
        scores = np.empty((len(inputs), self._shape[0]), dtype=np.float32)
        for start in range(0, len(inputs), _BATCH_ROW_COUNT):
            batch, nodes = inputs[start : start + _BATCH_ROW_COUNT], self._roots
            for feature, threshold in self._levels:
                cells = feature.take(nodes)
                if len(batch) > 1:
                    cells = cells + np.arange(0, batch.size, batch.shape[1])[:, None]
                nodes = nodes + nodes + (batch.take(cells) > threshold.take(nodes)).astype(np.intp)
            scores[start : start + len(batch)] = self._leaf.take(nodes).reshape(len(batch), *self._shape).sum(axis=2)
        return scores
