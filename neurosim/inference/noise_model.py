"""The scale of a regression target's residuals on each side, as a function of the row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np

from neurosim.analysis.scale_model import (
    Covariate,
    ScaleTerm,
    compute_screening_score,
    fit_scale_model,
)
from neurosim.core.arrays import Array, Indices
from neurosim.data.encoding import (
    CategoricalEncoder,
    NumericEncoder,
    TableEncoder,
    find_label_indices,
    get_numeric_values,
)
from neurosim.data.table import Table

# With fewer residuals the scale is constant; with fewer on one side, that side has no terms of its own.
_MIN_RESIDUAL_COUNT, _MIN_SIDE_RESIDUAL_COUNT = 30, 50
_MAX_INPUT_COUNT, _SCREENING_CELL_COUNT = 16, 500_000
_MAX_LOG_SCALE_CHANGE = 30.0


class SourceKind(Enum):
    PREDICTION = auto()
    NUMBER = auto()  # the imputed value of a numeric input
    MISSING = auto()  # the 0/1 missing indicator of a numeric input
    LABEL = auto()  # the row of `CategoricalEncoder.build_code_matrix`


@dataclass(frozen=True, eq=False)
class NoiseSource:
    """A variable that the scale can depend on."""

    kind: SourceKind
    encoder: NumericEncoder | CategoricalEncoder | None = None

    def read_values(self, predictions: Array, table: Table, rows: Indices | slice) -> Array:
        if self.encoder is None:
            return predictions
        column = table[self.encoder.name].take(rows)
        if isinstance(self.encoder, CategoricalEncoder):
            indices = find_label_indices(column, self.encoder.labels)
            return np.where(indices < 0, self.missing_level, indices)
        values = get_numeric_values(column)
        if self.kind is SourceKind.MISSING:
            return np.isnan(values).astype(float)
        return np.where(np.isnan(values), self.encoder.fill_value, values)

    @property
    def missing_level(self) -> int:
        """The level of a missing label: that of an unknown label, unless the model can tell them apart."""
        return self.level_count - (1 if self.encoder and self.encoder.has_missing_indicator else 2)

    def build_covariate(self, values: Array, selection_penalty: float, training_row_count: int) -> Covariate:
        """A label with one training row was unknown to the model that held that row out."""
        if not isinstance(self.encoder, CategoricalEncoder):
            return Covariate(values, selection_penalty)
        unknown_level = len(self.encoder.labels)
        is_singleton = np.rint(np.multiply([*self.encoder.frequencies, 0, 0], training_row_count)) == 1
        levels = np.where(is_singleton[values], unknown_level, values)
        return Covariate(levels, selection_penalty, self.level_count, unknown_level)

    @property
    def level_count(self) -> int:
        return len(self.encoder.labels) + 2 if isinstance(self.encoder, CategoricalEncoder) else 0


@dataclass(frozen=True, eq=False)
class NoiseTerm:
    source: NoiseSource
    function: ScaleTerm

    def evaluate_rows(self, predictions: Array, table: Table, rows: Indices | slice) -> Array:
        values = self.source.read_values(predictions, table, rows)
        with np.errstate(over="ignore"):
            return (
                self.function.values[values] if self.source.level_count else self.function.interpolate(values)
            )


@dataclass(frozen=True, eq=False)
class SideScale:
    """The scale of the residuals of one sign: `factor` · exp(sum of `terms`)."""

    factor: float
    terms: tuple[NoiseTerm, ...] = ()

    def compute_scale(self, evaluate_term: Callable[[NoiseTerm], Any]) -> Any:
        """`evaluate_term` returns a term's value as an array or a symbolic expression."""
        if not self.terms:
            return self.factor
        first, *others = map(evaluate_term, self.terms)
        return np.exp(sum(others, first).clip(-_MAX_LOG_SCALE_CHANGE, _MAX_LOG_SCALE_CHANGE)) * self.factor


@dataclass(frozen=True, eq=False)
class NoiseModel:
    lower: SideScale
    upper: SideScale
    # The signed residuals in ascending order, each divided by its side's leave-one-out scale.
    normalized_residuals: Array


def fit_noise_model(
    predictions: Array,
    residuals: Array,
    encoder: TableEncoder,
    table: Table,
    rows: Indices,
    training_row_count: int,
) -> NoiseModel:
    """Fit the scale of the out-of-sample `residuals` of `rows`: terms for both signs, then for each.

    `training_row_count` is the number of rows that `encoder` was fitted on, or 0 if they exclude `rows`.
    """
    magnitudes = np.abs(residuals)
    if len(residuals) < _MIN_RESIDUAL_COUNT or not magnitudes.any():
        return NoiseModel(SideScale(1.0), SideScale(1.0), np.sort(residuals))
    sources = _select_sources(encoder, magnitudes, predictions, table, rows)
    input_penalty = 1 + 2 * np.log(max(len(encoder.inputs), 1))
    covariates = [
        source.build_covariate(
            source.read_values(predictions, table, rows),
            input_penalty if source.encoder else 0.5,
            training_row_count,
        )
        for source in sources
    ]
    shared = fit_scale_model(magnitudes, covariates, np.zeros(len(magnitudes)))
    sides, log_scales = [], shared.held_out_log_scales.copy()
    for is_on_side in (residuals < 0, residuals > 0):
        terms, intercept = shared.terms, shared.intercept
        if np.count_nonzero(is_on_side) >= _MIN_SIDE_RESIDUAL_COUNT:
            side_covariates = [
                replace(item, values=item.values[is_on_side], selection_penalty=item.selection_penalty + 2)
                for item in covariates
            ]
            side = fit_scale_model(magnitudes[is_on_side], side_covariates, log_scales[is_on_side])
            if side.terms:
                terms, intercept = terms + side.terms, intercept + side.intercept
                log_scales[is_on_side] = side.held_out_log_scales
        noise_terms = tuple(NoiseTerm(sources[term.covariate_index], term) for term in terms)
        sides.append(SideScale(float(np.exp(intercept)), noise_terms))
    return NoiseModel(sides[0], sides[1], np.sort(residuals / np.exp(log_scales)))


def _iter_input_sources(encoder: TableEncoder) -> Iterator[NoiseSource]:
    for column_encoder in encoder.inputs:
        if isinstance(column_encoder, CategoricalEncoder):
            yield NoiseSource(SourceKind.LABEL, column_encoder)
            continue
        yield NoiseSource(SourceKind.NUMBER, column_encoder)
        if column_encoder.has_missing_indicator:
            yield NoiseSource(SourceKind.MISSING, column_encoder)


def _select_sources(
    encoder: TableEncoder, magnitudes: Array, predictions: Array, table: Table, rows: Indices
) -> list[NoiseSource]:
    """Return the prediction, and the `_MAX_INPUT_COUNT` inputs that best explain `magnitudes` alone."""
    sources = list(_iter_input_sources(encoder))
    if len(sources) > _MAX_INPUT_COUNT:
        sample = np.argsort(rows)[:: 1 + len(rows) // max(200, _SCREENING_CELL_COUNT // len(sources))]
        sample_magnitudes = magnitudes[sample] + 1e-3 * magnitudes.mean()

        def score_source(source: NoiseSource) -> float:
            values = source.read_values(predictions[sample], table, rows[sample])
            return compute_screening_score(sample_magnitudes, Covariate(values, 0, source.level_count))

        sources = sorted(sources, key=score_source, reverse=True)[:_MAX_INPUT_COUNT]
    return [NoiseSource(SourceKind.PREDICTION), *sources]
