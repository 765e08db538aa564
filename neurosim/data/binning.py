"""Piecewise-linear encoding of a number (Gorishniy et al., 2022): one ramp from 0 to 1 per quantile bin."""

from itertools import pairwise
from typing import Any

import numpy as np

from neurosim.core.arrays import Array

MAX_BIN_COUNT = 48
_MIN_ROWS_PER_COLUMN = 10
# Few columns share `_SHARED_BIN_COUNT` bins; many get `_TYPICAL_BIN_COUNT` each, within the two limits.
_SHARED_BIN_COUNT, _TYPICAL_BIN_COUNT = 96, 8
_MAX_TOTAL_BIN_COUNT, _MAX_CELL_COUNT = 256, 32_000_000
# Closer edges differ only by rounding, or have a slope that overflows.
_MIN_RELATIVE_WIDTH, _MIN_WIDTH = 1e-9, 1e-300


def get_default_bin_count(row_count: int, column_count: int) -> int:
    """Return the bins for each of `column_count` numeric columns, given `row_count` training rows."""
    if not column_count or row_count < _MIN_ROWS_PER_COLUMN * column_count:
        return 0
    bin_count = max(
        2,
        min(_TYPICAL_BIN_COUNT, row_count // 100),
        min(_SHARED_BIN_COUNT // column_count, row_count // 10, MAX_BIN_COUNT),
    )
    bin_count = min(bin_count, min(_MAX_TOTAL_BIN_COUNT, _MAX_CELL_COUNT // row_count) // column_count)
    return bin_count if bin_count > 1 else 0


def fit_bin_edges(values: Array, bin_count: int) -> tuple[float, ...]:
    """Return the distinct `values` at equal quantile steps; none if they make fewer than two bins."""
    if bin_count < 2 or not len(values := np.sort(values[~np.isnan(values)])):
        return ()
    edges: list[float] = []
    for edge in values[
        np.rint(np.arange(bin_count + 1) * ((len(values) - 1) / bin_count)).astype(int)
    ].tolist():
        if not edges or edge - edges[-1] > max(_MIN_RELATIVE_WIDTH * abs(edge), _MIN_WIDTH):
            edges.append(edge)
    return tuple(edges) if len(edges) > 2 else ()


def encode_bins(math: Any, value: Any, edges: tuple[float, ...]) -> list[Any]:
    """Return one feature per bin of `edges`. `math` is NumPy, or the symbolic backend for exports."""
    return [
        math.minimum(math.maximum((value - low) * (0.5 / (high / 2 - low / 2)), 0.0), 1.0)
        for low, high in pairwise(edges)
    ]
