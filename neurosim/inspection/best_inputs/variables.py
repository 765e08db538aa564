"""The search variables of an optimization: one per source column that is not fixed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from neurosim.analysis.search_space import SearchSpace
from neurosim.core.arrays import Array, Indices
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list, quote_text
from neurosim.data.dataset import Dataset
from neurosim.data.editing import parse_cell
from neurosim.data.preparation import build_plan, get_source_table
from neurosim.data.table import SECONDS_PER_DAY, Column, ColumnType, Table
from neurosim.inference.prediction import get_required_columns
from neurosim.inference.support import NumericSupport, TrainingSupport
from neurosim.inspection.best_inputs.problem import CellValue, OptimizationProblem
from neurosim.project.run import Run

EXTRAPOLATION_HINT = "allow extrapolation (--extrapolate)"


@dataclass(frozen=True, eq=False)
class Variable:
    """For a categorical column, the variable is an index into `codes`."""

    column: Column  # the training rows
    low: float
    high: float
    step: float
    codes: Indices | None = None

    def decode_values(self, values: Array) -> Column:
        return replace(self.column, values=values if self.codes is None else self.codes[values.astype(int)])

    def encode_rows(self, rows: Indices) -> Array:
        """Return the variable's value in `rows` of `column`; the middle of its range where it is missing."""
        values = self.column.values[rows]
        if self.codes is not None:
            return np.searchsorted(self.codes, values).astype(float)
        return np.nan_to_num(values, nan=self.low / 2 + self.high / 2)


@dataclass(frozen=True, eq=False)
class InputSpace:
    names: tuple[str, ...]  # of all source columns, in table order
    variables: tuple[Variable, ...]
    fixed_cells: tuple[Column, ...]

    def build_box(self) -> SearchSpace:
        """Return the search space without constraints."""
        low, high, steps = np.array([(x.low, x.high, x.step) for x in self.variables], dtype=float).T
        is_nominal = np.array([variable.codes is not None for variable in self.variables])
        return SearchSpace(
            low, high, steps, is_nominal, np.empty((0, len(low))), np.empty(0), np.empty(0, dtype=bool)
        )

    def build_table(self, points: Array) -> Table:
        """Return the source columns for `points`, (rows, variables)."""
        columns = [x.decode_values(values) for x, values in zip(self.variables, points.T, strict=True)]
        columns += [cell.take(np.zeros(len(points), dtype=int)) for cell in self.fixed_cells]
        columns_by_name = {column.name: column for column in columns}
        return Table(tuple(columns_by_name[name] for name in self.names))


def get_input_table(run: Run) -> Table:
    """Return the source columns that `run` needs, in table order."""
    names = set(get_required_columns(run))
    return Table(
        tuple(x for x in get_source_table(run.effective_experiment.dataset).columns if x.name in names)
    )


def resolve_input_names(run: Run, names: Iterable[str]) -> list[str]:
    """Return the exact name of each of `names`, or raise `UserError` if it is not a source input of `run`."""
    table, plan, resolved = get_input_table(run), build_plan(run.effective_experiment.dataset), []
    for name in map(str, names):
        if column := table.find_column(name):
            resolved.append(column.name)
        elif name in plan.formula_names:
            raise UserError(
                f"{quote_text(name)} is a formula column. Set {format_list(plan.find_source_names([name]))}, "
                "or restrict it with a constraint."
            )
        else:
            raise UserError(
                f"{quote_text(name)} is not an input. The inputs are {format_list(table.names, 20)}."
            )
    if len(set(resolved)) < len(resolved):
        repeated = next(name for name in resolved if resolved.count(name) > 1)
        raise UserError(f"{quote_text(repeated)} is given more than once. Either fix it or bound it.")
    return resolved


