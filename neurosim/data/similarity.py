"""Robustly standardized columns and row dissimilarities, for the checks that compare rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.data.table import Column, ColumnType

_MAX_COLUMN_COUNT = 32
_SCALE_SAMPLE_SIZE = 2000
_MIN_CONTINUOUS_VALUE_COUNT = 15
_EMBEDDING_SIZE = 3


def sample_evenly(values: Array, max_size: int) -> Array:
    """Return at most `max_size` of `values`, from all parts of the array and in their order."""
    if len(values) <= max_size:
        return values
    # A random sample, because a fixed stride aliases with periodic rows, such as six visits per patient.
    return values[np.sort(np.random.default_rng(0).choice(len(values), max_size, replace=False))]


def has_only_integers(values: Array) -> bool:
    return all(bool((part == np.round(part)).all()) for part in (values[:100], values))


@dataclass(frozen=True, eq=False)
class StandardizedColumn:
    """A column mapped to features of unit total variance, with outliers compressed by arcsinh."""

    column: Column
    center: float = 0.0
    scale: float = 1.0
    # The median difference between adjacent distinct values; infinite unless the column is continuous.
    resolution: float = np.inf

    @property
    def is_continuous(self) -> bool:
        return self.resolution < np.inf

    def encode(self, row_indices: Indices) -> Array:
        """Return the (rows, features) float32 features. A missing number is 0; a label is a random vector."""
        values = self.column.values[row_indices]
        if self.column.is_labeled:
            shape = (len(self.column.labels) + 1, _EMBEDDING_SIZE)
            embedding = np.random.default_rng(0).normal(0, _EMBEDDING_SIZE**-0.5, shape)
            return embedding.astype(np.float32)[values]
        with np.errstate(all="ignore"):
            scaled = np.nan_to_num(((values - self.center) / (3 * self.scale)).astype(np.float32), copy=False)
        return 3 * np.arcsinh(scaled)[:, None]

    def compute_dissimilarities(self, first_rows: Indices, second_rows: Indices) -> Array:
        """Return, for each pair of rows, the 0/1 label mismatch or the squared standardized difference."""
        if self.column.is_labeled:
            return (self.column.values[first_rows] != self.column.values[second_rows]).astype(np.float32)
        return np.square(self.encode(first_rows) - self.encode(second_rows))[:, 0]


def standardize_columns(columns: Sequence[Column], row_indices: Indices) -> list[StandardizedColumn]:
    """Standardize up to `_MAX_COLUMN_COUNT` of `columns` on `row_indices`, skipping dates and constants."""
    candidates = [column for column in columns if column.column_type is not ColumnType.DATE]
    sample_rows, standardized = sample_evenly(row_indices, _SCALE_SAMPLE_SIZE), []
    for column in candidates[:: len(candidates) // (_MAX_COLUMN_COUNT + 1) + 1]:
        sample = column.take(sample_rows)
        values = sample.values[~sample.missing]
        if len(distinct_values := np.unique(values)) < 2:
            continue
        if column.is_labeled:
            standardized.append(StandardizedColumn(column))
            continue
        with np.errstate(all="ignore"):
            center = float(np.median(values))
            # The mean absolute deviation of a normal distribution is 0.8 standard deviations.
            deviations = np.abs(values - center)
            scale = float(np.minimum(deviations, 10 * np.median(deviations[deviations > 0])).mean() / 0.8)
            is_continuous = len(distinct_values) >= _MIN_CONTINUOUS_VALUE_COUNT
            resolution = float(np.median(np.diff(distinct_values))) / scale if is_continuous else np.inf
        if 0 < scale < np.inf:
            standardized.append(StandardizedColumn(column, center, scale, resolution))
    return standardized


def encode_rows(columns: Sequence[StandardizedColumn], row_indices: Indices) -> Array:
    """Return the (rows, features) features of all `columns`."""
    empty = np.empty((len(row_indices), 0), dtype=np.float32)
    return np.hstack([empty, *(column.encode(row_indices) for column in columns)])


def encode_target(target: Column, is_classification: bool, row_indices: Indices) -> Array:
    """Return centered (rows, outputs) targets: one-hot for the ten most frequent classes, or one number."""
    values = target.values[row_indices]
    if is_classification or target.is_labeled:
        classes, counts = np.unique(values, return_counts=True)
        encoded = (values[:, None] == classes[np.argsort(-counts, kind="stable")[:10]]).astype(float)
    else:
        encoded = encode_rows(standardize_columns([target], row_indices), row_indices).astype(float)
    return encoded - encoded.mean(axis=0)


def compute_linear_residuals(features: Array, targets: Array) -> Array:
    """Return the residuals of the ridge regression of the centered `targets` on `features`."""
    features = features - features.mean(axis=0, dtype=float)
    gram = features.T @ features + np.eye(features.shape[1])
    return targets - features @ np.linalg.solve(gram, features.T @ targets)
