"""The effect of each input on a run's predictions, by accumulated local effects on its training rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurosim.analysis.accumulated_effects import (
    MAX_INTERVAL_COUNT,
    accumulate_local_effects,
    compute_grid,
    find_grid_positions,
    order_by_similarity,
)
from neurosim.analysis.incremental_predictor import estimate_multiplication_count
from neurosim.core.arrays import Array, Indices
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list, quote_text
from neurosim.core.progress import Progress, ProgressGenerator, throttle_progress
from neurosim.core.threads import limit_blas_threads
from neurosim.data.preparation import build_plan, get_source_table
from neurosim.data.step_plan import StepPlan
from neurosim.data.table import SECONDS_PER_DAY, Column, ColumnType, Table
from neurosim.inference.prediction import get_model_columns
from neurosim.inspection.output_scores import build_incremental_predictor
from neurosim.model_selection.decisions import get_decision_rule
from neurosim.project.model import Model
from neurosim.project.run import Run

_MULTIPLICATION_BUDGET = 4e9
_MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE = 200, 2_000
# A grid point that the shared sample misses gets up to this many rows of its own.
_MIN_ROWS_PER_POINT = 10
_MAX_CATEGORY_COUNT = 60
_COLLINEARITY_THRESHOLD = 0.95
_SECONDS_PER_WEEK = 7 * SECONDS_PER_DAY


@dataclass(frozen=True, eq=False)
class InputEffect:
    """How the predictions change along one input, relative to their average."""

    # The input's values at which the effect is known: ascending numbers or dates, or categories.
    grid: Column
    values: Array  # (grid points, outputs), in target units or as probabilities
    counts: Array  # (grid points,): the number of training rows nearest to each point
    # A numeric input that is almost a linear function of this one, or "".
    collinear_input: str = ""

    @property
    def name(self) -> str:
        return self.grid.name

    @property
    def sizes(self) -> Array:
        """The standard deviation of the effect over the training rows, for each output."""
        return np.sqrt(np.average(np.square(self.values), axis=0, weights=self.counts))


@dataclass(frozen=True, eq=False)
class Effects:
    model: Model
    inputs: tuple[InputEffect, ...]
    # The outputs that describe the model: each target, each of several classes, or the positive one of two.
    main_outputs: tuple[int, ...]

    def rank_inputs(self, output_indices: Sequence[int]) -> list[InputEffect]:
        """Return the inputs in descending size of their combined effect on `output_indices`."""
        return sorted(self.inputs, key=lambda effect: -np.linalg.norm(effect.sizes[list(output_indices)]))


def compute_effects(run: Run, names: Sequence[str] = ()) -> ProgressGenerator[Effects]:
    """Compute the effect of the inputs in `names`, by default all. An input without values is omitted."""
    yield Progress("Preparing", 0.0)
    model_names, table = get_model_columns(run), run.effective_experiment.dataset.table
    names = [table[name].name for name in names] or model_names
    if unknown_names := [quote_text(name) for name in names if name not in model_names]:
        raise UserError(
            f"{run.name} has no input {format_list(unknown_names)}. "
            f"Its inputs are {format_list(model_names, 20)}."
        )
    effects = []

    def add_effects() -> Iterator[float]:
        estimator = _EffectEstimator(run, len(names))
        for index, name in enumerate(names):
            if (effect := estimator.estimate_effect(name)) is not None:
                effects.append(effect)
            yield index / len(names)

    with limit_blas_threads():
        yield from throttle_progress(add_effects(), lambda fraction: Progress("Measuring effects", fraction))
    main_outputs = tuple(range(len(run.model.target.score_names)))
    if len(run.model.target.labels) == 2:
        main_outputs = (get_decision_rule(run).positive_index,)
    return Effects(run.model, tuple(effects), main_outputs)


class _EffectEstimator:
    def __init__(self, run: Run, input_count: int) -> None:
        dataset, self._model = run.effective_experiment.dataset, run.model
        self._table, self._names = dataset.table, get_model_columns(run)
        self._plan = StepPlan() if run.series else build_plan(dataset).select_columns(self._names)
        self._source_table = self._table if run.series else get_source_table(dataset)
        self._predictor = build_incremental_predictor(run.model, self._names)
        self._encoders = {encoder.name: encoder for encoder in run.model.encoder.inputs}
        self._rows = np.random.default_rng(0).permutation(run.split.final_rows)
        cost_per_row = 2 * max(input_count, 1) * estimate_multiplication_count(run.model.ensemble)
        sample_size = int(np.clip(_MULTIPLICATION_BUDGET / cost_per_row, _MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE))
        self._sample = self._rows[:sample_size]
        self._features = run.model.encoder.encode(self._table, self._sample, np.float32)
        self._pre_activations = self._predictor.compute_pre_activations(self._features)
        self._collinear_inputs = _find_collinear_inputs(
            [self._table[name].take(self._sample) for name in self._names]
        )

    def estimate_effect(self, name: str) -> InputEffect | None:
        # Formula inputs that are computed from this input change with it.
        changed_names = self._plan.find_dependent_names([name]).intersection(self._names)
        is_formula_source = len(changed_names) > 1 and name in self._source_table.names
        column = (self._source_table if is_formula_source else self._table)[name].take(self._rows)
        if column.missing.all():
            return None
        grid, positions = self._place_categories(column) if column.is_labeled else _place_numbers(column)
        counts = np.bincount(np.rint(positions[~np.isnan(positions)]).astype(np.intp), minlength=len(grid))
        grid_column, collinear_input = replace(column, values=grid), self._collinear_inputs.get(name, "")
        if len(grid) < 2:
            return InputEffect(grid_column, np.zeros((1, len(self._model.target.score_names))), counts)
        indices = self._select_row_indices(positions, len(grid))
        features, pre_activations = self._encode_rows(indices)
        phases = _compute_weekly_phases(grid_column, column.values[indices])

        def predict_at(selection: Indices, points: Indices) -> Array:
            rows, values = self._rows[indices[selection]], grid[points] + phases[selection]
            changed = [replace(column, values=values.astype(column.values.dtype))]
            if is_formula_source:
                changed = self._apply_formulas(changed[0], rows, changed_names)
            return self._predict_changed_rows(rows, changed, features, pre_activations, selection)

        values = accumulate_local_effects(positions[indices], counts, predict_at)
        if not np.isfinite(values).all():
            raise UserError(f"The predictions are not finite when {quote_text(name)} changes.")
        return InputEffect(grid_column, values, counts, collinear_input)

    def _place_categories(self, column: Column) -> tuple[Array, Array]:
        """Return the codes of the most frequent categories in a path order, and each row's index in it."""
        counts = np.bincount(column.values[~column.missing])
        codes = np.sort(np.argsort(-counts, kind="stable")[: min(_MAX_CATEGORY_COUNT, (counts > 0).sum())])
        if not column.is_ordered and len(codes) > 2:
            is_member = column.values[: len(self._sample)] == codes[:, None]
            span = self._predictor.spans[self._names.index(column.name)]
            other_features = np.delete(self._features, span, axis=1)
            other_features -= other_features.mean(axis=0)
            mean_features = is_member @ other_features / np.maximum(is_member.sum(axis=1, keepdims=True), 1)
            codes = codes[order_by_similarity(mean_features)]
        # The last element is the position of the missing code, -1.
        position_by_code = np.full(len(column.labels) + 1, np.nan)
        position_by_code[codes] = np.arange(len(codes))
        return codes.astype(np.int32), position_by_code[column.values]

    def _select_row_indices(self, positions: Array, point_count: int) -> Indices:
        """Return ascending indices into the training rows: the shared sample, and rows that it lacks."""
        indices = np.flatnonzero(~np.isnan(positions))
        sampled_indices, points = indices[indices < len(self._sample)], np.ceil(positions[indices])
        counts = np.bincount(points[: len(sampled_indices)].astype(np.intp), minlength=point_count)
        extra_indices = [
            indices[points == point][:_MIN_ROWS_PER_POINT]
            for point in np.flatnonzero(counts < _MIN_ROWS_PER_POINT)
        ]
        return np.unique(np.concatenate([sampled_indices, *extra_indices]))

    def _encode_rows(self, indices: Indices) -> tuple[Array, Array]:
        """Return the features and first-layer pre-activations of the training rows at `indices`."""
        sampled_indices, extra_indices = np.split(indices, [np.searchsorted(indices, len(self._sample))])
        features, pre_activations = self._features[sampled_indices], self._pre_activations[:, sampled_indices]
        if not len(extra_indices):
            return features, pre_activations
        extra_features = self._model.encoder.encode(self._table, self._rows[extra_indices], np.float32)
        return (
            np.vstack([features, extra_features]),
            np.hstack([pre_activations, self._predictor.compute_pre_activations(extra_features)]),
        )

    def _apply_formulas(self, column: Column, rows: Indices, changed_names: set[str]) -> list[Column]:
        plan = self._plan.select_columns(changed_names)
        other_names = [name for name in plan.find_source_names(changed_names) if name != column.name]
        table, _ = plan.apply_to_table(
            Table((column, *(self._source_table[name].take(rows) for name in other_names)))
        )
        return [table[name] for name in sorted(changed_names)]

    def _predict_changed_rows(
        self,
        rows: Indices,
        changed: list[Column],
        features: Array,
        pre_activations: Array,
        selection: Indices,
    ) -> Array:
        """Return the scores of `rows`, which are `selection` of `features`, with the `changed` columns."""
        pre_activations = pre_activations[:, selection]
        for column in changed:
            if encoder := self._encoders.get(column.name):
                index = self._names.index(column.name)
                new_features = np.array(encoder.encode(column, slice(None)), np.float32).T
                pre_activations += self._predictor.compute_column_delta(
                    index, new_features - features[selection, self._predictor.spans[index]]
                )
        target, table = self._model.target, self._table
        if target.offset_column in [column.name for column in changed]:
            # The first column of a name takes precedence.
            table, rows = Table((*changed, *table.take(rows).columns)), np.arange(len(rows))
        outputs = self._predictor.compute_outputs(pre_activations)
        return target.compute_scores(target.decode(outputs, table, rows))