def build_input_space(run: Run, problem: OptimizationProblem, support: TrainingSupport) -> InputSpace:
    dataset, table = run.effective_experiment.dataset, get_input_table(run).take(run.split.final_rows)
    names, fixed_count = (
        resolve_input_names(run, [*problem.fixed_values, *problem.bounds]),
        len(problem.fixed_values),
    )
    fixed_values = dict(zip(names[:fixed_count], problem.fixed_values.values(), strict=True))
    bounds = dict(zip(names[fixed_count:], problem.bounds.values(), strict=True))
    variables, fixed_cells = [], []
    for column in table.columns:
        input_support = None if problem.allows_extrapolation else support.inputs.get(column.name)
        accepted_range = input_support.accepted_range if isinstance(input_support, NumericSupport) else None
        if column.name in fixed_values or column.missing.all():
            value = _parse_value(dataset, column, fixed_values.get(column.name, ""))
            fixed_cells.append(cell := replace(column, values=np.array([value], column.values.dtype)))
            if accepted_range and not cell.missing[0] and (warning := support.get_cell_warning(cell)):
                raise UserError(f"{warning} Change the fixed value, or {EXTRAPOLATION_HINT}.")
            continue
        low, high = (
            None if end is None else _parse_value(dataset, column, end)
            for end in bounds.get(column.name, (None, None))
        )
        variables.append(
            _build_categorical_variable(column, low, high)
            if column.is_labeled
            else _build_numeric_variable(column, low, high, accepted_range)
        )
    if not variables:
        raise UserError("Every input is fixed, so there is nothing to optimize.")
    return InputSpace(table.names, tuple(variables), tuple(fixed_cells))


def _parse_value(dataset: Dataset, column: Column, value: CellValue) -> float:
    """Return `value` as stored in `column`: a number, seconds or a category code."""
    if not isinstance(value, str) and column.column_type is ColumnType.NUMBER:
        if not np.isfinite(value):
            raise UserError(f"A value of {quote_text(column.name)} must be finite, not {value}.")
        return float(value)
    cell = parse_cell(dataset, column, str(value))
    if not column.is_labeled or cell.missing[0]:
        return float(cell.values[0])
    if (label := cell.format_cell(0)) not in column.labels:
        raise UserError(
            f"{quote_text(column.name)} has no category {quote_text(label)}. "
            f"It has {format_list(column.labels, 10)}."
        )
    return column.labels.index(label)


def _build_categorical_variable(column: Column, low: float | None, high: float | None) -> Variable:
    codes = np.unique(column.values[~column.missing])
    if (low, high) != (None, None) and not column.is_ordered:
        raise UserError(
            f"{quote_text(column.name)} has unordered categories, so it has no bounds. Fix it, or exclude "
            "categories with a constraint that uses <>."
        )
    codes = codes[(codes >= (low or 0)) & (codes <= (np.inf if high is None else high))]
    if not len(codes):
        raise UserError(f"No training category of {quote_text(column.name)} lies within its bounds.")
    return Variable(column, 0, len(codes) - 1, 1, codes)


def _build_numeric_variable(
    column: Column, low: float | None, high: float | None, accepted_range: tuple[float, float] | None
) -> Variable:
    values, name = column.values[~column.missing], quote_text(column.name)
    training_range = replace(column, values=np.array([values.min(), values.max()]))
    range_text = f"{training_range.format_cell(0)} to {training_range.format_cell(1)}"
    low = min(values.min(), np.inf if high is None else high) if low is None else low
    high = max(values.max(), low) if high is None else high
    if not low <= high:
        raise UserError(f"The bounds of {name} must be two values, the lower one first.")
    if accepted_range:
        low, high = max(low, accepted_range[0]), min(high, accepted_range[1])
        if low > high:
            raise UserError(
                f"The bounds of {name} are outside the training range, {range_text}. "
                f"Change them, or {EXTRAPOLATION_HINT}."
            )
    is_date, is_time = column.column_type is ColumnType.DATE, column.number_format.is_time
    candidate_steps = (SECONDS_PER_DAY,) * is_date + (60,) * (is_date or is_time) + (1,)
    step = next((step for step in candidate_steps if not (values % step).any()), 0)
    if step:
        low, high = np.ceil(low / step) * step, np.floor(high / step) * step
        if low > high:
            raise UserError(f"{name} takes whole values, and none lies within its bounds.")
    return Variable(column, low, high, step)
