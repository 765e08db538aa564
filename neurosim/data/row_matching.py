"""Matching of equal rows between two tables."""

from collections.abc import Sequence

import numpy as np

from neurosim.core.arrays import Indices
from neurosim.data.concatenation import concatenate_column
from neurosim.data.table import Column, Table

_HASH_MULTIPLIER, _HASH_SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


def match_rows(columns: Sequence[Column], other_table: Table) -> Indices:
    """Return for each row of `other_table` the index of its equal in `columns`, or -1.

    The k-th copy of a repeated row matches only the k-th copy. Rows are compared by a 64-bit hash.
    """
    row_count = len(columns[0].values)
    hashes = np.zeros(row_count + other_table.row_count, np.uint64)
    for column in columns:
        values = concatenate_column(column, other_table).values + 0.0
        bits = np.where(np.isnan(values), np.nan, values).view(np.uint64)
        hashes = (hashes ^ bits ^ (bits >> _HASH_SHIFT)) * _HASH_MULTIPLIER
        hashes ^= hashes >> _HASH_SHIFT
    order, other_order = (np.argsort(part, kind="stable") for part in np.split(hashes, [row_count]))
    sorted_hashes, other_hashes = hashes[order], hashes[row_count:][other_order]
    copy_indices = np.arange(len(other_hashes)) - np.searchsorted(other_hashes, other_hashes)
    positions = np.searchsorted(sorted_hashes, other_hashes) + copy_indices
    is_matched = positions < np.searchsorted(sorted_hashes, other_hashes, "right")
    matches = np.full(other_table.row_count, -1)
    matches[other_order[is_matched]] = order[positions[is_matched]]
    return matches
