"""Groups of dependent rows, which a train/test split must not separate."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.core.formatting import format_count, quote_text
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.entity_keys import find_entity_key
from neurosim.data.near_duplicates import find_near_duplicates
from neurosim.data.table import Column

# A smaller fraction of duplicate or grouped rows cannot affect a score.
MIN_DUPLICATE_FRACTION = 0.02
# Enough groups for nested cross-validation.
_MIN_GROUP_COUNT = 20
_MAX_COLLISION_PROBABILITY = 0.1
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class GroupSource(Enum):
    """What the rows of a group have in common."""

    ID_COLUMN = auto()
    ENTITY_KEY = auto()
    NEAR_DUPLICATES = auto()
    DUPLICATES = auto()


@dataclass(frozen=True, eq=False)
class RowGroups:
    # For each table row, the index of the first row of its group.
    groups: Indices
    source: GroupSource
    # The name of the column that defines the groups; None for duplicates and near-duplicates.
    column: str | None = None

    @property
    def are_entities(self) -> bool:
        """Whether a group holds repeated measurements of one entity, and not copies of one record."""
        return self.source is not GroupSource.DUPLICATES

    @property
    def is_inferred(self) -> bool:
        """Whether the groups rest on the similarity of rows, and not on an ID column or on equality."""
        return self.source in (GroupSource.ENTITY_KEY, GroupSource.NEAR_DUPLICATES)

    def count_groups(self, row_indices: Indices) -> int:
        return int(np.count_nonzero(np.bincount(self.groups[row_indices])))

    def describe_groups(self, row_indices: Indices) -> str:
        """Return text such as '80 groups that share a value in "patient"'."""
        criterion = (
            f"that share a value in {quote_text(self.column)}" if self.column else "of nearly equal rows"
        )
        return f"{format_count(self.count_groups(row_indices), 'group')} {criterion}"


def find_first_duplicates(columns: Sequence[Column], row_indices: Indices) -> ProgressGenerator[Indices]:
    """Return, for each of `row_indices`, the first of them that is equal in all `columns`."""

    def get_bit_patterns(column: Column, indices: Indices) -> Array:
        values = column.values[indices] + 0.0
        return np.where(np.isnan(values), np.inf, values).view(np.uint64)

    hashes = np.zeros(len(row_indices), dtype=np.uint64)
    for hashed_count, column in enumerate(columns, 1):
        hashes = (hashes ^ get_bit_patterns(column, row_indices)) * _HASH_MULTIPLIER
        hashes ^= hashes >> np.uint64(29)
        # Early exit: in most tables a few columns already prove that all rows are unique.
        if hashed_count in (1, 2, 8) and np.diff(np.sort(hashes)).all():
            return row_indices
        yield Progress("Looking for copied rows")
    _, unique_indices, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    first_indices = row_indices[unique_indices[inverse]]
    duplicate_indices = np.flatnonzero(first_indices != row_indices)
    hash_collisions = duplicate_indices[
        np.any(
            [
                get_bit_patterns(key_column, row_indices[duplicate_indices])
                != get_bit_patterns(key_column, first_indices[duplicate_indices])
                for key_column in columns
            ],
            axis=0,
        )
    ]
    first_indices[hash_collisions] = row_indices[hash_collisions]
    return first_indices


def find_row_groups(
    id_columns: Sequence[Column],
    ignored_columns: Sequence[Column],
    inputs: Sequence[Column],
    targets: Sequence[Column],
    row_indices: Indices,
    class_count: int,
) -> ProgressGenerator[RowGroups | None]:
    """Group rows by a repeated ID, by an entity key, or else by near-duplicate or duplicate inputs.

    `class_count` is 0 for regression.
    """
    for column in id_columns:
        row_groups, is_needed = yield from _group_by_column(column, row_indices, GroupSource.ID_COLUMN)
        if is_needed:
            return row_groups
    if not inputs or not targets:
        return None
    yield Progress("Looking for repeated measurements")
    if key := find_entity_key(
        [*id_columns, *ignored_columns, *inputs], inputs, targets, row_indices, class_count
    ):
        return (yield from _group_by_column(key, row_indices, GroupSource.ENTITY_KEY))[0]
    duplicates = yield from find_duplicate_groups(inputs, targets, row_indices)
    first_indices = yield from find_near_duplicates(inputs, targets, row_indices, class_count)
    if first_indices is None:
        return duplicates
    clusters = RowGroups(
        _build_group_indices(inputs[0], row_indices, first_indices), GroupSource.NEAR_DUPLICATES
    )
    if duplicates and not _needs_more_grouping(duplicates, clusters, row_indices):
        return duplicates
    return clusters


def find_duplicate_groups(
    inputs: Sequence[Column], targets: Sequence[Column], row_indices: Indices
) -> ProgressGenerator[RowGroups | None]:
    """Group the rows that are copies of one record."""
    if not inputs or not targets:
        return None
    first_indices = yield from find_first_duplicates(inputs, row_indices)
    if _needs_grouping(first_indices, row_indices) and _has_true_duplicates(
        inputs, targets, row_indices, first_indices
    ):
        return RowGroups(_build_group_indices(inputs[0], row_indices, first_indices), GroupSource.DUPLICATES)
    return None


def _group_by_column(
    column: Column, row_indices: Indices, source: GroupSource
) -> ProgressGenerator[tuple[RowGroups, bool]]:
    """Return the groups of equal values in `column`, and whether they are many enough and repeat enough."""
    identified_rows = row_indices[~column.missing[row_indices]]
    first_indices = yield from find_first_duplicates([column], identified_rows)
    row_groups = RowGroups(_build_group_indices(column, identified_rows, first_indices), source, column.name)
    return row_groups, _needs_grouping(first_indices, identified_rows)


def _needs_more_grouping(duplicates: RowGroups, clusters: RowGroups, row_indices: Indices) -> bool:
    merged_count = duplicates.count_groups(row_indices) - clusters.count_groups(row_indices)
    return merged_count > MIN_DUPLICATE_FRACTION * len(row_indices)


def _needs_grouping(first_indices: Indices, row_indices: Indices) -> bool:
    group_count = int(np.count_nonzero(first_indices == row_indices))
    return group_count >= _MIN_GROUP_COUNT and len(row_indices) - group_count > MIN_DUPLICATE_FRACTION * len(
        row_indices
    )


def _build_group_indices(column: Column, row_indices: Indices, first_indices: Indices) -> Indices:
    groups = np.arange(len(column.values))
    groups[row_indices] = first_indices
    return groups


def _has_true_duplicates(
    inputs: Sequence[Column], targets: Sequence[Column], row_indices: Indices, first_indices: Indices
) -> bool:
    """Return whether the duplicates are repeated records and not chance collisions.

    Rows with a few low-cardinality columns collide by chance, and new rows will collide with them too.
    """
    is_duplicate, unique_rows = first_indices != row_indices, row_indices[first_indices == row_indices]
    target_matches = [
        target.values[row_indices[is_duplicate]] == target.values[first_indices[is_duplicate]]
        for target in targets
    ]
    if np.all(target_matches, axis=0).mean() < 0.5:
        return False
    if len(inputs) == 1 and not inputs[0].is_labeled:
        # A single number collides by chance to the extent that its values fill their quantization grid.
        values = np.sort(inputs[0].values[unique_rows])
        intervals = np.diff(values[~np.isnan(values)])
        return bool(intervals.min() < _MAX_COLLISION_PROBABILITY * np.median(intervals))
    # The probability that a new row equals an existing one, assuming independent columns.
    collision_probability = float(len(unique_rows))
    for column in inputs:
        frequencies = np.unique(column.values[unique_rows], return_counts=True)[1] / len(unique_rows)
        # A category that nearly identifies the row, such as its town, determines the other columns too.
        if column.is_labeled and len(frequencies) > len(unique_rows) / 2:
            return False
        collision_probability *= float(frequencies @ frequencies)
    return collision_probability < _MAX_COLLISION_PROBABILITY
