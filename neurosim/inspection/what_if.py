"""What-if analysis: an editable row, and the response of its prediction to each column."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from neurosim.analysis.incremental_predictor import estimate_multiplication_count
from neurosim.core.arrays import Array
from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, ProgressGenerator, throttle_progress, wrap_blocking_call
from neurosim.data.concatenation import concatenate_column
from neurosim.data.encoding import MAX_ENCODED_LABELS, compute_column_statistics
from neurosim.data.preparation import build_plan, get_source_table
from neurosim.data.step_plan import StepPlan
from neurosim.data.table import SECONDS_PER_DAY, Column, ColumnType, Table
from neurosim.inference.conformal import fit_run_intervals
from neurosim.inference.prediction import get_model_columns
from neurosim.inference.support import COMBINATION_WARNING, TrainingSupport, fit_support
from neurosim.inspection.output_scores import build_incremental_predictor
from neurosim.model_selection.cross_validation import subsample_rows
from neurosim.model_selection.decisions import get_decision_rule
from neurosim.project.run import Run

# Sliders extend past each end of the training range by this fraction of the range.
_SLIDER_MARGIN_FRACTION = 0.15
# The compute budget of one curve or one surface, which are recomputed during slider drags.
_CURVE_MULTIPLICATION_BUDGET, _SURFACE_MULTIPLICATION_BUDGET = 2e7, 8e7


@dataclass(frozen=True, eq=False)
class FeatureDomain:
    """The selectable values of one column. As in `Column`, a category is an index into the labels."""

    # Its values are the slider positions, or the category codes.
    column: Column
    default_value: float
    # The training range; unused for categorical columns.
    low: float = 0.0
    high: float = 0.0
    # Categorical columns only: the codes that occur in the training rows.
    training_codes: frozenset[int] = frozenset()

    def make_column(self, values: Array | list[float]) -> Column:
        return replace(self.column, values=np.array(values, dtype=self.column.values.dtype))

    def format_value(self, value: float) -> str:
        return self.make_column([value]).format_cell(0)

    def build_grid(self, value: float, point_count: int) -> Array:
        """Return the grid on which to evaluate the response curve, extended to cover `value`."""
        grid_values = self.column.values
        if self.column.is_labeled:
            return grid_values if value in grid_values else np.append(grid_values, int(value))
        if value < grid_values[0] or value > grid_values[-1]:
            return np.linspace(min(value, grid_values[0]), max(value, grid_values[-1]), point_count)
        return grid_values[np.unique(np.linspace(0, len(grid_values) - 1, point_count).round().astype(int))]

    def is_missing(self, value: float) -> bool:
        return bool(self.make_column([value]).missing[0])


class WhatIfAnalysis:
    """An editable row. After `prepare_what_if`, every method is fast enough for the GUI thread."""

    def __init__(
        self, run: Run, domains: tuple[FeatureDomain, ...], support: TrainingSupport, score_range: Array
    ) -> None:
        self.model, self.domains = run.model, domains
        self._plan, self._table = _get_plan_and_source(run)
        self._training_table = run.effective_experiment.dataset.table
        # (2, outputs): minimum and maximum scores of the training rows, a fixed axis range for the curves.
        self.score_range = score_range
        self.column_names = tuple(domain.column.name for domain in domains)
        self._model_indices = {name: index for index, name in enumerate(get_model_columns(run))}
        self._predictor = build_incremental_predictor(run.model, list(self._model_indices))
        self._step_inputs = self._plan.input_names
        # The current row's value of each column that the model reads.
        self._cells: dict[str, Column] = {}
        self._column_encoders = {
            column_encoder.name: column_encoder for column_encoder in run.model.encoder.inputs
        }
        self.support = support
        self._multiplications_per_row = estimate_multiplication_count(run.model.ensemble)
        self.values = np.zeros(len(domains))
        self._features = np.zeros(len(run.model.encoder.feature_names), np.float32)
        self._warnings: dict[str, str] = {}
        self.load_row(None)

    def load_row(self, row: int | None) -> None:
        """Load the zero-based table `row`, or the column medians and modes if it is None."""
        values = (
            [domain.default_value for domain in self.domains] if row is None else self._get_row_values(row)
        )
        self.values[:] = values
        self._update_cells(range(len(self.domains)))

    def load_cells(self, row: Table) -> None:
        """Load the one-row table `row` of the editable columns. An unknown category becomes missing."""
        for index, domain in enumerate(self.domains):
            value = concatenate_column(domain.make_column([]), row).values[0]
            self.values[index] = (
                -1 if domain.column.is_labeled and value >= len(domain.column.labels) else value
            )
        self._update_cells(range(len(self.domains)))

    def build_source_row(self) -> Table:
        """Return the current row of the editable columns."""
        return Table(
            tuple(x.make_column([value]) for x, value in zip(self.domains, self.values, strict=True))
        )

    def set_value(self, column_index: int, value: float) -> None:
        self.values[column_index] = value
        self._update_cells([column_index])

    def rank_columns(self, model_names: Iterable[str]) -> list[int]:
        """Return the indices of the editable columns, in the order in which `model_names` depend on them."""
        indices = {name: index for index, name in enumerate(self.column_names)}
        return [indices[name] for name in self._plan.find_source_names(model_names)]

    def build_row_table(self) -> Table:
        """Return the current row of the model's columns. Their labels extend those of the training table."""
        return Table(
            tuple(
                concatenate_column(self._training_table[name].take(slice(0)), Table((self._cells[name],)))
                if self._plan.operations
                else self._cells[name]
                for name in self._model_indices
            )
        )

    def get_predictions(self) -> Array:
        """Return the current row's predictions with shape (1, outputs), as `Model.predict` does."""
        return self._current_predictions

    def get_scores(self) -> Array:
        """Return the current row's scores with shape (outputs,), as plotted in the curves."""
        return self.model.target.compute_scores(self._current_predictions)[0]

    def get_warnings(self) -> list[str]:
        """Return warnings in descending severity. Missing values come last, being the least serious."""
        warned_names = [name for name in self._model_indices if self._warnings[name]]
        warned_names.sort(key=lambda name: bool(self._cells[name].missing[0]))
        messages = [self._warnings[name] for name in warned_names]
        if all(self._cells[name].missing[0] for name in warned_names):
            columns = (self._cells[name] for name in self.support.weights)
            if (self.support.compute_combination_novelty(Table(tuple(columns))) > 1).any():
                return [COMBINATION_WARNING, *messages]
        return messages

    def compute_curve(self, column_index: int) -> tuple[Array, Array]:
        """Return a grid for `column_index` and its scores (grid, outputs), with other columns fixed."""
        point_count = int(np.clip(_CURVE_MULTIPLICATION_BUDGET / self._multiplications_per_row, 7, 49))
        grid = self.domains[column_index].build_grid(self.values[column_index], point_count)
        return grid, self.model.target.compute_scores(self._predict_with_overrides({column_index: grid}))

    def compute_surface(self, x_index: int, y_index: int) -> tuple[Array, Array, Array]:
        """Return uniform grids for `x_index` and `y_index`, and scores with shape (y, x, outputs)."""
        point_count = int(
            np.clip((_SURFACE_MULTIPLICATION_BUDGET / self._multiplications_per_row) ** 0.5, 6, 40)
        )
        x, y = (self._build_uniform_grid(column_index, point_count) for column_index in (x_index, y_index))
        predictions = self._predict_with_overrides(
            {x_index: np.tile(x, len(y)), y_index: np.repeat(y, len(x))}
        )
        return x, y, self.model.target.compute_scores(predictions).reshape(len(y), len(x), -1)

    def _update_cells(self, column_indices: Iterable[int]) -> None:
        for cell in self._compute_model_columns({index: self.values[[index]] for index in column_indices}):
            self._cells[cell.name] = cell
            self._features[self._predictor.spans[self._model_indices[cell.name]]] = self._encode_column(cell)[
                0
            ]
            self._warnings[cell.name] = self.support.get_cell_warning(cell)
        for cached_name in ("_pre_activations", "_current_predictions"):
            self.__dict__.pop(cached_name, None)

    def _compute_model_columns(self, overrides: dict[int, Array]) -> list[Column]:
        """Return the model's columns that depend on `overrides`, with their formulas and merges applied."""
        columns = {
            self.column_names[index]: self.domains[index].make_column(values)
            for index, values in overrides.items()
        }
        changed_names = self._plan.find_dependent_names(columns).intersection(self._model_indices)
        if not columns.keys().isdisjoint(self._step_inputs):
            row_count = len(next(iter(overrides.values())))
            for name in set(self._step_inputs).difference(columns):
                index = self.column_names.index(name)
                columns[name] = self.domains[index].make_column(np.full(row_count, self.values[index]))
            table = self._plan.select_columns(changed_names).apply_to_table(Table(tuple(columns.values())))[0]
            columns = dict(zip(table.names, table.columns, strict=True))
        return [column for name, column in columns.items() if name in changed_names]

    def _build_uniform_grid(self, column_index: int, point_count: int) -> Array:
        domain = self.domains[column_index]
        if domain.column.is_labeled:
            return domain.build_grid(self.values[column_index], point_count)
        return np.linspace(
            domain.low, domain.high if domain.high > domain.low else domain.low + 1, point_count
        )

    def _get_row_values(self, row: int) -> list[float]:
        if not 0 <= row < self._table.row_count:
            raise UserError(f"The table has rows 1 to {self._table.row_count:,}.")
        columns = {column.name: column for column in self._table.columns}
        return [columns[name].values[row] for name in self.column_names]

    @cached_property
    def _pre_activations(self) -> Array:
        return self._predictor.compute_pre_activations(self._features[None])

    @cached_property
    def _current_predictions(self) -> Array:
        return self._predict_with_overrides({})

    def _encode_column(self, column: Column) -> Array:
        encoder = self._column_encoders.get(column.name)
        features = encoder.encode(column, slice(None)) if encoder else np.empty((0, len(column.values)))
        return np.array(features, np.float32).T

    def _predict_with_overrides(self, overrides: dict[int, Array]) -> Array:
        pre_activations, columns = self._pre_activations, self._compute_model_columns(overrides)
        for column in columns:
            model_index = self._model_indices[column.name]
            current_features = self._features[self._predictor.spans[model_index]]
            pre_activations = pre_activations + self._predictor.compute_column_delta(
                model_index, self._encode_column(column) - current_features
            )
        rows, offset_table = np.arange(pre_activations.shape[1]), Table(())
        if (name := self.model.target.offset_column) is not None:
            offset_table = Table(
                (Table(tuple(columns)).find_column(name) or self._cells[name].take(0 * rows),)
            )
        if (name := self.model.target.scale_column) is not None:
            scales = np.full(len(rows), np.median(self._training_table[name].values))
            offset_table = Table((*offset_table.columns, replace(self._training_table[name], values=scales)))
        return self.model.target.decode(self._predictor.compute_outputs(pre_activations), offset_table, rows)


