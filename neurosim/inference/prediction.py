"""The result of prediction on new rows, and the matching of their columns to the training columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list
from neurosim.data.dataset import Dataset, Role
from neurosim.data.preparation import build_plan, without_steps
from neurosim.data.table import Column, ColumnType, NumberFormat, Table, normalize_name
from neurosim.project.run import Run

LOW_CONFIDENCE_LABEL = "Not sure"
ABSTENTION_LABEL = "No answer"
# With more classes, only the predicted class's probability is a column.
MAX_LISTED_CLASS_COUNT = 30
UNCALIBRATED_NOTE = "The probabilities are not calibrated: too few rows were held out. Train with a test."


class MissingColumnsError(UserError):
    def __init__(self, names: tuple[str, ...]) -> None:
        self.names = names
        quoted = format_list([f'"{name}"' for name in names], 10)
        noun, pronoun, determiner = ("column", "it", "it") if len(names) == 1 else ("columns", "them", "each")
        super().__init__(
            f"The new rows have no {noun} {quoted}, which the network needs. "
            f"Add {pronoun}, or say which column stands for {determiner}."
        )


@dataclass(frozen=True, eq=False)
class Predictions:
    input_table: Table
    # The predictions, their confidences or intervals, and the warnings.
    added_columns: tuple[Column, ...]
    values: Array  # as returned by `Model.predict`
    # Messages on how many rows were predicted and, where the target is known, the score.
    notes: tuple[str, ...]
    # The input columns whose source text is available.
    verbatim_columns: tuple[Column, ...] = ()
    # The columns that the model read, under their training names.
    matched_table: Table = Table(())  # noqa: RUF009
    # The calibrated class probabilities. In the output they follow `added_columns`.
    probability_columns: tuple[Column, ...] = ()
    # Optional columns, such as ranks and reasons, which come last.
    extra_columns: tuple[Column, ...] = ()

    @property
    def has_warning(self) -> Mask:
        """A mask of the rows that have a warning."""
        return ~self.added_columns[-1].missing

    @property
    def table(self) -> Table:
        return Table((*self.input_table.columns, *self._result_columns))

    @property
    def _result_columns(self) -> tuple[Column, ...]:
        return (*self.added_columns, *self.probability_columns, *self.extra_columns)

    def with_extra_columns(self, columns: list[Column]) -> Predictions:
        return replace(self, extra_columns=(*self.extra_columns, *with_unique_names(columns, self.table)))

    def take(self, rows: Indices) -> Predictions:
        return replace(
            self,
            input_table=self.input_table.take(rows),
            added_columns=Table(self.added_columns).take(rows).columns,
            values=self.values[rows],
            verbatim_columns=Table(self.verbatim_columns).take(rows).columns,
            matched_table=self.matched_table.take(rows),
            probability_columns=Table(self.probability_columns).take(rows).columns,
            extra_columns=Table(self.extra_columns).take(rows).columns,
        )

    def build_output_table(self, path: Path, decimal_mark: str = ".") -> Table:
        """Build the table to write to `path`: source text, except numbers and dates in a workbook.

        With a `decimal_mark` other than ".", numbers are not kept as source text, so that all use that mark.
        """
        verbatim, is_csv = (
            {
                column.name: column
                for column in self.verbatim_columns
                if decimal_mark == "." or self.input_table[column.name].column_type is not ColumnType.NUMBER
            },
            path.suffix.lower() == ".csv",
        )
        relabeled_columns = (
            c.as_category() for c in self.input_table.columns if c.number_literals and c.name not in verbatim
        )
        verbatim |= {column.name: column for column in relabeled_columns}
        columns = (verbatim.get(c.name, c) if is_csv or c.is_labeled else c for c in self.input_table.columns)
        return Table((*columns, *self._result_columns))

    def as_dict(self) -> dict[str, list[Any]]:
        """Return each column's values by name: floats for numbers, NaN if missing, and otherwise text."""
        rows = range(self.input_table.row_count)
        return {
            column.name: column.values.tolist()
            if column.column_type is ColumnType.NUMBER
            else list(map(column.format_cell, rows))
            for column in self.table.columns
        }


def get_model_columns(run: Run) -> tuple[str, ...]:
    """Return the names of the columns that `run.model` reads; for a series, lag features."""
    input_names = [input_encoder.name for input_encoder in run.model.encoder.inputs]
    return tuple(dict.fromkeys([*input_names, *filter(None, [run.model.target.offset_column])]))


def get_required_columns(run: Run) -> tuple[str, ...]:
    """Return the names of the source columns that new rows must have. Formula columns are computed."""
    return build_plan(run.requested_experiment.dataset).find_source_names(_get_prepared_input_names(run))


def get_target_source_columns(run: Run) -> tuple[str, ...]:
    """Return the names of the source columns with which new rows can be scored."""
    return build_plan(run.requested_experiment.dataset).find_source_names(run.model.target.names)


def _get_prepared_input_names(run: Run) -> tuple[str, ...]:
    """Return the names of the prepared columns that a prediction reads.

    For a series with a time column the target is optional: rows without it are future steps to forecast.
    """
    if (fit := run.series) is None:
        return get_model_columns(run)
    layout = fit.layout
    return (*(layout.time_source_columns or [layout.target]), *layout.series_columns, *layout.known_inputs)


