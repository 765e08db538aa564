"""The paired sign-flip (Fisher randomization) test of the difference between two models' row losses."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache

import numpy as np

from neurosim.analysis.metrics import Metric
from neurosim.core.arrays import Array, Indices

_SIGNIFICANCE_LEVEL = 0.05
# Fractions of the larger error. One outlier can make two equally poor errors differ significantly.
_MIN_RELATIVE_DIFFERENCE, _LARGE_RELATIVE_DIFFERENCE = 0.01, 0.2
_DRAW_COUNT = 10_000
# The signs of this many largest differences are drawn. The sum of the others is approximately normal.
_DRAWN_SIGN_COUNT = 63
_MIN_BLOCK_COUNT = 6


class Comparison(IntEnum):
    """A model's error relative to a reference's. POSSIBLY marks a large but insignificant gap."""

    WORSE = -2
    POSSIBLY_WORSE = -1
    SIMILAR = 0
    POSSIBLY_BETTER = 1
    BETTER = 2


@dataclass(frozen=True, eq=False)
class Dependence:
    """Which rows may be dependent: those of one cluster, and those that are adjacent in time."""

    clusters: Indices | None = None
    times: Array | None = None

    def take(self, indices: Indices) -> Dependence:
        return Dependence(
            *(None if values is None else values[indices] for values in (self.clusters, self.times))
        )


def compare_losses(
    metric: Metric, losses: Array, reference_losses: Array, dependence: Dependence
) -> Comparison:
    """Compare two models' `losses` on the same rows."""
    with np.errstate(all="ignore"):
        error, reference_error = (metric.convert_mean_loss(x.mean()) for x in (losses, reference_losses))
        differences = reference_losses - losses
        gain = reference_error - error
    if np.isinf(gain):
        return Comparison.BETTER if gain > 0 else Comparison.WORSE
    scale = max(abs(error), abs(reference_error))
    if not abs(gain) > _MIN_RELATIVE_DIFFERENCE * scale:
        return Comparison.SIMILAR
    p_value = compute_sign_flip_p_value(differences, dependence.clusters)
    if dependence.times is not None:
        ordered = differences[np.argsort(dependence.times, kind="stable")]
        p_value = max(p_value, compute_sign_flip_p_value(ordered, assign_time_blocks(ordered)))
    if p_value < _SIGNIFICANCE_LEVEL:
        return Comparison.BETTER if gain > 0 else Comparison.WORSE
    return compare_errors(metric, error, reference_error)


def compare_errors(metric: Metric, error: float, reference_error: float) -> Comparison:
    """Compare two errors whose difference is not significant."""
    gain, scale = reference_error - error, max(abs(error), abs(reference_error))
    if abs(gain) > max(_LARGE_RELATIVE_DIFFERENCE * scale, metric.negligible_difference):
        return Comparison.POSSIBLY_BETTER if gain > 0 else Comparison.POSSIBLY_WORSE
    return Comparison.SIMILAR


def compute_sign_flip_p_value(differences: Array, clusters: Indices | None = None) -> float:
    """Return the two-sided p-value of the hypothesis that `differences` are symmetric around 0.

    The differences of one cluster change sign together. Unlike Student's t, the test loses no power when a
    few large differences of the same sign dominate the variance.
    """
    if clusters is not None:
        differences = np.bincount(np.unique(clusters, return_inverse=True)[1], differences)
    differences = np.nan_to_num(differences)
    if not differences.any():
        return 1.0
    differences = differences / np.abs(differences).max()
    magnitudes = -np.sort(-np.abs(differences))
    largest, others = np.split(magnitudes, [_DRAWN_SIGN_COUNT])
    signs, normals = _draw_null_samples()
    null_sums = signs[:, : len(largest)] @ largest + normals * np.linalg.norm(others)
    return float((np.abs(null_sums) >= abs(differences.sum()) * (1 - 1e-9)).mean())


@cache
def _draw_null_samples() -> tuple[Array, Array]:
    """Return random signs and standard normal values. The seed is fixed, so a verdict is reproducible."""
    rng = np.random.default_rng(0)
    return rng.choice([-1.0, 1.0], (_DRAW_COUNT, _DRAWN_SIGN_COUNT)), rng.normal(size=_DRAW_COUNT)


def assign_time_blocks(differences: Array) -> Indices:
    """Return the block index of each of the time-ordered `differences`, for use as clusters.

    The block length is Carlstein's rule for an AR(1) process, doubled because a test's level suffers more
    from bias than from variance. The autocorrelation is that of the ranks, so outliers do not determine it.
    """
    count = len(differences)
    ranks = np.searchsorted(np.sort(differences), differences).astype(float)
    ranks -= ranks.mean()
    correlation = np.clip(ranks[1:] @ ranks[:-1] / (ranks @ ranks or 1), 0, 0.99)
    # An autocorrelation within one standard error of 0 is indistinguishable from independence.
    correlation *= correlation > count**-0.5
    length = 2 * (2 * correlation / (1 - correlation**2)) ** (2 / 3) * count ** (1 / 3)
    block_count = max(round(count / max(length, 1)), min(count, _MIN_BLOCK_COUNT))
    return np.arange(count) * block_count // count