def prepare_what_if(run: Run) -> ProgressGenerator[WhatIfAnalysis]:
    model, table, domains = run.model, run.effective_experiment.dataset.table, []
    rows = run.split.final_rows
    plan, source_table = _get_plan_and_source(run)

    def build_domains() -> Iterator[float]:
        for name in (names := plan.find_source_names(get_model_columns(run))):
            domains.append(_build_domain(source_table[name].take(rows)))
            yield len(domains) / len(names)

    yield from throttle_progress(
        build_domains(), lambda fraction: Progress("Surveying the columns", fraction)
    )
    sample = subsample_rows(rows)
    values = model.target.compute_scores((yield from model.predict_in_chunks(table, sample)))
    support = yield from fit_support(run)
    # Both are cached, so that describing a prediction is fast enough for the GUI thread.
    calibrate = get_decision_rule if run.effective_experiment.is_classification else fit_run_intervals
    yield from wrap_blocking_call("Calibrating", partial(calibrate, run))
    return WhatIfAnalysis(run, tuple(domains), support, np.array([values.min(axis=0), values.max(axis=0)]))


def _get_plan_and_source(run: Run) -> tuple[StepPlan, Table]:
    """Return the steps that compute the model's columns, and the table of the columns that the user edits."""
    dataset = run.effective_experiment.dataset
    if run.series is not None:
        return StepPlan(), dataset.table
    return build_plan(dataset).select_columns(get_model_columns(run)), get_source_table(dataset)


