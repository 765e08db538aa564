"""Clusters of near-duplicate rows, which are repeated measurements in a table without a key."""

from collections.abc import Sequence

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.entity_keys import MIN_ENTITIES_PER_CLASS
from neurosim.data.similarity import StandardizedColumn, encode_rows, sample_evenly, standardize_columns
from neurosim.data.table import Column

_MIN_CLUSTER_COUNT = 20
_MIN_CLUSTERED_FRACTION = 0.1
# The number of query rows times the number of table rows, and the bounds on the former.
_DISTANCE_BUDGET = 5_000_000
_MIN_QUERY_COUNT, _MAX_QUERY_COUNT = 96, 400
# Candidate radii in standard deviations. `_GAP_STEPS` steps multiply a radius by 1.59.
_MIN_RADIUS, _STEPS_PER_OCTAVE, _RADIUS_COUNT, _GAP_STEPS = 2**-6, 6, 54, 4
# Rows spread evenly over d dimensions have an isolation of 1.59^-d, so at most 0.63.
_MIN_ISOLATION = 0.7
_MIN_TOUCHING_ISOLATION, _MIN_RELATIVE_ISOLATION = 0.4, 2
_HASH_TABLE_COUNT, _PROJECTIONS_PER_TABLE = 10, 6
_PROGRESS = Progress("Looking for repeated measurements")


def find_near_duplicates(
    inputs: Sequence[Column], targets: Sequence[Column], row_indices: Indices, class_count: int
) -> ProgressGenerator[Indices | None]:
    """Return, for each of `row_indices`, the first row of its cluster; None if the rows form no clusters.

    `class_count` is 0 for regression.
    """
    columns = standardize_columns(inputs, row_indices)
    continuous_columns = [column for column in columns if column.is_continuous]
    if len(continuous_columns) < 2 or len(row_indices) < 2 * _MIN_CLUSTER_COUNT:
        return None
    query_count = int(np.clip(_DISTANCE_BUDGET / len(row_indices), _MIN_QUERY_COUNT, _MAX_QUERY_COUNT))
    queries = sample_evenly(np.arange(len(row_indices)), query_count)
    features = encode_rows(columns, row_indices)
    neighbor_counts, nearest = yield from _count_neighbors(features, queries)
    # An input that varies within an entity, such as the visit number, hides or fragments the clusters.
    stable_columns = _select_stable_columns(continuous_columns, row_indices[queries], row_indices[nearest])
    attempts = [columns]
    if 3 <= len(stable_columns) < len(columns):
        attempts.insert(0, stable_columns)
    for compared_columns in attempts:
        compared_features, counts = features, neighbor_counts
        if has_varying_inputs := compared_columns is not columns:
            compared_features = encode_rows(compared_columns, row_indices)
            counts, _ = yield from _count_neighbors(compared_features, queries)
        if (radius := _select_radius(counts, compared_columns, len(row_indices))) is None:
            continue
        clusters = yield from _link_rows(compared_features, radius)
        if _are_entities(clusters, targets[0], class_count, row_indices, has_varying_inputs):
            return row_indices[clusters]
    return None


def _are_entities(
    clusters: Indices, target: Column, class_count: int, row_indices: Indices, has_varying_inputs: bool
) -> bool:
    sizes = np.bincount(clusters)
    if np.count_nonzero(sizes) < max(_MIN_CLUSTER_COUNT, MIN_ENTITIES_PER_CLASS * class_count):
        return False
    if sizes.max() > len(clusters) / 5:
        return False
    # Designed experiments also have clusters in some inputs or among some rows, but their targets vary.
    if np.mean(sizes[clusters] > 1) < 0.5:
        return _shares_target(target, class_count, row_indices, clusters, 0.04)
    return not has_varying_inputs or _shares_target(target, class_count, row_indices, clusters, 1 / 3)