def _place_numbers(column: Column) -> tuple[Array, Array]:
    """Return the grid of a numeric or date `column`, and each row's fractional index in it."""
    values = column.values
    if _has_weekly_grid(column):
        values = values - (values - np.nanmin(values)) % _SECONDS_PER_WEEK
    grid = compute_grid(values[np.isfinite(values)])
    return grid, find_grid_positions(values, grid)


def _has_weekly_grid(column: Column) -> bool:
    if column.column_type is not ColumnType.DATE:
        return False
    dates = np.unique(column.values[~column.missing])
    return bool(len(dates) > MAX_INTERVAL_COUNT + 1 and np.ptp(dates) > 8 * _SECONDS_PER_WEEK)


def _compute_weekly_phases(grid: Column, values: Array) -> Array:
    """Return what to add to a date on a weekly `grid`, so that each row keeps its weekday and time."""
    if grid.column_type is not ColumnType.DATE or (np.diff(grid.values) % _SECONDS_PER_WEEK).any():
        return np.zeros(len(values))
    return (values - grid.values[0]) % _SECONDS_PER_WEEK


def _find_collinear_inputs(columns: Sequence[Column]) -> dict[str, str]:
    """Map the name of each numeric column to that of the most correlated one, if that is almost collinear."""
    columns = [column for column in columns if not column.is_labeled and column.missing.mean() < 0.5]
    if len(columns) < 2:
        return {}
    values = np.array([column.values for column in columns])
    with np.errstate(all="ignore"):
        centered = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
        # The sum of squares of each column over the rows in which the other column is not missing.
        squares = np.square(centered) @ np.isfinite(values).T
        correlations = np.nan_to_num(np.abs(centered @ centered.T) / np.sqrt(squares * squares.T))
    np.fill_diagonal(correlations, 0)
    return {
        column.name: columns[row.argmax()].name
        for column, row in zip(columns, correlations, strict=True)
        if row.max() >= _COLLINEARITY_THRESHOLD
    }
