"""Regression of a series on its known inputs, with exponential smoothing errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurosim.analysis.smoothing import run_smoothing_filter
from neurosim.core.arrays import Array, Indices
from neurosim.data.encoding import find_label_indices
from neurosim.data.series import ResampledSeries, fill_forward
from neurosim.data.table import Column, Table
from neurosim.project.results.forecasting import InputEffects, KnownInput

_MAX_STEP_COUNT, _MAX_LABEL_COUNT, _MAX_HARMONIC_COUNT = 3000, 30, 6
# The smoothing parameters of the filters that whiten the regression's errors.
_ALPHAS = (0.0, 0.1, 0.3, 0.6, 1.0)
# An input is persistent if its lag-1 autocorrelation exceeds this.
_MIN_PERSISTENCE = 0.6
_MAX_LOG_EFFECT = 20.0


@dataclass(frozen=True, eq=False)
class AdjustedSeries:
    """A series whose known inputs have no missing values, with their total effect at each step."""

    time: Column
    table: Table
    target: str
    effects: Array
    is_multiplicative: bool

    @property
    def actual(self) -> Array:
        return self.table[self.target].values

    @property
    def adjusted(self) -> Array:
        """The target without the effects."""
        return self.remove_effects(self.actual, slice(None))

    def remove_effects(self, values: Array, steps: Indices | slice) -> Array:
        effects = self.effects[steps]
        return values / np.exp(effects) if self.is_multiplicative else values - effects

    def restore_effects(self, values: Array, steps: Indices | slice) -> Array:
        effects = self.effects[steps]
        return values * np.exp(effects) if self.is_multiplicative else values + effects


def adjust_series(series: ResampledSeries, target: str, input_effects: InputEffects) -> AdjustedSeries:
    filled = {known.name: _fill_missing(known, series.table[known.name]) for known in input_effects.inputs}
    effects = np.zeros(series.table.row_count)
    for known in input_effects.inputs:
        effects += _encode_input(known, filled[known.name]) @ known.coefficients
    if input_effects.is_multiplicative:
        effects = effects.clip(-_MAX_LOG_EFFECT, _MAX_LOG_EFFECT)
    table = Table(tuple(filled.get(column.name, column) for column in series.table.columns))
    return AdjustedSeries(series.time, table, target, effects, input_effects.is_multiplicative)


def _fill_missing(known: KnownInput, column: Column) -> Column:
    """Fill the missing numbers of `column`. A missing label has no effect, so it stays missing."""
    if column.is_labeled:
        return column
    values = (fill_forward(column) if known.is_persistent else column).values
    return replace(column, values=np.where(np.isnan(values), known.default, values))


def _encode_input(known: KnownInput, column: Column) -> Array:
    """Return the regressors of `column`, with shape (steps, coefficients)."""
    if column.is_labeled:
        return (find_label_indices(column, known.labels)[:, None] == np.arange(len(known.labels))).astype(
            float
        )
    return (column.values - known.default)[:, None]


def _describe_input(column: Column) -> KnownInput:
    """Return the encoding of `column`, with zero coefficients."""
    if column.is_labeled:
        # The most common value, which may be the missing one, is the reference level.
        codes, counts = np.unique_counts(column.values)
        codes = codes[np.argsort(-counts, kind="stable")][1 : 1 + _MAX_LABEL_COUNT]
        labels = tuple(column.labels[code] for code in codes.tolist() if code >= 0)
        return KnownInput(column.name, labels, np.zeros(len(labels)))
    if not len(observed := column.values[~column.missing]):
        return KnownInput(column.name, (), np.zeros(1))
    values, counts = np.unique_counts(observed)
    default = values[counts.argmax()] if 3 * counts.max() >= len(observed) else np.median(observed)
    centered = (observed - observed.mean()) / (np.ptp(observed) or 1.0)
    # A flag or a discount returns to 0 when it ends; a price stays where it was set.
    is_persistent = default != 0 and centered[1:] @ centered[:-1] > _MIN_PERSISTENCE * (centered @ centered)
    return KnownInput(column.name, (), np.zeros(1), float(default), bool(is_persistent))


def fit_input_effects(
    series: ResampledSeries, target: str, names: Sequence[str], periods: Sequence[float], use_log: bool | None
) -> InputEffects:
    """Fit the effects of the columns `names` on `target`. Pass training steps only.

    `periods` are the candidate seasons. `use_log` forces (True) or forbids (False) multiplicative effects.
    """
    inputs = [_describe_input(series.table[name]) for name in names]
    values = series.table[target].values
    rows = np.flatnonzero(~np.isnan(values))[-_MAX_STEP_COUNT:]
    if not inputs or len(rows) < 4:
        return InputEffects(tuple(inputs), bool(use_log))
    regressors = np.hstack(
        [_encode_input(known, _fill_missing(known, series.table[known.name]))[rows] for known in inputs]
    )
    scales = np.maximum(np.abs(regressors).max(axis=0), np.finfo(float).tiny)
    design = np.column_stack([regressors / scales, _build_nuisance_regressors(rows, periods)])
    magnitude, fits = float(np.abs(values[rows]).mean()) or 1.0, []
    values = values[rows] / magnitude
    can_use_log = use_log is not False and np.nanmin(series.table[target].values) > 0
    for is_log in [False] * (not (use_log and can_use_log)) + [True] * bool(can_use_log):
        for alpha in _ALPHAS:
            coefficients, variance = _fit_whitened(design, np.log(values) if is_log else values, alpha)
            deviance = len(rows) * np.log(variance + 1e-24) + 2 * (np.log(values).sum() if is_log else 0)
            fits.append(
                (deviance, is_log, coefficients[: len(scales)] / scales * (1 if is_log else magnitude))
            )
    _, is_log, coefficients = min(fits, key=lambda fit: fit[0])
    blocks = np.split(coefficients, np.cumsum([len(known.coefficients) for known in inputs])[:-1])
    return InputEffects(
        tuple(replace(known, coefficients=block) for known, block in zip(inputs, blocks, strict=True)), is_log
    )


def _build_nuisance_regressors(steps: Indices, periods: Sequence[float]) -> Array:
    """Return a constant, a trend and Fourier terms, so that inputs are not credited with trend or season."""
    columns = [np.ones(len(steps)), (steps - steps.mean()) / len(steps)]
    for period in periods:
        if len(steps) >= 2 * period:
            harmonics = np.arange(1, min(_MAX_HARMONIC_COUNT, int(period / 2)) + 1)
            angles = 2 * np.pi * harmonics[:, None] * steps / period
            columns += [*np.sin(angles), *np.cos(angles)]
    return np.column_stack(columns)


def _fit_whitened(design: Array, values: Array, alpha: float) -> tuple[Array, float]:
    """Regress the smoothing errors of `values` on those of `design`.

    Return coefficients and residual variance.
    """
    columns = np.column_stack([design, values])
    levels, _, _ = run_smoothing_filter(
        list(columns), [True] * len(columns), (alpha, 0.0, 0.0, 0.0, 0.0), columns[0] * (alpha > 0), 0.0, 1
    )
    errors = (columns - levels[:-1])[1:]
    coefficients = np.linalg.lstsq(errors[:, :-1], errors[:, -1], rcond=1e-8)[0]
    return coefficients, float(np.square(errors[:, -1] - errors[:, :-1] @ coefficients).mean())
