"""Preparation steps compiled into operations, which apply to any table with the source columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurosim.core.arrays import Mask
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list, quote_text, truncate_text
from neurosim.data.formulas import compile_condition, compile_formula, evaluate_column, evaluate_condition
from neurosim.data.formulas.compiler import convert_to_text
from neurosim.data.formulas.syntax import SyntaxNode, ValueType, find_column_names
from neurosim.data.formulas.text_functions import merge_label
from neurosim.data.limits import MAX_STEPS
from neurosim.data.reading.labels import replace_labels, with_label_order
from neurosim.data.steps import FilterStep, FormulaStep, MergeStep, OrderStep, Step
from neurosim.data.table import Column, ColumnType, Table, normalize_name

_COLUMN_TYPES = {ValueType.TEXT: ColumnType.CATEGORY, ValueType.DATE: ColumnType.DATE}


class StepError(UserError):
    """The step at `index` cannot be applied, because of `cause`."""

    def __init__(self, index: int, step: Step, cause: UserError) -> None:
        self.index, self.cause = index, cause
        super().__init__(f"Step {index + 1} ({truncate_text(describe_step(step), 60)}) fails. {cause}")


def describe_step(step: Step) -> str:
    match step:
        case FormulaStep():
            return f"{step.column} = {step.formula}"
        case FilterStep():
            return f"Keep rows where {step.formula}"
        case MergeStep():
            labels = format_list([quote_text(label) for label in step.labels])
            return f"Merge {labels} of {step.column} into {quote_text(step.merged_label)}"
        case OrderStep():
            return f"Order {step.column}: {' < '.join(step.labels[:8])}{' < …' * (len(step.labels) > 8)}"


@dataclass(frozen=True, eq=False)
class FormulaOperation:
    name: str
    tree: SyntaxNode

    @property
    def input_names(self) -> tuple[str, ...]:
        return find_column_names(self.tree)

    def compute_column(self, table: Table) -> Column:
        return evaluate_column(self.tree, table, self.name)


@dataclass(frozen=True, eq=False)
class RelabelOperation:
    """Merges or orders the categories of column `name`."""

    name: str
    # The argument of `merge_label`.
    replacements: Mapping[str, str]
    label_order: tuple[str, ...] = ()

    @property
    def input_names(self) -> tuple[str, ...]:
        return (self.name,)

    def compute_column(self, table: Table) -> Column:
        column = table[self.name].as_category()
        if self.label_order:
            return with_label_order(column, self.label_order)
        return replace_labels(column, [merge_label(label, self.replacements) for label in column.labels])


ColumnOperation = FormulaOperation | RelabelOperation


@dataclass(frozen=True, eq=False)
class StepPlan:
    # A bare syntax tree is the condition of a filter.
    operations: tuple[ColumnOperation | SyntaxNode, ...] = ()
    # The names, types and known labels of the prepared columns. Their values are not meaningful.
    schema: Table = Table(())  # noqa: RUF009

    @property
    def column_operations(self) -> tuple[ColumnOperation, ...]:
        return tuple(operation for operation in self.operations if isinstance(operation, ColumnOperation))

    @property
    def formula_names(self) -> tuple[str, ...]:
        return tuple(item.name for item in self.operations if isinstance(item, FormulaOperation))

    @property
    def filter_names(self) -> tuple[str, ...]:
        """The columns that the filters read."""
        conditions = (item for item in self.operations if not isinstance(item, ColumnOperation))
        return tuple(name for condition in conditions for name in find_column_names(condition))

    @property
    def input_names(self) -> tuple[str, ...]:
        """The source columns that any step reads."""
        return self.find_source_names([*(item.name for item in self.column_operations), *self.filter_names])

    def select_columns(self, names: Iterable[str]) -> StepPlan:
        """Return the plan of only the operations that the columns in `names` depend on, without filters."""
        required_names, selected = set(names), []
        for operation in reversed(self.column_operations):
            if operation.name in required_names:
                required_names.update(operation.input_names)
                selected.append(operation)
        return StepPlan(tuple(reversed(selected)))

    def find_source_names(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return `names` with each formula column replaced by the source columns that it is computed from."""
        sources: dict[str, tuple[str, ...]] = {}

        def expand_names(column_names: Iterable[str]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(x for name in column_names for x in sources.get(name, (name,))))

        for operation in self.column_operations:
            sources[operation.name] = expand_names(operation.input_names)
        return expand_names(names)

    def find_computable_names(self, source_names: Iterable[str]) -> list[str]:
        """Return the formula and relabeled columns that need no source columns but `source_names`."""
        available_names, names = set(source_names), (operation.name for operation in self.column_operations)
        return [
            name
            for name in dict.fromkeys(names)
            if available_names.issuperset(self.find_source_names([name]))
        ]

    def find_dependent_names(self, names: Iterable[str]) -> set[str]:
        """Return `names` and the formula columns that are computed from them, directly or not."""
        dependent_names = set(names)
        for operation in self.column_operations:
            if dependent_names.intersection(operation.input_names):
                dependent_names.add(operation.name)
        return dependent_names

    def apply_to_table(self, table: Table) -> tuple[Table, Mask]:
        """Return the prepared `table` with all its rows, and a mask of those that pass the filters."""
        is_kept = np.ones(table.row_count, dtype=bool)
        for operation in self.operations:
            if isinstance(operation, ColumnOperation):
                table = _with_column(table, replace(operation.compute_column(table), name=operation.name))
            else:
                is_kept &= evaluate_condition(operation, table)
        return table, is_kept