def _get_optional_names(run: Run) -> tuple[str, ...]:
    """Return the prepared columns that are used if present: the targets, and a series' past-only inputs."""
    return (*run.model.target.names, *(run.series.layout.past_inputs if run.series else ()))


def _get_optional_source_columns(run: Run) -> tuple[str, ...]:
    return build_plan(run.requested_experiment.dataset).find_source_names(_get_optional_names(run))


def match_columns(run: Run, input_table: Table, mapping: Mapping[str, str]) -> Table:
    """Return the inputs, and the targets if present, with their training names, formulas and merges."""
    table, plan = (
        _match_source_columns(run, input_table, mapping),
        build_plan(run.requested_experiment.dataset),
    )
    known_targets = (
        name for name in _get_optional_names(run) if set(plan.find_source_names([name])) <= set(table.names)
    )
    return plan.select_columns([*_get_prepared_input_names(run), *known_targets]).apply_to_table(table)[0]


def _match_source_columns(run: Run, input_table: Table, mapping: Mapping[str, str]) -> Table:
    training_table, required_names = run.requested_experiment.dataset.table, get_required_columns(run)
    mapped_columns = {
        training_table[name].name: input_table[input_name] for name, input_name in mapping.items()
    }
    if run.series is not None:
        # An unknown numeric column may be the series itself, and ignoring it would change every prediction.
        unknown_columns = [
            c
            for c in input_table.columns
            if not training_table.find_column(c.name) and c not in mapped_columns.values()
        ]
        required_names += get_target_source_columns(run) * any(
            column.column_type is ColumnType.NUMBER for column in unknown_columns
        )
    columns_by_name = {
        name: mapped_columns.get(name) or input_table.find_column(name)
        for name in (*required_names, *_get_optional_source_columns(run))
    }
    if missing := tuple(
        name for name in columns_by_name if name in required_names and columns_by_name[name] is None
    ):
        raise MissingColumnsError(missing)
    return Table(tuple(replace(column, name=name) for name, column in columns_by_name.items() if column))


def build_interval_columns(
    name: str, predictions: Array, low: Array, high: Array, suffix: str = ""
) -> list[Column]:
    values_by_title = {f"predicted_{name}": predictions, f"low{suffix}": low, f"high{suffix}": high}
    return [Column(title, ColumnType.NUMBER, values) for title, values in values_by_title.items()]


def with_time_formats(added_columns: list[Column], run: Run) -> list[Column]:
    """Give the predictions and bounds of a time target its format, rounded to its resolution."""
    table = run.requested_experiment.dataset.table
    targets_by_name: dict[str, Column] = {}
    for name in run.model.target.names:
        if (target := table.find_column(name)) and target.number_format.is_time:
            names = ("low", "high", *(f"{prefix}_{name}" for prefix in ("predicted", "low", "high")))
            targets_by_name |= dict.fromkeys(names, target)

    def apply_format(column: Column) -> Column:
        target = targets_by_name.get(column.name)
        if target is None or column.is_labeled:
            return column
        finest_step = 60 if target.number_format is NumberFormat.HOURS_MINUTES else 1
        step = 0.001 if (target.values % finest_step > 0).any() else finest_step
        return replace(
            column, values=(column.values / step).round() * step, number_format=target.number_format
        )

    return list(map(apply_format, added_columns))


def with_unique_names(added_columns: list[Column], input_table: Table) -> tuple[Column, ...]:
    """Add a numeric suffix to each of `added_columns` whose name collides with another column's."""
    used_keys, renamed = set(map(normalize_name, input_table.names)), []
    for column in added_columns:
        name, suffix_number = column.name, 1
        while normalize_name(name) in used_keys:
            suffix_number += 1
            name = f"{column.name} ({suffix_number})"
        used_keys.add(normalize_name(name))
        renamed.append(replace(column, name=name))
    return tuple(renamed)


def build_reference_dataset(run: Run, mapping: Mapping[str, str]) -> Dataset:
    """Build the reference dataset for reading new rows.

    Required columns keep their training types and the others are passed through. A column in `mapping` gets
    the type of the training column that it replaces.
    """
    dataset, required_names = without_steps(run.requested_experiment.dataset), get_required_columns(run)
    roles = dict.fromkeys(_get_optional_source_columns(run), Role.INPUT)
    roles |= dict.fromkeys(get_target_source_columns(run), Role.TARGET) | {
        name: Role.TARGET if name in run.model.target.names else Role.INPUT for name in required_names
    }
    names = {dataset.table[name].name: input_name for name, input_name in mapping.items()}
    used_keys = set(map(normalize_name, names.values()))
    columns_and_roles = {
        names.get(column.name, column.name): (column, roles.get(column.name, Role.IGNORED))
        for column in dataset.table.columns
        if column.name in names or normalize_name(column.name) not in used_keys
    }
    columns = tuple(replace(column, name=name) for name, (column, _) in columns_and_roles.items())
    column_roles = tuple(role for _, role in columns_and_roles.values())
    codes = tuple(replace(code, column=names.get(code.column, code.column)) for code in dataset.missing_codes)
    return replace(dataset, table=Table(columns), roles=column_roles, missing_codes=codes)
