"""Accumulated local effects (Apley and Zhu, 2020) of one input, on arrays.

A row is moved only to the neighboring grid points, so the model is never evaluated far from the data.
"""

from collections.abc import Callable

import numpy as np

from neurosim.core.arrays import Array, Indices

MAX_INTERVAL_COUNT = 20
_MIN_ROWS_PER_INTERVAL = 10
# The grid of a continuous input omits this fraction of the rows at each end.
_TAIL_FRACTION = 0.01


def compute_grid(values: Array) -> Array:
    """Return ascending grid points among the finite `values`: all distinct ones if few, else quantiles."""
    distinct_values = np.unique(values)
    if len(distinct_values) <= MAX_INTERVAL_COUNT + 1:
        return distinct_values
    interval_count = int(np.clip(len(values) // _MIN_ROWS_PER_INTERVAL, 4, MAX_INTERVAL_COUNT))
    fractions = np.linspace(_TAIL_FRACTION, 1 - _TAIL_FRACTION, interval_count + 1)
    grid = np.unique(np.quantile(values, fractions, method="inverted_cdf"))
    if len(grid) <= interval_count // 2:
        # Most rows share a few values, so the other values get quantiles of their own.
        other_values = values[~np.isin(values, grid)]
        grid = np.union1d(grid, np.quantile(other_values, fractions[::2], method="inverted_cdf"))
    return grid


def find_grid_positions(values: Array, grid: Array) -> Array:
    """Return the fractional index of `values` in `grid`; NaN if missing or outside the grid."""
    return np.interp(values, grid, np.arange(len(grid)), left=np.nan, right=np.nan)


def order_by_similarity(mean_features: Array) -> Indices:
    """Order categories along the first principal axis of their (categories, features) `mean_features`."""
    centered = mean_features - mean_features.mean(axis=0)
    return np.argsort(np.linalg.eigh(centered @ centered.T).eigenvectors[:, -1], kind="stable")


def accumulate_local_effects(
    positions: Array, counts: Array, predict_at: Callable[[Indices, Indices], Array]
) -> Array:
    """Return the (grid points, outputs) effects, whose mean weighted by `counts` is zero.

    `positions` holds each row's fractional grid index. A row on a grid point belongs to both adjacent
    intervals, and every interval must have a row. `predict_at(rows, points)` returns the (rows, outputs)
    scores of the `rows` with the input set to the grid `points`.
    """
    intervals = np.concatenate([np.ceil(positions) - 1, np.floor(positions)]).astype(np.intp)
    is_used = np.concatenate([np.ones(len(positions), bool), positions == np.floor(positions)])
    is_used &= (intervals >= 0) & (intervals < len(counts) - 1)
    rows, intervals = np.tile(np.arange(len(positions)), 2)[is_used], intervals[is_used]
    differences = predict_at(rows, intervals + 1) - predict_at(rows, intervals)
    sums = np.zeros((len(counts) - 1, differences.shape[1]))
    np.add.at(sums, intervals, differences)
    effects = np.cumulative_sum(sums / np.bincount(intervals)[:, None], axis=0, include_initial=True)
    return effects - np.average(effects, axis=0, weights=counts)
