"""Result types of the Lipschitz analysis. Projects store them, so this module has few imports."""

from dataclasses import dataclass

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask

# Every upper bound is multiplied by this factor, which far exceeds float64 rounding error.
ROUNDING_SAFETY_FACTOR = 1 + 1e-8


@dataclass(frozen=True, eq=False)
class RowPairs:
    """Pairs of rows, in order of decreasing score."""

    rows: Indices  # (pairs, 2)
    target_distances: Array  # (pairs,)
    input_distances: Array  # (pairs,)

    def __len__(self) -> int:
        return len(self.rows)

    def select_pairs(self, selection: Indices | Mask | slice) -> RowPairs:
        return RowPairs(
            self.rows[selection], self.target_distances[selection], self.input_distances[selection]
        )

    def concatenate_pairs(self, other: RowPairs) -> RowPairs:
        return RowPairs(
            np.concatenate([self.rows, other.rows]),
            np.concatenate([self.target_distances, other.target_distances]),
            np.concatenate([self.input_distances, other.input_distances]),
        )

    def map_rows(self, row_mapping: Indices) -> RowPairs:
        return RowPairs(np.sort(row_mapping[self.rows], axis=1), self.target_distances, self.input_distances)

    @property
    def ratios(self) -> Array:
        return self.target_distances / self.input_distances

    def compute_violations(self, slope: float) -> Array:
        """Return how much of each target distance a `slope`-Lipschitz function cannot cover."""
        return self.target_distances - slope * self.input_distances


NO_PAIRS = RowPairs(np.empty((0, 2), dtype=np.intp), np.empty(0), np.empty(0))


@dataclass(frozen=True, eq=False)
class EmpiricalLipschitzConstant:
    # Maximum over pairs with distinct inputs; NaN if there are none; a lower bound unless `is_complete`.
    value: float
    steepest_pairs: RowPairs
    # One disagreeing pair for each group of rows with identical inputs and different targets.
    conflicts: RowPairs
    conflict_sizes: Indices  # row count of each conflict group
    row_count: int
    is_complete: bool


@dataclass(frozen=True, eq=False)
class ErrorLowerBound:
    """A lower bound on the error of every function with a given Lipschitz constant."""

    pairs: RowPairs  # disjoint
    min_residuals: Array  # one row of each pair has at least this residual
    rmse: float  # over all rows


@dataclass(frozen=True, eq=False)
class LipschitzBounds:
    """`lower_bound` ≤ Lipschitz constant ≤ `upper_bound`. Bounds that were not computed are None."""

    lower_bound: float
    max_derivatives: Array  # (layers,)
    layer_norms: Array  # (members, layers) spectral norms
    closed_form_bound: float
    # Valid for all inputs; `norms.compute_logit_bounds` documents the shape.
    logit_bounds: Array
    sdp_bound: float | None = None
    box_bound: float | None = None
    is_complete: bool = False

    @property
    def norm_product_bound(self) -> float:
        return float((self.layer_norms * self.max_derivatives).prod(axis=1).mean())

    @property
    def global_bound(self) -> float:
        """The tightest upper bound that also holds outside the data's bounding box."""
        return min(
            ROUNDING_SAFETY_FACTOR * self.norm_product_bound,
            self.closed_form_bound,
            np.inf if self.sdp_bound is None else self.sdp_bound,
        )

    @property
    def upper_bound(self) -> float:
        return self.global_bound if self.box_bound is None else min(self.global_bound, self.box_bound)


@dataclass(frozen=True, eq=False)
class CertifiedRadii:
    predicted_classes: Indices  # (rows,) class index, or the abstention index
    values: Array  # 0 for an abstained row
    # True for rows certified individually; the rest have the smaller radius from the global bound.
    is_refined: Mask

    @property
    def representative_values(self) -> Array:
        """The refined radii while other rows are unrefined, otherwise all radii."""
        return self.values[self.is_refined] if self.unrefined_count and self.is_refined.any() else self.values

    @property
    def unrefined_count(self) -> int:
        """The number of classified rows that are not certified individually."""
        return int(np.count_nonzero(~self.is_refined & (self.predicted_classes >= 0)))