def _with_column(table: Table, column: Column) -> Table:
    """Replace the column of the same name, or append `column`."""
    old_column = table.find_column(column.name)
    if old_column is None:
        return Table((*table.columns, column))
    return Table(tuple(column if other is old_column else other for other in table.columns))


def compile_steps(steps: Sequence[Step], source_table: Table) -> StepPlan:
    """Compile `steps` from the names, types and labels of `source_table`. No row is read."""
    if len(steps) > MAX_STEPS:
        raise UserError(f"A project can have up to {MAX_STEPS} preparation steps.")
    schema, operations = source_table, []
    for index, step in enumerate(steps):
        try:
            operation, column = _compile_step(step, schema)
        except UserError as error:
            raise StepError(index, step, error) from None
        operations.append(operation)
        schema = _with_column(schema, column) if column else schema
    return StepPlan(tuple(operations), schema)


def _compile_step(step: Step, schema: Table) -> tuple[ColumnOperation | SyntaxNode, Column | None]:
    """Return the operation, and a column without rows that has the type and labels of its result."""
    if isinstance(step, FilterStep):
        return compile_condition(step.formula, schema), None
    if isinstance(step, FormulaStep):
        return _compile_formula_step(step, schema)
    column = schema[step.column]
    if column.column_type is not ColumnType.CATEGORY:
        raise UserError(f"{quote_text(column.name)} has no categories. Change its type to Category first.")
    if not step.labels or (isinstance(step, MergeStep) and not step.merged_label.strip()):
        raise UserError("Choose the categories, and a name for those that are merged.")
    column = column.take(slice(0))
    if isinstance(step, OrderStep):
        labels = tuple(dict.fromkeys(step.labels))
        ordered_column = replace(column, labels=labels, is_ordered=True)
        return RelabelOperation(column.name, {}, labels), ordered_column
    replacements = _build_replacements(step, column.labels)
    labels = tuple(dict.fromkeys(merge_label(label, replacements) for label in column.labels))
    return RelabelOperation(column.name, replacements), replace(column, labels=labels)


def _compile_formula_step(step: FormulaStep, schema: Table) -> tuple[FormulaOperation, Column]:
    if not step.column.strip():
        raise UserError("Give the new column a name.")
    if normalize_name(step.column) in map(normalize_name, schema.names):
        raise UserError(f"There is already a column {quote_text(step.column)}. Choose another name.")
    tree = compile_formula(step.formula, schema)
    if not find_column_names(tree):
        raise UserError("The formula uses no column, so it is the same in every row.")
    tree = convert_to_text(tree) if step.is_category else tree
    column_type = _COLUMN_TYPES.get(tree.value_type, ColumnType.NUMBER)
    return FormulaOperation(step.column, tree), Column(step.column, column_type, np.empty(0, np.int32))


def _build_replacements(step: MergeStep, labels: Sequence[str]) -> dict[str, str]:
    """Match `step.labels` ignoring case and spacing, except where `labels` distinguish them, as AA and Aa."""
    merged_key = normalize_name(step.merged_label)
    merged_label = step.merged_label.strip()
    if merged_label not in labels:
        # Join an existing category that is not being renamed, rather than add a second spelling of it.
        spellings = (x for x in labels if x not in step.labels and normalize_name(x) == merged_key)
        merged_label = next(spellings, merged_label)
    exact_keys = set(map(normalize_name, set(labels).intersection(step.labels)))
    return (
        dict.fromkeys(map(normalize_name, step.labels), merged_label)
        | {label: label for label in labels if normalize_name(label) in exact_keys}
        | dict.fromkeys(step.labels, merged_label)
    )
