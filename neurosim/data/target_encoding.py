"""Fitting of `TargetEncoder`s: each label's effect is a random intercept in a linear mixed model.

The other features are the fixed effects, so their variation does not add noise to a rare label's effect.
"""

from dataclasses import dataclass, replace

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.data.encoding import TableEncoder, TargetEncoder, find_label_indices
from neurosim.data.table import Table

CROSS_FIT_FOLD_COUNT = 5
_MAX_EFFECT_COUNT = 8
_MAX_COVARIATE_COUNT = 96
_BACKFITTING_ITERATION_COUNT = 6


def count_effects(output_count: int, is_classification: bool) -> int:
    """Return the number of effects per label for `output_count` classes or regression targets."""
    return min(1 if is_classification and output_count == 2 else max(output_count, 1), _MAX_EFFECT_COUNT)


def build_effect_targets(values: Array, class_count: int = 0) -> Array:
    """Return standardized (rows, effects) targets for regression `values`, or for class indices.

    Above `_MAX_EFFECT_COUNT` classes or targets, they are reduced by a fixed Gaussian random projection.
    """
    output_count = class_count or values.shape[1]
    effect_count = count_effects(output_count, bool(class_count))
    projection = (
        np.random.default_rng(0).normal(size=(output_count, effect_count))
        if output_count > _MAX_EFFECT_COUNT
        else np.eye(output_count)[:, -effect_count:]
    )
    targets = projection[values] if class_count else values @ projection
    deviations = targets.std(axis=0)
    return (targets - targets.mean(axis=0)) / np.where(deviations > 0, deviations, 1)


def get_target_encoders(encoder: TableEncoder) -> list[TargetEncoder]:
    return [column_encoder for column_encoder in encoder.inputs if isinstance(column_encoder, TargetEncoder)]


@dataclass(frozen=True, eq=False)
class LabelEffectFitter:
    """Fits the effects of all `TargetEncoder`s of `encoder` on one set of training rows."""

    encoder: TableEncoder
    label_indices: list[Indices]  # per `TargetEncoder`, as returned by `find_label_indices`
    covariates: Array  # (rows, covariates)
    targets: Array  # (rows, effects), from `build_effect_targets`
    sample_weights: Array

    def fit_encoder(self) -> TableEncoder:
        """Return `encoder` with the effects of all rows."""
        effects = self._fit_effects(np.flatnonzero(self.sample_weights))
        fitted = {
            column_encoder.name: replace(column_encoder, effects=tuple(map(tuple, values[:-2].tolist())))
            for column_encoder, values in zip(get_target_encoders(self.encoder), effects, strict=True)
        }
        return TableEncoder(tuple(fitted.get(item.name, item) for item in self.encoder.inputs))

    def write_cross_fitted_effects(self, features: Array, fold_indices: Indices) -> None:
        """Overwrite each row's effects in `features` with those that the other folds give.

        A row's features then do not depend on its own target, just as for a new row.
        """
        slices = self.encoder.get_feature_slices()
        starts = [slices[column_encoder.name].start for column_encoder in get_target_encoders(self.encoder)]
        for fold in np.unique(fold_indices):
            is_held_out = fold_indices == fold
            effects = self._fit_effects(np.flatnonzero(~is_held_out & (self.sample_weights > 0)))
            for start, values, indices in zip(starts, effects, self.label_indices, strict=True):
                features[is_held_out, start : start + values.shape[1]] = values[indices[is_held_out]]

    def _fit_effects(self, rows: Indices) -> list[Array]:
        """Return the (labels + 2, effects) effects of each column, by backfitting on `rows`."""
        effects = [
            np.zeros((len(column_encoder.labels) + 2, self.targets.shape[1]))
            for column_encoder in get_target_encoders(self.encoder)
        ]
        if len(rows) < 2:
            return effects
        covariates, residuals = self.covariates[rows], self.targets[rows]
        covariates -= covariates.mean(axis=0)
        gram = (covariates.T @ covariates).astype(float)
        penalty = 1 + 0.1 * len(gram) + 1e-5 * gram.diagonal()
        inverse, fitted = np.linalg.inv(gram + np.diag(penalty)), np.zeros_like(residuals)
        label_indices = [indices[rows] for indices in self.label_indices]
        for _ in range(_BACKFITTING_ITERATION_COUNT):
            residuals += fitted
            coefficients = inverse @ (covariates.T @ residuals.astype(np.float32))
            fitted = covariates @ coefficients.astype(np.float32) + residuals.mean(axis=0)
            residuals -= fitted
            for values, indices in zip(effects, label_indices, strict=True):
                residuals += values[indices]
                is_present = indices >= 0
                for effect_index, column in enumerate(residuals[is_present].T):
                    values[:, effect_index] = _estimate_random_intercepts(
                        indices[is_present], column, len(values)
                    )
                residuals -= values[indices]
        return effects


def build_effect_fitter(
    encoder: TableEncoder, table: Table, rows: Indices, targets: Array, sample_weights: Array | None
) -> LabelEffectFitter:
    """Prepare the fit of `targets` on `rows`. Rows with a zero in `sample_weights` do not contribute."""
    target_encoders = get_target_encoders(encoder)
    other_encoders = tuple(item for item in encoder.inputs if not isinstance(item, TargetEncoder))
    features = (
        TableEncoder(other_encoders).remove_bins().encode(table, rows, np.float32)
        if other_encoders
        else np.empty((len(rows), 0), np.float32)
    )
    if features.shape[1] > _MAX_COVARIATE_COUNT // 2:
        covariances = np.square(features.T @ targets.astype(np.float32)).sum(axis=1)
        strongest = np.argsort(-covariances / (features.var(axis=0) + 1e-6), kind="stable")
        features = features[:, strongest[: _MAX_COVARIATE_COUNT // 2]]
    return LabelEffectFitter(
        encoder,
        [find_label_indices(table[item.name].take(rows), item.labels) for item in target_encoders],
        # The absolute values absorb the curvature of a standardized input's effect.
        np.column_stack([features, np.abs(features)]),
        targets,
        np.ones(len(rows)) if sample_weights is None else sample_weights,
    )


def _estimate_random_intercepts(label_indices: Indices, values: Array, label_count: int) -> Array:
    """Return each label's empirical Bayes mean of `values`, with ANOVA estimates of both variances."""
    counts = np.bincount(label_indices, minlength=label_count)
    row_count, group_count = len(values), np.count_nonzero(counts)
    if not 1 < group_count < row_count:
        return np.zeros(label_count)
    values = values - values.mean()
    sums = np.bincount(label_indices, values, label_count)
    between_squares = sums @ (sums / np.maximum(counts, 1))
    within_variance = max((values @ values - between_squares) / (row_count - group_count), 0.0)
    between_variance = (between_squares - (group_count - 1) * within_variance) / (
        row_count - counts @ counts / row_count
    )
    if between_variance <= 0:
        return np.zeros(label_count)
    return sums / (np.maximum(counts, 1) + within_variance / between_variance)
