"""An additive model of the logarithm of a residual's expected magnitude, built by forward selection.

It is a gamma regression with a log link, fitted by Fisher scoring with winsorized residuals.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from neurosim.core.arrays import Array

_KNOT_QUANTILES = (0, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 1)
_MAX_TERM_COUNT, _MAX_LABEL_COUNT = 6, 50
# A label with this fraction of the rows is also a candidate on its own.
_MIN_SINGLE_LABEL_FRACTION = 0.1
_MAX_MAGNITUDE_RATIO, _MIN_MAGNITUDE_RATIO = 5.0, 1e-3
_RIDGE_PENALTY = 0.5
_MAX_ITERATION_COUNT, _TOLERANCE = 40, 3e-3


@dataclass(frozen=True, eq=False)
class Covariate:
    """A variable that may explain the scale: numbers, or indices below `level_count`."""

    values: Array
    # The score statistic that a term needs beyond its AIC penalty, to correct for multiple testing.
    selection_penalty: float
    level_count: int = 0
    # A level that is a candidate on its own however rare it is.
    special_level: int | None = None


@dataclass(frozen=True, eq=False)
class ScaleTerm:
    """A function of one covariate: linear between `knots` and constant beyond, or a lookup table."""

    covariate_index: int
    knots: Array  # empty for a lookup table
    values: Array  # at each knot, or for each level

    def interpolate(self, covariate: Any) -> Any:
        """Evaluate the piecewise-linear function on an array or a symbolic expression."""
        total = float(self.values[0])
        for (low, high), step in zip(
            pairwise(self.knots.tolist()), np.diff(self.values).tolist(), strict=True
        ):
            total = total + ((covariate - low) / (high - low)).clip(0, 1) * step
        return total


@dataclass(frozen=True, eq=False)
class ScaleFit:
    terms: tuple[ScaleTerm, ...]
    intercept: float
    # Per row, including the offset. `held_out_log_scales` are the one-step leave-one-out values.
    log_scales: Array
    held_out_log_scales: Array


@dataclass(frozen=True, eq=False)
class _Candidate:
    covariate_index: int
    knots: Array
    basis: Array  # (knots or levels, coefficients)
    design: Array  # (rows, coefficients)
    selection_penalty: float


def fit_scale_model(magnitudes: Array, covariates: Sequence[Covariate], offset: Array) -> ScaleFit:
    """Fit log E[`magnitudes`] = `offset` + intercept + terms. `magnitudes` must have a positive mean."""
    ratios = magnitudes / np.exp(offset)
    unit = float(ratios.mean())
    ratios = np.maximum(ratios / unit, _MIN_MAGNITUDE_RATIO)
    candidates = [
        candidate
        for index, covariate in enumerate(covariates)
        for candidate in _iter_candidates(index, covariate)
    ]
    selected: list[_Candidate] = []
    while True:
        design = np.column_stack([np.ones(len(ratios)), *(candidate.design for candidate in selected)])
        coefficients, inverse_gram = _fit_coefficients(design, ratios)
        log_scales = design @ coefficients
        residuals = _compute_working_residuals(ratios, log_scales)
        gains = [_compute_gain(candidate, design, inverse_gram, residuals) for candidate in candidates]
        if len(selected) == _MAX_TERM_COUNT or max(gains, default=0) <= 0:
            break
        selected.append(candidates.pop(int(np.argmax(gains))))
    ends = np.cumsum([1, *(candidate.basis.shape[1] for candidate in selected)])
    terms = tuple(
        ScaleTerm(candidate.covariate_index, candidate.knots, candidate.basis @ coefficients[start:stop])
        for candidate, (start, stop) in zip(selected, pairwise(ends), strict=True)
    )
    leverages = np.minimum(((design @ inverse_gram) * design).sum(axis=1), 0.9)
    log_scales += offset + np.log(unit)
    held_out = log_scales - residuals * leverages / (1 - leverages)
    return ScaleFit(terms, float(coefficients[0] + np.log(unit)), log_scales, held_out)


def compute_screening_score(magnitudes: Array, covariate: Covariate) -> float:
    """Return how well `covariate` alone explains `magnitudes`, to preselect among many covariates."""
    design = np.ones((len(magnitudes), 1))
    residuals = _compute_working_residuals(magnitudes / magnitudes.mean(), design[:, 0] - 1)
    inverse_gram, residuals = np.array([[1 / len(design)]]), residuals - residuals.mean()
    gains = (_compute_gain(item, design, inverse_gram, residuals) for item in _iter_candidates(0, covariate))
    return max(gains, default=-np.inf)


def _iter_candidates(index: int, covariate: Covariate) -> Iterator[_Candidate]:
    values = covariate.values
    if covariate.level_count:
        counts = np.bincount(values, minlength=covariate.level_count)
        for basis in _iter_level_bases(counts, covariate.special_level):
            yield _Candidate(index, np.empty(0), basis, basis[values], covariate.selection_penalty)
        return
    sorted_values = np.sort(values)
    knots = np.unique(sorted_values[np.round(np.multiply(_KNOT_QUANTILES, len(values) - 1)).astype(int)])
    if len(knots) < 2 or not np.isfinite(np.diff(knots)).all():
        return
    positions = np.interp(values, knots, np.arange(len(knots)))
    interpolation = np.maximum(1 - np.abs(positions[:, None] - np.arange(len(knots))), 0)
    for basis in _iter_knot_bases(knots):
        yield _Candidate(index, knots, basis, interpolation @ basis, covariate.selection_penalty)


def _iter_level_bases(counts: Array, special_level: int | None) -> Iterator[Array]:
    """Yield bases over the levels: all frequent levels, and single levels."""
    frequent = np.argsort(-counts, kind="stable")[: min(_MAX_LABEL_COUNT, np.count_nonzero(counts))]
    indicators = (np.arange(len(counts))[:, None] == frequent).astype(float)
    if len(frequent) > 2:
        yield indicators
    if special_level is not None and counts[special_level]:
        yield (np.arange(len(counts)) == special_level)[:, None].astype(float)
    for index in np.flatnonzero(counts[frequent] >= _MIN_SINGLE_LABEL_FRACTION * counts.sum()):
        yield indicators[:, [index]]


def _iter_knot_bases(knots: Array) -> Iterator[Array]:
    """Yield bases over the knots: monotonic, logarithmic, quadratic and unconstrained."""
    ranks = np.linspace(-1, 1, len(knots))[:, None]
    yield 2 * ranks
    if len(knots) > 2:
        if knots[0] >= 0:
            yield np.log(np.maximum(knots / knots[-1], max(knots[1] / knots[-1] / 2, 1e-6)))[:, None]
        yield 2 * np.column_stack([ranks, np.square(ranks)])
        yield np.tri(len(knots))[:, 1:]


def _compute_working_residuals(ratios: Array, log_scales: Array) -> Array:
    return np.minimum(ratios * np.exp(-log_scales), _MAX_MAGNITUDE_RATIO) - 1


def _fit_coefficients(design: Array, ratios: Array) -> tuple[Array, Array]:
    """Return the coefficients and the inverse of the penalized Gram matrix. Column 0 is unpenalized."""
    penalties = _RIDGE_PENALTY * (np.arange(design.shape[1]) > 0)
    inverse_gram, coefficients = (
        np.linalg.inv(design.T @ design + np.diag(penalties)),
        np.zeros(len(penalties)),
    )
    for _ in range(_MAX_ITERATION_COUNT):
        residuals = _compute_working_residuals(ratios, design @ coefficients)
        step = inverse_gram @ (design.T @ residuals - penalties * coefficients)
        coefficients += step
        if np.abs(step).max() < _TOLERANCE:
            break
    return coefficients, inverse_gram


def _compute_gain(candidate: _Candidate, design: Array, inverse_gram: Array, residuals: Array) -> float:
    """Return the score statistic of adding `candidate` to `design`, minus its penalties."""
    cross = design.T @ candidate.design
    projection = inverse_gram @ cross
    gram = candidate.design.T @ candidate.design - cross.T @ projection
    score = candidate.design.T @ residuals - projection.T @ (design.T @ residuals)
    inverse = np.linalg.inv(gram + _RIDGE_PENALTY * np.eye(len(gram)))
    statistic = score @ inverse @ score / max(float(residuals.var()), 0.1)
    return float(statistic - 2 * np.trace(inverse @ gram) - candidate.selection_penalty)