def _count_neighbors(features: Array, queries: Indices) -> ProgressGenerator[tuple[Array, Indices]]:
    """Return the (queries, radii) counts of other rows within each radius, and each query's nearest row."""
    norms = np.einsum("rf,rf->r", features, features)
    histograms, nearest = [], []
    for block in np.array_split(queries, np.clip(len(queries) * len(features) // 500_000, 1, len(queries))):
        # One array holds squared distances and then radius steps, because temporaries would double the time.
        values = (-2 * features[block]) @ features.T
        values += norms
        values += norms[block, None]
        values[np.arange(len(block)), block] = np.inf
        nearest.append(values.argmin(axis=1))
        values /= _MIN_RADIUS**2
        np.log2(values.clip(1, 2 ** (2 * _RADIUS_COUNT / _STEPS_PER_OCTAVE), out=values), out=values)
        values *= _STEPS_PER_OCTAVE / 2
        bins = np.ceil(values, out=values).astype(np.uint8)
        histograms += [np.bincount(row, minlength=_RADIUS_COUNT)[:_RADIUS_COUNT] for row in bins]
        yield _PROGRESS
    return np.cumsum(histograms, axis=1), np.concatenate(nearest)


def _select_radius(
    neighbor_counts: Array, columns: Sequence[StandardizedColumn], row_count: int
) -> float | None:
    """Return the radius that isolates the most rows in small clusters, or None if no radius does.

    A row's isolation is its neighbor count within the radius divided by that within 1.59 times the radius.
    """
    # Below the resolution of the values, rows that are equal by chance would look like clusters.
    min_radius = 2 * np.median([column.resolution for column in columns if column.is_continuous])
    best_radius, best_score = None, 0.0
    mean_counts = neighbor_counts.mean(axis=0)
    for step in range(_RADIUS_COUNT - _GAP_STEPS):
        radius = _MIN_RADIUS * 2 ** (step / _STEPS_PER_OCTAVE)
        inner, outer = neighbor_counts[:, step], neighbor_counts[:, step + _GAP_STEPS]
        if radius < min_radius or np.count_nonzero(inner) < max(10, _MIN_CLUSTERED_FRACTION * len(inner)):
            continue
        if inner.mean() > row_count / _MIN_CLUSTER_COUNT:
            break
        isolation = inner[outer > 0] / outer[outer > 0]
        lower_bound = isolation.mean() - 2 * isolation.std() / len(isolation) ** 0.5
        # Clusters that touch are less isolated, but the count still grows much faster at larger radii.
        next_step = min(step + 2 * _GAP_STEPS, _RADIUS_COUNT - 1)
        background_isolation = mean_counts[step + _GAP_STEPS] / mean_counts[next_step]
        is_clustered = lower_bound >= min(
            _MIN_ISOLATION, max(_MIN_RELATIVE_ISOLATION * background_isolation, _MIN_TOUCHING_ISOLATION)
        )
        if is_clustered and isolation.sum() * lower_bound > best_score:
            # Link a little beyond the radius, in the gap, so that the edge of a cluster is included.
            best_radius, best_score = (
                (1.2 if lower_bound >= _MIN_ISOLATION else 1) * radius,
                isolation.sum() * lower_bound,
            )
    return best_radius


def _select_stable_columns(
    columns: Sequence[StandardizedColumn], rows: Indices, nearest_rows: Indices
) -> list[StandardizedColumn]:
    """Return the `columns` that differ little between `rows` and their `nearest_rows`."""
    differences = np.array(
        [np.quantile(column.compute_dissimilarities(rows, nearest_rows), [0.6, 0.9]) for column in columns]
    )
    typical = np.quantile(differences, 0.4, axis=0)
    return [
        column for column, value in zip(columns, differences, strict=True) if (value <= 4 * typical).all()
    ]


def _link_rows(features: Array, radius: float) -> ProgressGenerator[Indices]:
    """Return each row's lowest connected row, by single linkage with locality-sensitive hashing."""
    rng, (row_count, feature_count) = np.random.default_rng(0), features.shape
    clusters, edges = np.arange(row_count), []
    for _ in range(_HASH_TABLE_COUNT):
        directions = rng.normal(size=(feature_count, _PROJECTIONS_PER_TABLE)).astype(np.float32)
        cells = np.floor(features @ directions / (3 * radius) + rng.random(_PROJECTIONS_PER_TABLE))
        order = np.argsort(cells @ rng.random(_PROJECTIONS_PER_TABLE))
        differences = np.diff(features[order], axis=0)
        is_close = np.einsum("rf,rf->r", differences, differences) <= radius**2
        edges.append(np.stack([order[:-1][is_close], order[1:][is_close]]))
        yield _PROGRESS
    roots = np.hstack(edges)
    while (roots := roots[:, roots[0] != roots[1]]).size:
        np.minimum.at(clusters, roots.max(axis=0), roots.min(axis=0))
        while not np.array_equal(parents := clusters[clusters], clusters):
            clusters = parents
        roots = clusters[roots]
    return clusters


def _shares_target(
    target: Column, class_count: int, row_indices: Indices, clusters: Indices, max_ratio: float
) -> bool:
    """Return whether `target` varies within `clusters` under `max_ratio` times as much as overall."""
    repeated = sample_evenly(np.flatnonzero(clusters != np.arange(len(clusters))), 2000)
    rows, first_rows = row_indices[repeated], row_indices[clusters[repeated]]
    return any(
        column.compute_dissimilarities(rows, first_rows).mean()
        < max_ratio * column.compute_dissimilarities(rows, np.random.default_rng(0).permutation(rows)).mean()
        for column in standardize_columns([target.as_category() if class_count else target], row_indices)
    )
