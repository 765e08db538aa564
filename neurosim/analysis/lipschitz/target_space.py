"""Distances between the targets of two rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from neurosim.core.arrays import Array, Indices


@dataclass(frozen=True, eq=False)
class RegressionTargetSpace:
    """Regression targets, whose distances exclude a `tolerance` around each value."""

    values: Array  # (rows, outputs) float64
    tolerance: Array | float = 0.0  # scalar or (outputs,)

    def select_rows(self, row_indices: Indices) -> Self:
        return replace(self, values=self.values[row_indices])

    def compute_distances(self, first: Indices, second: Indices) -> Array:
        return self._compute_excess_norm(np.abs(self.values[first] - self.values[second]))

    def bound_distances(self, low: Array, high: Array) -> Array:
        """Bound the target distances among rows with values in [`low`, `high`], both (sets, outputs)."""
        return self._compute_excess_norm(high - low)

    def compute_distance_factors(self, row_indices: Indices, slack: float) -> tuple[Array, Array]:
        """Return matrices with left[i] · right[j] ≥ distance², given a relative rounding error `slack`."""
        centered = self.values[row_indices] - self._center
        squares = np.einsum("ij,ij->i", centered, centered)[:, None]
        ones = np.ones_like(squares)
        tolerance_term = (1 - slack) * (2 * np.min(self.tolerance)) ** 2
        left = np.hstack([-2 * centered, (1 + slack) * squares - tolerance_term, (1 + slack) * ones])
        return left, np.hstack([centered, ones, squares])

    @cached_property
    def _center(self) -> Array:
        return self.values.mean(axis=0)

    def _compute_excess_norm(self, differences: Array) -> Array:
        excess = np.maximum(differences - 2 * self.tolerance, 0)
        return np.sqrt(np.einsum("ij,ij->i", excess, excess))


@dataclass(frozen=True, eq=False)
class ClassTargetSpace:
    """Class targets, with the distance between the target outputs of each pair of classes."""

    values: Array  # (rows, 1) class indices
    distances: Array  # (classes, classes)

    def select_rows(self, row_indices: Indices) -> Self:
        return replace(self, values=self.values[row_indices])

    def compute_distances(self, first: Indices, second: Indices) -> Array:
        return self.distances[self.values[first, 0], self.values[second, 0]]

    def bound_distances(self, low: Array, high: Array) -> Array:
        return np.where(low[:, 0] == high[:, 0], 0.0, self.distances.max())

    def compute_distance_factors(self, row_indices: Indices, slack: float) -> tuple[Array, Array]:
        classes = self.values[row_indices]
        return (1 + 2 * slack) * self.distances[classes[:, 0]] ** 2, classes == np.arange(len(self.distances))


TargetSpace = RegressionTargetSpace | ClassTargetSpace