def _build_domain(column: Column) -> FeatureDomain:
    """Build the domain of `column`, which must hold the training rows only."""
    if column.is_labeled:
        counts = np.bincount(column.values + 1, minlength=len(column.labels) + 1)[1:]
        frequent_codes = np.argsort(-counts, kind="stable")[
            : min(MAX_ENCODED_LABELS, np.count_nonzero(counts))
        ]
        grid_values = replace(column, values=np.sort(frequent_codes).astype(np.int32))
        return FeatureDomain(
            grid_values,
            int(counts.argmax()) if counts.any() else -1,
            training_codes=frozenset(counts.nonzero()[0].tolist()),
        )
    sorted_values = np.sort(column.values[~column.missing])
    low, high = compute_column_statistics(column.values[None])[0, :2].tolist()
    default_value = sorted_values[len(sorted_values) // 2] if len(sorted_values) else 0.0
    return FeatureDomain(
        replace(column, values=_compute_slider_values(column.column_type, sorted_values, low, high)),
        default_value,
        low,
        high,
    )


def _compute_slider_values(kind: ColumnType, sorted_values: Array, low: float, high: float) -> Array:
    """Return 100 to 200 rounded values (fewer for integers) covering `low` to `high` plus a margin."""
    if not high > low:
        return np.array([low])
    unit = SECONDS_PER_DAY if kind is ColumnType.DATE and high - low > 60 * SECONDS_PER_DAY else 1.0
    low, high = low / unit, high / unit
    margin, decimals = _SLIDER_MARGIN_FRACTION * (high - low), -int(np.floor(np.log10((high - low) / 50)))
    if kind is ColumnType.DATE or (sorted_values == np.round(sorted_values)).all():
        decimals = min(decimals, 0)
    # A column with no negative training value is assumed to be non-negative.
    bounds = max(low - margin, 0 if low >= 0 else -np.inf), high + margin
    return np.unique([round(stop, decimals) for stop in np.linspace(*bounds, 200).tolist()]) * unit
