"""Linear baseline of a forecast: least-squares autoregression on the untransformed lags."""

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.data.series import fill_forward
from neurosim.data.table import Table
from neurosim.forecasting.lag_features import compute_exogenous_values, pad_with_missing
from neurosim.project.results.forecasting import LagFeatureSpec

_MAX_MATRIX_CELLS = 4_000_000
_MIN_ROWS_PER_COEFFICIENT = 3


def predict_linear_baseline(table: Table, lag_spec: LagFeatureSpec, rows: Indices) -> Array:
    """Return one-step-ahead predictions for `rows`, from a model fitted on the steps before them.

    The regressors are the network's lags and the seasonal lags, limited by the training row count.
    """
    target, season = table[lag_spec.target], lag_spec.linear_model.season
    observed_rows = np.flatnonzero(~target.missing[: rows[0]])
    training_rows = observed_rows[
        observed_rows >= lag_spec.required_history + (season >= lag_spec.required_history)
    ]
    values, padding = fill_forward(target).values, lag_spec.required_history + 1
    if not len(training_rows):
        return values[rows - 1]
    padded_target = pad_with_missing(values, padding)
    terms = [(padded_target, lag) for lag in dict.fromkeys([1, season, season + (season > 1)])]
    for feature in lag_spec.exogenous_features:
        if not (column := table[feature.name]).is_labeled:
            terms += [
                (pad_with_missing(compute_exogenous_values(feature, column), padding), lag)
                for lag in feature.lags
            ]
    recent_lags = range(2, lag_spec.lag_count + lag_spec.linear_model.is_integrated + 1)
    terms += [(padded_target, lag) for lag in recent_lags if season == 1 or lag not in (season, season + 1)]
    terms = terms[: max(1, len(training_rows) // _MIN_ROWS_PER_COEFFICIENT)]
    training_rows = training_rows[
        -max(_MAX_MATRIX_CELLS // len(terms), _MIN_ROWS_PER_COEFFICIENT * len(terms)) :
    ]
    inputs = np.column_stack([source[training_rows + padding - lag] for source, lag in terms])
    centers = np.nansum(inputs, axis=0) / np.maximum(np.isfinite(inputs).sum(axis=0), 1)
    inputs = np.nan_to_num(inputs - centers)
    scales, mean = np.maximum(np.abs(inputs).max(axis=0), np.finfo(float).tiny), values[training_rows].mean()
    weights = np.linalg.lstsq(inputs / scales, values[training_rows] - mean, rcond=1e-10)[0]
    predictions = np.full(len(rows), mean)
    for (source, lag), center, weight in zip(terms, centers, weights / scales, strict=True):
        predictions += weight * np.nan_to_num(source[rows + padding - lag] - center)
    return predictions
