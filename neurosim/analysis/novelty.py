"""Novelty detection on standardized features: nearest-neighbour distance and broken linear relations."""

from dataclasses import dataclass

import numpy as np

from neurosim.core.arrays import Array, Indices

# Each threshold is this multiple of this quantile of the reference rows' own leave-one-out distances.
_THRESHOLD_QUANTILE, _THRESHOLD_FACTOR = 0.99, 1.35
# In standard deviations: a row this close to a reference row is never novel by distance.
_MIN_NEIGHBOR_THRESHOLD = 0.6
# A principal component with less variance is a linear relation between the features.
_MAX_RELATION_VARIANCE = 0.25
# Added to each variance, so that an exact relation tolerates rounding.
_VARIANCE_FLOOR = 0.003
_MIN_RELATION_THRESHOLD = 4.0
_MAX_NEIGHBOR_COUNT, _CHUNK_SIZE = 1000, 256


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    """Both distances are divided by their thresholds, so a score above 1 means novel."""

    neighbors: Array  # (reference rows, features), float32
    neighbor_threshold: float
    center: Array
    relations: Array  # (features, relations): minor principal axes, scaled by deviation and threshold

    def compute_scores(self, features: Array) -> Array:
        """Return the novelty score of each row of `features`."""
        squared_distances = np.empty(len(features))
        for start in range(0, len(features), _CHUNK_SIZE):
            chunk = slice(start, start + _CHUNK_SIZE)
            squared_distances[chunk] = _compute_min_squared_distances(features[chunk], self.neighbors)
        return np.maximum(
            np.sqrt(squared_distances) / self.neighbor_threshold,
            np.linalg.norm((features - self.center) @ self.relations, axis=1),
        )


def fit_novelty_detector(features: Array, numeric_count: int, groups: Indices) -> NoveltyDetector:
    """Fit on `features`, in random row order, whose first `numeric_count` columns are continuous.

    Rows that share a value of `groups` are not each other's neighbours, as a new row has a new group.
    """
    _, unique_indices = np.unique(features, axis=0, return_index=True)
    indices = np.sort(unique_indices)[:_MAX_NEIGHBOR_COUNT]
    neighbors = features[indices].astype(np.float32)
    distances = np.sqrt(
        _compute_min_squared_distances(neighbors, neighbors, groups[indices, None] == groups[indices])
    )
    center = features.mean(axis=0)
    relations = _fit_relations((features - center)[:, :numeric_count])
    return NoveltyDetector(
        neighbors,
        _compute_threshold(distances, _MIN_NEIGHBOR_THRESHOLD),
        center,
        np.pad(relations, ((0, features.shape[1] - numeric_count), (0, 0))),
    )


def _fit_relations(centered: Array) -> Array:
    variances, axes = np.linalg.eigh(centered.T @ centered / len(centered))
    whitening = axes / np.sqrt(np.maximum(variances, 0) + _VARIANCE_FLOOR)
    squares, is_relation = np.square(centered @ whitening), variances < _MAX_RELATION_VARIANCE
    # A row's own contribution to the covariance shrinks its Mahalanobis distance by 1 - leverage.
    leverages = np.minimum((1 + squares.sum(axis=1)) / len(centered), 0.99)
    distances = np.sqrt(squares[:, is_relation].sum(axis=1)) / (1 - leverages)
    return whitening[:, is_relation] / _compute_threshold(distances, _MIN_RELATION_THRESHOLD)


def _compute_threshold(distances: Array, minimum: float) -> float:
    return max(
        _THRESHOLD_FACTOR * float(np.quantile(distances, _THRESHOLD_QUANTILE, method="higher")), minimum
    )


def _compute_min_squared_distances(rows: Array, neighbors: Array, is_excluded: Array | None = None) -> Array:
    distances = rows.astype(np.float32) @ (-2 * neighbors.T)
    distances += np.square(neighbors).sum(axis=1)
    if is_excluded is not None:
        distances[is_excluded] = np.inf
    return np.maximum(distances.min(axis=1) + np.square(rows).sum(axis=1), 0)
