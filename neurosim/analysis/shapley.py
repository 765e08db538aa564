"""Shapley values: attribution to the columns of a prediction's difference from background rows."""

from collections.abc import Callable
from math import comb

import numpy as np

from neurosim.analysis.incremental_predictor import IncrementalPredictor
from neurosim.core.arrays import Array

# Maps network outputs (coalitions, outputs) and a mask of the coalitions that contain the tracked column to
# values (coalitions, explained outputs).
ValueFunction = Callable[[Array, Array], Array]


class ShapleyGame:
    """A cooperative game: columns in a coalition take `row`'s values, the others `background`'s."""

    def __init__(
        self,
        predictor: IncrementalPredictor,
        row: Array,
        background: Array,
        value_function: ValueFunction,
        tracked_column: int = 0,
    ) -> None:
        """`row` and `background` are encoded. `value_function` also reads `tracked_column` directly."""
        self._predictor, self._value_function, self._tracked_column = (
            predictor,
            value_function,
            tracked_column,
        )
        self._base_pre_activations, self._column_deltas = (
            predictor.compute_pre_activations(background[None]),
            predictor.compute_column_deltas(row - background),
        )
        self._column_count = len(predictor.spans)

    def compute_exact_values(self) -> Array:
        """Return exact Shapley values, (columns, explained outputs), by enumerating all coalitions."""
        column_count = self._column_count
        membership = np.arange(1 << column_count) >> np.arange(column_count)[:, None] & 1
        pre_activations = self._column_deltas @ membership.astype(np.float32) + self._base_pre_activations
        values = self._value_function(
            self._predictor.compute_outputs(pre_activations), membership[self._tracked_column] == 1
        )
        # Probability that exactly one given coalition of each size precedes a column in a random order.
        coalition_weights = np.array(
            [*(1 / (column_count * comb(column_count - 1, size)) for size in range(column_count)), 0]
        )
        sizes = membership.sum(axis=0)
        return np.where(membership, coalition_weights[sizes - 1], -coalition_weights[sizes]) @ (
            values - values[0]
        )

    def sample_values(self, rng: np.random.Generator) -> Array:
        """Estimate Shapley values, (columns, explained outputs), from a permutation and its reverse.

        This antithetic pair is exact for pairwise interactions.
        """
        order = rng.permutation(self._column_count)
        return (
            self._compute_marginal_contributions(order) + self._compute_marginal_contributions(order[::-1])
        ) / 2

    def _compute_marginal_contributions(self, order: Array) -> Array:
        pre_activations = np.cumsum(
            np.column_stack([self._base_pre_activations, self._column_deltas[:, order]]), axis=1
        )
        ranks = np.argsort(order)
        values = self._value_function(
            self._predictor.compute_outputs(pre_activations),
            np.arange(len(order) + 1) > ranks[self._tracked_column],
        )
        return np.diff(values, axis=0)[ranks]


def correct_rounding_error(shapley_values: Array, total: Array) -> Array:
    """Distribute float32 rounding error so that `shapley_values` sum to `total` for each output."""
    magnitudes = np.abs(shapley_values)
    magnitudes[:, ~magnitudes.any(axis=0)] = 1
    return shapley_values + (total - shapley_values.sum(axis=0)) * magnitudes / magnitudes.sum(axis=0)
