"""Metrics of held-out predictions, each with a 95% confidence interval."""

from dataclasses import dataclass

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask

Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Score:
    """A point estimate with its 95% confidence interval."""

    value: float
    low: float
    high: float


UNDEFINED = Score(np.nan, np.nan, np.nan)


def compute_wilson_interval(proportion: float, row_count: float) -> Score:
    """Return `proportion` with its Wilson score interval for `row_count` observations."""
    if not row_count:
        return UNDEFINED
    shrinkage = Z_95**2 / row_count
    center = (proportion + shrinkage / 2) / (1 + shrinkage)
    half_width = (
        Z_95
        * np.sqrt(proportion * (1 - proportion) / row_count + shrinkage / (4 * row_count))
        / (1 + shrinkage)
    )
    return Score(
        float(proportion),
        float(np.clip(center - half_width, 0, proportion)),
        float(np.clip(center + half_width, proportion, 1)),
    )


def compute_standard_error(values: Array, clusters: Indices | None = None) -> float:
    """Return the cluster-robust standard error of the mean of `values`.

    Values in one cluster (a row tested twice, one patient) count as one observation.
    """
    with np.errstate(all="ignore"):
        deviations = values - values.mean()
        if clusters is not None:
            deviations = np.bincount(np.unique(clusters, return_inverse=True)[1], deviations)
        observation_count, scale = len(deviations), np.abs(deviations).max() or 1.0
        if observation_count < 2:
            return np.inf
        return float(
            scale
            * np.sqrt(np.square(deviations / scale).sum() * observation_count / (observation_count - 1))
            / len(values)
        )


def estimate_mean(values: Array, clusters: Indices | None = None) -> Score:
    """Return the mean of `values` with its Student's t interval."""
    center, half_width = (
        float(values.mean()),
        _compute_t_critical_value(values, clusters) * compute_standard_error(values, clusters),
    )
    return Score(center, center - half_width, center + half_width)


def _compute_t_critical_value(values: Array, clusters: Indices | None) -> float:
    """Return Student's t critical value for 95%, expanded in 1/dof; within 3% for dof ≥ 2."""
    dof = max(1, (len(values) if clusters is None else len(np.unique(clusters))) - 1)
    return Z_95 + 2.3723 / dof + 2.8225 / dof**2 + 2.5558 / dof**3


def estimate_positive_mean(values: Array, clusters: Indices | None = None) -> Score:
    """Return the mean of non-negative `values`, with a log-scale interval to suit their long tail."""
    estimate = estimate_mean(values, clusters)
    if not 0 < estimate.value < np.inf:
        return Score(estimate.value, estimate.value, estimate.value)
    factor = float(np.exp(min((estimate.high - estimate.value) / estimate.value, 700)))
    return Score(estimate.value, estimate.value / factor, estimate.value * factor)


def estimate_root_mean(squares: Array, clusters: Indices | None = None) -> Score:
    score = estimate_positive_mean(squares, clusters)
    return Score(score.value**0.5, score.low**0.5, score.high**0.5)


def estimate_error_rate(is_error: Array, folds: Indices, clusters: Indices | None = None) -> Score:
    """Return the unweighted mean of the per-fold error rates, with a Wilson interval."""
    fold_sizes = np.bincount(folds)
    rate = float((np.bincount(folds, is_error)[fold_sizes > 0] / fold_sizes[fold_sizes > 0]).mean())
    return compute_wilson_interval(rate, compute_effective_sample_size(is_error, clusters))


def predict_period_mean(values: Array, periods: Indices, is_log_scale: bool) -> Score:
    """Return the 95% Student's t prediction interval for the mean of `values` in one further period."""
    period_indices = np.unique(periods, return_inverse=True)[1]
    means = np.bincount(period_indices, values) / np.bincount(period_indices)
    if len(means) < 2 or not 0 < means.max() < np.inf:
        return UNDEFINED
    means = np.log(np.maximum(means, 1e-3 * means.mean())) if is_log_scale else means
    half_width = _compute_t_critical_value(means, None) * means.std(ddof=1) * np.sqrt(1 + 1 / len(means))
    bounds = means.mean() + half_width * np.array([0, -1, 1])
    return Score(*(np.exp(np.minimum(bounds, 700)) if is_log_scale else bounds).tolist())


def widen_interval(score: Score, low: float, high: float) -> Score:
    """Return `score` with an interval that includes `low` and `high`, unless they are NaN."""
    return Score(score.value, float(np.fmin(score.low, low)), float(np.fmax(score.high, high)))


def compute_effective_sample_size(values: Array, clusters: Indices | None) -> float:
    """Return the number of independent rows that would give the same standard error."""
    if clusters is None:
        return len(values)
    cluster_count, std_error = len(np.unique(clusters)), compute_standard_error(values, clusters)
    return (
        float(np.clip(values.var() / std_error**2, cluster_count, len(values)))
        if std_error > 0
        else cluster_count
    )


def compute_relative_variance(actual: Array, predicted: Array, clusters: Indices | None = None) -> Score:
    """Return the average relative variance, 1 - R², or `UNDEFINED` if `actual` is constant."""
    scale = np.abs(actual - actual.mean()).max()
    if not scale > 0:
        return UNDEFINED
    with np.errstate(all="ignore"):
        squared_residuals, squared_deviations = (
            ((actual - predicted) / scale) ** 2,
            ((actual - actual.mean()) / scale) ** 2,
        )
        ratio = squared_residuals.mean() / squared_deviations.mean()
        # Delta method: the linearized per-row contributions, whose mean equals the ratio.
        return estimate_positive_mean(
            ratio + (squared_residuals - ratio * squared_deviations) / squared_deviations.mean(), clusters
        )


