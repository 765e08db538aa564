"""Normalized split conformal prediction intervals for regression, from out-of-sample residuals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.data.encoding import TableEncoder
from neurosim.data.table import Table
from neurosim.inference.noise_model import NoiseModel, NoiseTerm, SideScale, fit_noise_model
from neurosim.project.model_cache import ModelCache
from neurosim.project.run import Run
from neurosim.project.targets import RegressionTargets

# The two ends get separate quantiles if at least this many residuals may lie outside the interval.
_MIN_MISCOVERED_COUNT_FOR_ASYMMETRY = 6
_MAX_RESIDUAL_COUNT = 10_000
_AMBIGUITY_SAMPLE_SIZE = 400


@dataclass(frozen=True, eq=False)
class PredictionInterval:
    """For a prediction y: from y - `lower` scale to y + `upper` scale."""

    lower: SideScale
    upper: SideScale
    is_non_negative: bool = False

    def compute_bounds(
        self, predictions: Array, table: Table, rows: Indices | slice = slice(None)
    ) -> tuple[Array, Array]:
        """Return (low, high) for one target's `predictions` of the `rows` of `table`."""
        return self.combine_terms(predictions, lambda term: term.evaluate_rows(predictions, table, rows))

    def combine_terms(self, predictions: Any, evaluate_term: Callable[[NoiseTerm], Any]) -> tuple[Any, Any]:
        """Like `compute_bounds`, for arrays or symbolic expressions."""
        low = predictions - self.lower.compute_scale(evaluate_term)
        high = predictions + self.upper.compute_scale(evaluate_term)
        return np.maximum(low, 0) if self.is_non_negative else low, high


def compute_conformal_quantile(absolute_residuals: Array, coverage: float) -> float | None:
    """Return the split conformal quantile of the n `absolute_residuals`.

    It is the ceil((n + 1) * coverage)-th smallest, or None if that rank exceeds n.
    """
    rank = int(np.ceil(round((len(absolute_residuals) + 1) * coverage, 9)))
    return float(np.sort(absolute_residuals)[rank - 1]) if rank <= len(absolute_residuals) else None


def calibrate_interval(
    noise: NoiseModel, coverage: float, is_non_negative: bool
) -> PredictionInterval | None:
    """Scale `noise` by conformal quantiles. Return None if there are too few residuals for `coverage`."""
    residuals = noise.normalized_residuals
    if (quantile := compute_conformal_quantile(np.abs(residuals), coverage)) is None:
        return None
    lower_quantile = upper_quantile = quantile
    miscovered_count = int(round((len(residuals) + 1) * (1 - coverage), 9))
    if miscovered_count >= _MIN_MISCOVERED_COUNT_FOR_ASYMMETRY:
        lower_rank = miscovered_count // 2
        lower_quantile = max(-float(residuals[lower_rank - 1]), 0.0)
        upper_quantile = max(float(residuals[lower_rank - miscovered_count]), 0.0)
    return PredictionInterval(
        replace(noise.lower, factor=noise.lower.factor * lower_quantile),
        replace(noise.upper, factor=noise.upper.factor * upper_quantile),
        is_non_negative,
    )


_NOISE_MODELS = ModelCache[tuple[NoiseModel | None, ...]]()


def fit_run_intervals(run: Run) -> tuple[PredictionInterval | None, ...]:
    """Return one `PredictionInterval` per regression target, or None where none can be calibrated.

    The first call for a model fits its noise, which is too slow for the GUI thread.
    """
    target, coverage = run.model.target, run.effective_experiment.settings.coverage
    assert isinstance(target, RegressionTargets)
    noise_models = _NOISE_MODELS.get_value(run) or _NOISE_MODELS.set_value(run, _fit_noise_models(run))
    return tuple(
        calibrate_interval(noise, coverage, name in target.non_negative_names) if noise else None
        for name, noise in zip(target.names, noise_models, strict=True)
    )


def _fit_noise_models(run: Run) -> tuple[NoiseModel | None, ...]:
    encoder = run.model.encoder
    rows: Indices | None
    if run.out_of_fold is not None:
        rows, predictions = run.out_of_fold.rows, run.out_of_fold.predictions
        residuals = run.test_targets - predictions
    elif run.validation_pairs is not None:
        rows, predictions = run.validation_rows, run.validation_pairs[:, 0]
        residuals = run.validation_pairs[:, 1] - predictions
        residuals *= _estimate_ensemble_residual_ratio(run, residuals)
    else:
        return (None,) * len(run.model.target.names)
    if rows is None:
        # Format 1 does not store the validation rows, so their inputs are unknown.
        rows, encoder = np.arange(len(predictions)), TableEncoder(())
    # A row that is tested repeatedly counts once, with a randomly chosen residual.
    order = np.random.default_rng(0).permutation(len(rows))
    sample = order[np.sort(np.unique(rows[order], return_index=True)[1])[:_MAX_RESIDUAL_COUNT]]
    table = run.effective_experiment.dataset.table
    training_row_count = 0 if run.split.tests_final_model else len(run.split.final_rows)
    return tuple(
        fit_noise_model(values, errors, encoder, table, rows[sample], training_row_count)
        if np.isfinite(errors).all()
        else None
        for values, errors in zip(predictions[sample].T, residuals[sample].T, strict=True)
    )


def _estimate_ensemble_residual_ratio(run: Run, residuals: Array) -> Array:
    """Estimate, for each target, the ratio of the ensemble's RMSE to a single member's.

    By the ambiguity decomposition (Krogh and Vedelsby), the ensemble's squared error is its members' minus
    their variance. That variance is smallest on training rows, so measuring it there is conservative.
    """
    model, table, rows = run.model, run.effective_experiment.dataset.table, run.split.final_rows
    rows = rows[:: 1 + len(rows) // _AMBIGUITY_SAMPLE_SIZE]
    features, members = (
        model.encoder.encode(table, rows),
        map(model.ensemble.get_member, range(model.ensemble.member_count)),
    )
    predictions = np.array(
        [replace(model, ensemble=member).predict_from_features(features, table, rows) for member in members]
    )
    with np.errstate(all="ignore"):
        residual_scale = np.abs(residuals).max(axis=0)
        ambiguity = (predictions / residual_scale).var(axis=0).mean(axis=0) / np.square(
            residuals / residual_scale
        ).mean(axis=0)
    return np.sqrt(1 - np.nan_to_num(ambiguity).clip(max=0.5))
