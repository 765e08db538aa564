"""Model selection and fitting for the autoregressive model. Pass training steps only."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from neurosim.analysis.autoregression import (
    AutoregressiveModel,
    TransformKind,
    VarianceTransform,
    pad_series_start,
)
from neurosim.core.arrays import Array, Mask
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.core.threads import limit_blas_threads
from neurosim.data.series import find_last_known_indices

MAX_ORDER = 24
# The most recent steps of a long series suffice to fit a few dozen weights.
_MAX_STEP_COUNT = 4000
# Decay of the exponential average over earlier levels or seasons: 0 uses only the latest, 1 is uniform.
_DECAY_FACTORS = (0.0, 0.5, 0.8, 1.0)
_MAX_LEVEL_TAPS, _MAX_SEASON_TAPS = 36, 16
# Penalties in units of fitted parameters: a wrong structural choice degrades long-horizon forecasts.
_FIXED_MEAN_PENALTY, _SEASON_PENALTY, _TRANSFORM_PENALTY, _DRIFT_PENALTY = 1.5, 1.0, 1.0, 1.0
_LEVEL_PENALTY = 2.0
_TREND_BLOCK_COUNT, _TREND_T_THRESHOLD = 6, 3.0
# Residuals below this fraction of the series' standard deviation are treated as rounding error.
_RELATIVE_RESIDUAL_FLOOR = 1e-7


@dataclass(frozen=True, eq=False)
class _Candidate:
    model: AutoregressiveModel
    penalty: float
    residuals: Array  # (steps,), on the transformed scale
    # (steps,) log derivative of the transform, which makes likelihoods comparable across transforms.
    log_jacobian: Array
    residual_floor: float

    def compute_criterion(self, row_mask: Mask, season: int) -> float:
        """Return the information criterion on `row_mask`, for comparison with models of `season`.

        A high-order non-seasonal model can imitate `season` but damps it, so it is penalized more.
        """
        imitates_season = self.model.season == 1 < season < 2 * self.model.parameter_count
        variance = max(float(np.square(self.residuals[row_mask]).mean()), self.residual_floor**2)
        deviance = row_mask.sum() * np.log(variance) - 2 * self.log_jacobian[row_mask].sum()
        return float(
            deviance
            + _compute_hannan_quinn_penalty(
                self.penalty + self.model.parameter_count * (1 + imitates_season / 2), int(row_mask.sum())
            )
        )


def _compute_hannan_quinn_penalty(parameter_count: Array | float, row_count: int) -> Array | float:
    """Return the Hannan-Quinn penalty, with a correction that grows steeply for a small `row_count`."""
    per_parameter = max(2.5, 2 * np.log(np.log(max(row_count, 3))))
    return per_parameter * parameter_count * row_count / np.maximum(row_count - parameter_count - 1, 0.1)


def fit_autoregressive_model(
    values: Array, calendar_seasons: Sequence[int] = (), order: int | None = None, use_log: bool | None = None
) -> ProgressGenerator[AutoregressiveModel]:
    """Select and fit an autoregressive model to `values`, whose first element must not be NaN.

    `calendar_seasons` suggests seasonal periods and `order` caps the AR order. `use_log` forces (True) or
    forbids (False) the log transform.
    """
    transforms = _get_allowed_transforms(values, use_log)
    start_index = int(np.flatnonzero(~np.isnan(values))[-_MAX_STEP_COUNT:][0])
    # Dividing by a power of two brings extreme magnitudes into range without rounding error.
    unit = 4.0 ** np.round(np.log2(np.nanmax(np.abs(values)) or 1.0) / 2)
    is_known = ~np.isnan(values)
    steps = np.arange(len(values))
    # A residual after several missing values is not a one-step-ahead error, so it is not scored.
    is_scored = is_known & (steps - np.append(0, find_last_known_indices(is_known)[:-1]) <= 2)
    is_scored = is_scored if 2 * is_scored.sum() > is_known.sum() else is_known
    # Linear interpolation only initializes missing values. The second pass imputes them with forecasts.
    imputed = np.interp(steps, steps[is_known], values[is_known])
    for _ in range(1 if is_known[start_index:].all() else 2):
        search = _ModelSearch(imputed[start_index:] / unit, is_scored[start_index:], order)
        model = _rescale_model(
            (yield from search.find_best_model(transforms, calendar_seasons)), unit, transforms
        )
        padding_length = len(model.weights)
        estimated = model.variance_transform.invert_transform(
            model.impute_series(model.variance_transform.transform(values), padding_length)[padding_length:]
        )
        imputed = np.where(is_known, values, estimated)
    return model


def _get_allowed_transforms(values: Array, use_log: bool | None) -> dict[TransformKind, VarianceTransform]:
    minimum = float(np.nanmin(values))
    allowed = {
        TransformKind.IDENTITY: not use_log,
        TransformKind.SQRT: minimum >= 0 and not use_log,
        TransformKind.LOG: minimum > 0 and use_log is not False,
    }
    return {
        kind: VarianceTransform(kind, max(minimum / 2, 1e-300)) for kind in TransformKind if allowed[kind]
    }


def _rescale_model(
    model: AutoregressiveModel, unit: float, transforms: dict[TransformKind, VarianceTransform]
) -> AutoregressiveModel:
    """Convert a `model` fitted to `values / unit` into a model of `values`."""
    model = replace(model, variance_transform=transforms[model.variance_transform.kind])
    if model.variance_transform.kind is TransformKind.LOG:
        return replace(model, intercept=float(model.intercept + np.log(unit) * (1 - model.weights.sum())))
    factor = float(model.variance_transform.transform(np.array(unit)))
    return replace(model, intercept=model.intercept * factor, trend_slope=model.trend_slope * factor)


class _ModelSearch:
    def __init__(self, values: Array, is_known: Mask, order: int | None) -> None:
        self.values, self.is_known = values, is_known
        self.order = min(order or MAX_ORDER, 2 * MAX_ORDER, int(is_known.sum()) // 6)

    def get_row_mask(self, season: int) -> Mask:
        """Return the mask of steps to fit and score, excluding the warm-up of the seasonal average."""
        start_index = season * (2 if len(self.values) >= 6 * season else 1)
        return self.is_known & (np.arange(len(self.values)) >= max(start_index, self.order + 1))

    def find_best_model(
        self, transforms: dict[TransformKind, VarianceTransform], calendar_seasons: Sequence[int]
    ) -> ProgressGenerator[AutoregressiveModel]:
        best: _Candidate | None = None
        for season in [1, *sorted({*calendar_seasons, *detect_seasonal_periods(self.values)})]:
            row_mask = self.get_row_mask(season)
            if best and (2 * season > len(row_mask) or row_mask.sum() < max(6, season // 2)):
                continue
            for kind in transforms:
                yield Progress("Looking for trend and season")
                with limit_blas_threads():
                    candidates = list(self._iter_candidates(VarianceTransform(kind, 1e-9), season))
                for candidate in candidates:
                    is_better = best is None or candidate.compute_criterion(
                        row_mask, season
                    ) < best.compute_criterion(row_mask, season)
                    if is_better and _is_stable(candidate.model):
                        best = candidate
        assert best is not None
        return best.model

    def _iter_candidates(self, transform: VarianceTransform, season: int) -> Iterator[_Candidate]:
        transformed, step_count = transform.transform(self.values), len(self.values)
        template = AutoregressiveModel(
            transform, np.zeros(1), 0.0, season, True, _estimate_trend_slope(transformed, season), 0
        )
        penalty = _TRANSFORM_PENALTY * (transform.kind is not TransformKind.IDENTITY) + _SEASON_PENALTY * (
            season > 1
        )
        level_filters = _build_difference_filters(1, min(_MAX_LEVEL_TAPS, step_count // 2))
        first_filters = (
            level_filters
            if season == 1
            else _build_difference_filters(season, min(_MAX_SEASON_TAPS, step_count // season))
        )
        for first_taps, first_penalty in first_filters:
            yield self._fit_candidate(
                transformed,
                template,
                first_taps,
                penalty + first_penalty * _LEVEL_PENALTY ** (season == 1),
                has_intercept=True,
            )
            # A second difference filter lets the trend drift, so no intercept is needed.
            for second_taps, second_penalty in level_filters if season > 1 or not first_penalty else ():
                total_penalty = (
                    penalty + first_penalty + second_penalty + _DRIFT_PENALTY * (1 + (season == 1))
                )
                yield self._fit_candidate(
                    transformed,
                    template,
                    np.convolve(first_taps, second_taps),
                    total_penalty,
                    has_intercept=False,
                )
        if season == 1 and not has_trend(transformed):
            stationary = replace(template, is_integrated=False, trend_slope=0.0)
            yield self._fit_candidate(
                transformed, stationary, np.ones(1), penalty + _FIXED_MEAN_PENALTY, has_intercept=True
            )

    def _fit_candidate(
        self,
        transformed: Array,
        template: AutoregressiveModel,
        taps: Array,
        penalty: float,
        has_intercept: bool,
    ) -> _Candidate:
        """Filter the series with `taps`, then fit an autoregression of the best order to the result."""
        center, row_mask = float(transformed.mean()), self.get_row_mask(template.season)
        residual_floor = _RELATIVE_RESIDUAL_FLOOR * (float(transformed.std()) or 1.0)
        padded = pad_series_start(
            transformed - center, len(taps) - 1 + self.order, template.season, template.trend_slope
        )
        windows = sliding_window_view(np.convolve(padded, taps, "valid"), self.order + 1)[:, ::-1]
        columns = np.column_stack(
            [np.ones((len(windows), int(has_intercept))), windows[:, 1:], windows[:, 0]]
        )
        solution = _fit_best_order(columns[row_mask], int(has_intercept), penalty, residual_floor)
        intercept, ar_coefficients = (solution[0], solution[1:]) if has_intercept else (0.0, solution)
        weights = np.append(-np.convolve(taps, np.append(1.0, -ar_coefficients))[1:], 0.0)
        intercept += center * (1 - weights.sum()) * (not template.is_integrated)
        model = replace(template, weights=weights, intercept=float(intercept), parameter_count=len(solution))
        residuals = columns[:, -1] - columns[:, : len(solution)] @ solution
        return _Candidate(
            model,
            penalty,
            residuals,
            self._compute_log_jacobian(template.variance_transform, transformed),
            residual_floor,
        )

    def _compute_log_jacobian(self, transform: VarianceTransform, transformed: Array) -> Array:
        if transform.kind is TransformKind.SQRT:
            # Without a floor, each zero would have an infinite likelihood.
            return -np.log(2 * np.maximum(transformed, 0.5 * transformed.mean() + 1e-300))
        return -transformed if transform.kind is TransformKind.LOG else np.zeros(len(transformed))


def _fit_best_order(columns: Array, min_column_count: int, penalty: float, residual_floor: float) -> Array:
    """Regress the last of `columns` on the best number of leading columns by least squares.

    One Cholesky factorization scores every order.
    """
    row_count, gram = len(columns), columns.T @ columns
    factor = np.linalg.cholesky(
        gram + np.diag(1e-13 * np.diag(gram) + row_count * (residual_floor / 100) ** 2)
    )
    residual_sums = np.cumsum(np.square(factor[-1, ::-1]))[::-1]
    criteria = row_count * np.log(
        np.maximum(residual_sums / row_count, residual_floor**2)
    ) + _compute_hannan_quinn_penalty(penalty + np.arange(len(gram)), row_count)
    column_count = min_column_count + int(criteria[min_column_count:].argmin())
    return np.linalg.solve(factor[:column_count, :column_count].T, factor[-1, :column_count])


def _build_difference_filters(season: int, max_tap_count: int) -> list[tuple[Array, float]]:
    """Return (taps, penalty) of filters that subtract an average of values whole seasons earlier."""
    filters = []
    for decay in _DECAY_FACTORS:
        tap_weights = decay ** np.arange(max(max_tap_count, 1))
        tap_weights = tap_weights[tap_weights > 0.01]
        taps = np.zeros(len(tap_weights) * season + 1)
        taps[0], taps[season::season] = 1.0, -tap_weights / tap_weights.sum()
        filters.append((taps, float(decay > 0)))
    return filters


def _is_stable(model: AutoregressiveModel) -> bool:
    """Return whether the impulse response is bounded, or at most linear for an integrated model."""
    lookback = len(model.weights)
    step_count = min(max(4 * lookback, 200), 2000)
    impulse_response, reversed_weights = np.zeros(lookback + step_count), model.weights[::-1].copy()
    impulse_response[lookback - 1] = 1.0
    for step in range(step_count):
        impulse_response[lookback + step] = impulse_response[step : step + lookback] @ reversed_weights
        if abs(impulse_response[lookback + step]) > 10 + 2 * step * model.is_integrated:
            return False
    return True


def _estimate_trend_slope(values: Array, season: int) -> float:
    """Estimate the trend from the means of the first and last halves, each in whole seasons."""
    half = max(season, len(values) // 2 // season * season)
    return float(values[-half:].mean() - values[:half].mean()) / (len(values) - half)


def has_trend(values: Array) -> bool:
    """Return whether a t-test on the differences of consecutive block means indicates a trend."""
    if len(values) < _TREND_BLOCK_COUNT:
        return False
    differences = np.diff([block.mean() for block in np.array_split(values, _TREND_BLOCK_COUNT)])
    differences = differences / (np.abs(differences).max() or 1.0)
    return bool(
        abs(differences.mean()) * len(differences) ** 0.5 > _TREND_T_THRESHOLD * differences.std(ddof=1)
    )


def compute_autocorrelation(values: Array) -> Array:
    power = np.square(np.abs(np.fft.rfft(values - values.mean(), 2 * len(values))))
    autocovariance = np.fft.irfft(power)[: len(values)]
    return autocovariance / (autocovariance[0] or 1.0)


def detect_seasonal_periods(values: Array) -> set[int]:
    """Return candidate periods from the autocorrelation of the detrended and differenced series.

    Each contributes its highest peak and its first peak above 70% of that height.
    """
    steps, seasons = np.arange(len(values)), set()
    for series in (values - np.polynomial.Polynomial.fit(steps, values, 2)(steps), np.diff(values)):
        correlations = compute_autocorrelation(series)[: 2 * len(values) // 5 + 2]
        interior = correlations[2:-1]
        peaks = 2 + np.flatnonzero((interior > correlations[1:-2]) & (interior >= correlations[3:]))
        peaks = peaks[correlations[peaks] > np.clip(0.3, 2.4 / len(values) ** 0.5, 4 / len(values) ** 0.5)]
        if len(peaks):
            max_correlation = correlations[peaks].max()
            seasons |= {
                int(peaks[correlations[peaks].argmax()]),
                int(peaks[correlations[peaks] > 0.7 * max_correlation][0]),
            }
    return seasons