def compute_r_squared(actual: Array, predicted: Array, clusters: Indices | None = None) -> Score:
    score = compute_relative_variance(actual, predicted, clusters)
    return Score(1 - score.value, 1 - score.high, 1 - score.low)


def compute_confusion_matrix(actual: Indices, predicted: Indices, class_count: int) -> Array:
    """Return (classes + 1, classes + 1) counts, actual by predicted.

    The last row counts unseen classes, and the last column counts abstentions.
    """
    size = class_count + 1
    return np.bincount(actual * size + predicted % size, minlength=size * size).reshape(size, size)


@dataclass(frozen=True)
class ClassScores:
    support: int
    recall: Score
    precision: Score
    f1: Score


def compute_class_scores(counts: Array, repeat_count: float = 1.0) -> list[ClassScores]:
    """Return per-class metrics from a confusion matrix that counts each row `repeat_count` times."""

    def estimate_ratio(numerator: float, denominator: float) -> Score:
        return (
            compute_wilson_interval(numerator / denominator, denominator / repeat_count)
            if denominator
            else UNDEFINED
        )

    scores = []
    for true_positives, actual_count, predicted_count in list(
        zip(np.diag(counts), counts.sum(1), counts.sum(0), strict=True)
    )[:-1]:
        # F1 is monotonic in the Jaccard index, which is a proportion and so has a Wilson interval.
        jaccard = estimate_ratio(true_positives, actual_count + predicted_count - true_positives)
        f1 = Score(*(2 * value / (1 + value) for value in (jaccard.value, jaccard.low, jaccard.high)))
        scores.append(
            ClassScores(
                int(actual_count),
                estimate_ratio(true_positives, actual_count),
                estimate_ratio(true_positives, predicted_count),
                f1,
            )
        )
    return scores


def count_by_threshold(is_positive: Mask, scores: Array) -> tuple[Array, Array]:
    """Return the cumulative positive and negative counts at each distinct score, starting from 0."""
    order = np.argsort(-scores, kind="stable")
    threshold_indices = np.append(np.flatnonzero(np.diff(scores[order])), len(scores) - 1)
    positives = np.cumsum(is_positive[order])[threshold_indices]
    return np.append(0, positives), np.append(0, threshold_indices + 1 - positives)


def compute_roc_curve(is_positive: Mask, scores: Array) -> tuple[Array, Array]:
    """Return the false positive rates and the true positive rates."""
    positives, negatives = count_by_threshold(is_positive, scores)
    return negatives / max(negatives[-1], 1), positives / max(positives[-1], 1)


def compute_roc_auc(is_positive: Mask, scores: Array, repeat_count: float = 1.0) -> Score:
    """Return the area under the ROC curve, with ties counting half and the Hanley-McNeil variance."""
    positive_count, negative_count = is_positive.sum() / repeat_count, (~is_positive).sum() / repeat_count
    if not positive_count or not negative_count:
        return UNDEFINED
    false_positive_rate, true_positive_rate = compute_roc_curve(is_positive, scores)
    area = float(np.clip(np.trapezoid(true_positive_rate, false_positive_rate), 0, 1))
    inflation = 1 + (positive_count - 1) * (1 - area) / (2 - area) + (negative_count - 1) * area / (1 + area)
    return compute_wilson_interval(area, positive_count * negative_count / inflation)


def compute_lift_curve(is_positive: Mask, scores: Array) -> tuple[Array, Array]:
    """Return the fraction of top-ranked rows selected, and their positive rate over the base rate."""
    positives, negatives = count_by_threshold(is_positive, scores)
    selected_counts = (positives + negatives)[1:]
    return selected_counts / len(scores), positives[1:] / selected_counts * len(scores) / max(
        positives[-1], 1
    )


def compute_calibration_curve(
    is_positive: Mask, probabilities: Array, bin_count: int = 10
) -> list[tuple[float, Score, int]]:
    """Return (mean probability, observed frequency, row count) for each non-empty bin of [0, 1]."""
    bin_indices = np.searchsorted(np.linspace(0, 1, bin_count + 1)[1:-1], probabilities)
    bin_rows = [np.flatnonzero(bin_indices == bin_index) for bin_index in np.unique(bin_indices)]
    return [
        (
            float(probabilities[rows].mean()),
            compute_wilson_interval(is_positive[rows].mean(), len(rows)),
            len(rows),
        )
        for rows in bin_rows
    ]


def compute_coverage_accuracy_curve(
    is_correct: Mask, confidences: Array, thresholds: Array
) -> tuple[Array, Array]:
    """Return the coverage and the accuracy on accepted rows (NaN if none) at each of `thresholds`."""
    order = np.argsort(confidences)
    rejected_counts = np.searchsorted(confidences[order], thresholds)
    accepted_counts = len(order) - rejected_counts
    correct_counts = is_correct.sum() - np.append(0, np.cumsum(is_correct[order]))[rejected_counts]
    return accepted_counts / len(order), np.where(
        accepted_counts > 0, correct_counts / np.maximum(accepted_counts, 1), np.nan
    )
