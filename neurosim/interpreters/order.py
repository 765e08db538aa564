"""Order code: the permutation that sorts the outputs identifies the class."""

from functools import cache
from itertools import count, islice, pairwise, permutations
from math import factorial

import numpy as np

from neurosim.core.arrays import Array
from neurosim.interpreters.base import Condition, Interpreter


class Order(Interpreter):
    label = "Order"
    description = "The order of a few outputs, from smallest to largest, names the class."
    default_loss_key = "mse"
    stability_factor = 0.5

    @property
    def max_epsilon(self) -> float:
        return 2 / (self.output_count - 1)

    def _build_code_matrix(self) -> Array:
        output_count = next(size for size in count(2) if factorial(size) >= self.class_count)
        ranks = np.array(list(islice(permutations(range(output_count)), self.class_count)))
        return 2 * ranks / (output_count - 1) - 1

    def get_conditions(self, class_index: int) -> list[Condition]:
        ascending_indices = np.argsort(self.targets[class_index]).tolist()
        return [Condition(above, below, above > below) for below, above in pairwise(ascending_indices)]

    def project_outputs(self, outputs: Array, targets: Array, epsilon: float) -> Array:
        """Project by isotonic regression: sort by target rank, apply the max-min formula, and unsort."""
        size, row_count = outputs.shape[-2:]
        ranks = np.rint((targets + 1) * ((size - 1) / 2))
        base_offsets = np.arange(0, outputs.size, size * row_count).reshape(*outputs.shape[:-2], 1, 1)
        flat_indices = ranks.astype(np.intp) * row_count + (base_offsets + np.arange(row_count))
        offsets = (epsilon * ranks).astype(outputs.dtype, copy=False)
        ordered = np.empty(outputs.shape, outputs.dtype)
        ordered.put(flat_indices, outputs - offsets)
        means = (_build_window_mean_matrix(size, outputs.dtype) @ ordered).reshape(
            -1, size, size, size * row_count
        )
        return means.min(axis=1).max(axis=1).take(flat_indices) + offsets

    def compute_region_distances(self, epsilon: float) -> Array:
        return np.sqrt(2) * epsilon * (1 - np.eye(self.class_count))


@cache
def _build_window_mean_matrix(size: int, dtype: np.dtype) -> Array:
    """Return a matrix whose row (end, start, position) averages start..end, extended to include position."""
    end, start, position, term = np.indices((size,) * 4)
    window_mask = (np.minimum(start, position) <= term) & (term <= np.maximum(end, position))
    return (window_mask / window_mask.sum(axis=-1, keepdims=True)).reshape(-1, size).astype(dtype)
