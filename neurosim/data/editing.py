"""Dataset edits. Each function returns a new `Dataset` that shares the unchanged columns."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from neurosim.core.errors import UserError
from neurosim.core.formatting import quote_text
from neurosim.core.progress import run_to_completion
from neurosim.data.dataset import Dataset, MissingValueCode, Role, Task
from neurosim.data.limits import MAX_CATEGORIES, check_size
from neurosim.data.missing_codes import mask_certain_missing_codes
from neurosim.data.preparation import (
    edits_source,
    get_formula_names,
    validate_formula_inputs,
    validate_source_columns,
    with_roles_for_new_targets,
    with_steps,
    without_steps,
)
from neurosim.data.read_options import AmbiguousFormatError, ReadOptions
from neurosim.data.reading.body import deduplicate_names
from neurosim.data.reading.cells import RawColumn, as_cell
from neurosim.data.reading.columns import ColumnReader, mask_missing_code
from neurosim.data.reading.labels import replace_labels
from neurosim.data.roles import (
    build_dataset_with_roles,
    infer_role,
    infer_roles_for_targets,
    infer_task,
    with_inferred_inputs,
    with_roles_assigned,
)
from neurosim.data.steps import FormulaStep
from neurosim.data.table import Column, ColumnType, Table


def _replace_columns(dataset: Dataset, new_columns: Iterable[Column]) -> Dataset:
    columns_by_name = {column.name: column for column in new_columns}
    return replace(
        dataset,
        table=Table(
            tuple(columns_by_name.get(old_column.name, old_column) for old_column in dataset.table.columns)
        ),
    )


def with_targets(dataset: Dataset, names: Sequence[str], task: Task | None = None) -> Dataset:
    """Make the columns in `names` the targets. If `task` is None, infer it from them."""
    dataset = _without_inferred_codes(dataset, [dataset.table[name].name for name in names])
    targets = list(dict.fromkeys(dataset.table[name] for name in names))
    for target in targets:
        if target.column_type is ColumnType.DATE:
            raise UserError(
                f"{quote_text(target.name)} holds dates. Choose numbers or categories to predict."
            )
        if target.is_labeled and len(targets) > 1 and task is not Task.REGRESSION:
            raise UserError(f"Several targets must all be numbers, and {quote_text(target.name)} is not.")
    previous_targets = dataset.targets
    dataset = with_roles_assigned(dataset, infer_roles_for_targets(dataset, targets))
    if set(targets) != set(previous_targets):
        dataset = with_roles_for_new_targets(replace(dataset, confirmed_inputs=()), previous_targets)
    return with_task(dataset, task or infer_task(targets, dataset.inputs))


def _without_inferred_codes(dataset: Dataset, names: Sequence[str]) -> Dataset:
    """Convert back to numbers the columns in `names` that were inferred to hold codes."""
    relabeled_names = [column.name for column in dataset.original_columns]
    code_names = [x for x in dataset.inferred_code_columns if x in names and x not in relabeled_names]
    remaining_names = tuple(name for name in dataset.inferred_code_columns if name not in names)
    dataset = _convert_to_numbers(dataset, code_names) if code_names else dataset
    return replace(dataset, inferred_code_columns=remaining_names)


def with_confirmed_inputs(dataset: Dataset, names: Sequence[str]) -> Dataset:
    """Record that the inputs in `names` are known before the target is."""
    return replace(dataset, confirmed_inputs=tuple(dict.fromkeys((*dataset.confirmed_inputs, *names))))


def with_task(dataset: Dataset, task: Task) -> Dataset:
    if task is Task.CLASSIFICATION and len(dataset.targets) > 1:
        raise UserError("Classes can be predicted for one target at a time. Choose a single target.")
    if task is Task.REGRESSION:
        dataset = with_roles_assigned(dataset, infer_roles_for_targets(dataset, dataset.targets))
        labeled_targets = [target for target in dataset.targets if target.is_labeled]
        if labeled_targets:
            validate_source_columns(dataset, [target.name for target in labeled_targets])
            dataset = _convert_to_numbers(dataset, [target.name for target in labeled_targets])
    return with_inferred_inputs(replace(dataset, task=task))


@edits_source
def _convert_to_numbers(dataset: Dataset, names: Sequence[str]) -> Dataset:
    return _replace_columns(
        dataset, [_convert_column(dataset.table[name], ColumnType.NUMBER, dataset) for name in names]
    )


def with_roles(dataset: Dataset, names: Sequence[str], role: Role) -> Dataset:
    """Assign `role` to the columns in `names`.

    New targets are added to the current ones in a regression task with only numeric targets; otherwise they
    replace them.
    """
    columns = [dataset.table[name] for name in names]
    if role is Role.TARGET:
        combined_targets = list(dict.fromkeys([*dataset.targets, *columns]))
        if len(combined_targets) == len(dataset.targets):
            return dataset
        extends_targets = dataset.task is Task.REGRESSION and not any(
            column.is_labeled for column in combined_targets
        )
        return with_targets(
            dataset, [column.name for column in (combined_targets if extends_targets else columns)]
        )
    updated_dataset = with_roles_assigned(dataset, dict.fromkeys(columns, role))
    validate_formula_inputs(updated_dataset)
    text_column_names = [
        column.name for column in columns if role is Role.INPUT and column.column_type is ColumnType.TEXT
    ]
    return with_column_types(updated_dataset, text_column_names, ColumnType.CATEGORY)


def _to_raw_column(column: Column) -> RawColumn:
    if column.column_type is ColumnType.NUMBER:
        return RawColumn.from_numbers(column.values)
    categorical_column = column.as_category()
    return RawColumn(
        np.full(len(column.values), np.nan), categorical_column.values, list(categorical_column.labels)
    )


def _convert_column(
    column: Column, column_type: ColumnType, dataset: Dataset, unreadable_as_missing: bool = False
) -> Column:
    if column.column_type is column_type:
        return column
    if column_type is ColumnType.CATEGORY:
        distinct_count = len(column.labels) or len(np.unique(column.values))
        if distinct_count > MAX_CATEGORIES:
            raise UserError(
                f"{quote_text(column.name)} has {distinct_count:,} different values; "
                f"the limit is {MAX_CATEGORIES:,} categories in a column."
            )
    if column_type in (ColumnType.CATEGORY, ColumnType.TEXT):
        return replace(replace(column, number_literals=()).as_category(), column_type=column_type)
    raw_column = _to_raw_column(column)
    # Labels converted from numbers use a decimal point, regardless of the file's decimal mark.
    has_comma = any("," in label for label in column.labels)
    resolved_options = replace(
        dataset.resolved_options, decimal=dataset.resolved_options.decimal if has_comma else "."
    )
    reader = ColumnReader(ReadOptions(unreadable_as_missing=unreadable_as_missing), resolved_options)
    try:
        (converted,) = run_to_completion(
            reader.read_columns({column.name: raw_column}, {column.name: column_type})
        )
    except AmbiguousFormatError as error:
        cause = error.cause.partition(f" in column {quote_text(column.name)}")[0]
        raise UserError(f"{quote_text(column.name)} cannot be read as {column_type}s. {cause}.") from None
    if converted.missing.all() and not column.missing.all():
        raise UserError(f"No cell of {quote_text(column.name)} is a {column_type}.")
    return converted


def with_column_types(dataset: Dataset, names: Sequence[str], column_type: ColumnType) -> Dataset:
    """Convert the columns in `names` to `column_type`. Unparsable cells become missing."""
    names = [dataset.table[name].name for name in names]
    formula_names = set(get_formula_names(dataset)).intersection(names)
    if source_names := [name for name in names if name not in formula_names]:
        dataset = _with_source_column_types(dataset, source_names, column_type)
    return _with_formula_types(dataset, formula_names, column_type) if formula_names else dataset


def _with_formula_types(dataset: Dataset, names: set[str], column_type: ColumnType) -> Dataset:
    """Switch the formula columns in `names` between numbers and categories."""
    is_category = column_type is ColumnType.CATEGORY
    steps = [
        replace(step, is_category=is_category)
        if isinstance(step, FormulaStep) and step.column in names
        else step
        for step in dataset.steps
    ]
    dataset = with_steps(dataset, steps)
    for name in sorted(names):
        if dataset.table[name].column_type is not column_type:
            raise UserError(f"The formula of {quote_text(name)} does not give that type. Edit its step.")
    return dataset


@edits_source
def _with_source_column_types(dataset: Dataset, names: Sequence[str], column_type: ColumnType) -> Dataset:
    old_columns = [dataset.table[name] for name in names]
    new_columns = [
        _convert_column(column, column_type, dataset, unreadable_as_missing=True) for column in old_columns
    ]
    retyped_columns = tuple(
        dict.fromkeys((*dataset.retyped_columns, *(column.name for column in old_columns)))
    )
    updated_dataset = replace(
        _replace_columns(dataset, new_columns),
        retyped_columns=retyped_columns,
        inferred_code_columns=tuple(
            name for name in dataset.inferred_code_columns if name not in retyped_columns
        ),
    )
    roles = {}
    for old_column, new_column in zip(old_columns, new_columns, strict=True):
        role = dataset.get_role(old_column.name)
        if (
            old_column.column_type is ColumnType.TEXT
            and role is not Role.TARGET
            and column_type in (ColumnType.NUMBER, ColumnType.DATE)
        ):
            roles[new_column] = infer_role(new_column)
        elif (column_type is ColumnType.TEXT and role is Role.INPUT) or (
            column_type is ColumnType.DATE and role is Role.TARGET
        ):
            roles[new_column] = Role.IGNORED
    updated_dataset = with_roles_assigned(updated_dataset, roles)
    if not set(new_columns).intersection(updated_dataset.targets):
        return updated_dataset
    task = Task.REGRESSION if column_type is ColumnType.NUMBER else None
    return with_targets(updated_dataset, [target.name for target in updated_dataset.targets], task)


def with_cell(dataset: Dataset, row_index: int, name: str, text: str) -> Dataset:
    """Set one cell to `text`, parsed in the format of `Column.format_cell`.

    A point is never a thousands separator.
    """
    validate_source_columns(dataset, [name])
    return _with_source_cell(dataset, row_index, name, text)


def parse_cell(dataset: Dataset, column: Column, text: str) -> Column:
    """Return `text` as a one-row column with the type of `column`. Its labels are not those of `column`."""
    reference_dataset = Dataset(
        Table((column,)), (Role.INPUT,), dataset.task, resolved_options=dataset.resolved_options
    )
    options = ReadOptions(decimal=dataset.resolved_options.decimal if "," in text else ".")
    try:
        (parsed_cell,) = run_to_completion(
            ColumnReader(options, options, reference_dataset).read_columns(
                {column.name: RawColumn.from_cells([text])}, {}
            )
        )
    except AmbiguousFormatError:
        example = "1234.5" if column.column_type is ColumnType.NUMBER else "2024-01-31"
        raise UserError(
            f"{quote_text(text)} is not clear as a {column.column_type}. Write it like {example}."
        ) from None
    return parsed_cell


@edits_source
def _with_source_cell(dataset: Dataset, row_index: int, name: str, text: str) -> Dataset:
    column = dataset.table[name]
    parsed_cell = parse_cell(dataset, column, text)
    values = column.values.copy()
    values[row_index] = len(column.labels) if parsed_cell.labels else parsed_cell.values[0]
    edited_column = replace(column, values=values)
    if column.is_labeled:
        edited_column = replace_labels(edited_column, [*column.labels, *parsed_cell.labels])
    return _replace_columns(dataset, [edited_column])


@edits_source
def with_excluded_rows(dataset: Dataset, rows: Iterable[int], exclude: bool = True) -> Dataset:
    row_indices = np.fromiter(rows, np.intp)
    if ((row_indices < 0) | (row_indices >= dataset.table.row_count)).any():
        raise UserError(f"The table has rows 1 to {dataset.table.row_count:,}.")
    is_excluded = np.zeros(dataset.table.row_count, dtype=bool)
    is_excluded[list(dataset.excluded_rows)] = True
    is_excluded[row_indices] = exclude
    return replace(dataset, excluded_rows=tuple(np.flatnonzero(is_excluded).tolist()))


def with_missing_code(dataset: Dataset, names: Sequence[str], code: str) -> Dataset:
    """Treat cells equal to `code` as missing, in `dataset` and in later prediction inputs."""
    formula_names = get_formula_names(dataset)
    source_names = [name for name in names if name not in formula_names]
    validate_source_columns(dataset, source_names or names)
    return _with_source_missing_code(dataset, source_names, code)


@edits_source
def _with_source_missing_code(dataset: Dataset, names: Sequence[str], code: str) -> Dataset:
    columns = [dataset.table[name] for name in names]
    codes = (*dataset.missing_codes, *(MissingValueCode(column.name, code) for column in columns))
    updated_dataset = _replace_columns(dataset, [mask_missing_code(column, code) for column in columns])
    return replace(updated_dataset, missing_codes=tuple(dict.fromkeys(codes)))


def _rename_columns(dataset: Dataset, names: Sequence[str]) -> Dataset:
    new_names = dict(zip(dataset.table.names, names, strict=True))
    return replace(
        dataset,
        table=Table(tuple(replace(column, name=new_names[column.name]) for column in dataset.table.columns)),
        retyped_columns=tuple(new_names[name] for name in dataset.retyped_columns),
        confirmed_inputs=tuple(new_names[name] for name in dataset.confirmed_inputs),
        missing_codes=tuple(replace(code, column=new_names[code.column]) for code in dataset.missing_codes),
    )


def reapply_edits(dataset: Dataset, previous_dataset: Dataset) -> Dataset:
    """Apply the edits of `previous_dataset` to the reloaded `dataset`, where they are still valid.

    Raise `UserError` if a preparation step is not.
    """
    source = _reapply_source_edits(dataset, without_steps(previous_dataset))
    if any(target.name in get_formula_names(previous_dataset) for target in previous_dataset.targets):
        source = replace(
            with_roles_assigned(source, dict.fromkeys(source.targets, Role.IGNORED)),
            task=previous_dataset.task,
        )
    return with_steps(source, previous_dataset.steps, previous_dataset)


def _reapply_source_edits(dataset: Dataset, previous_dataset: Dataset) -> Dataset:
    has_new_encoding = dataset.resolved_options.encoding != previous_dataset.resolved_options.encoding
    if has_new_encoding and len(dataset.roles) == len(previous_dataset.roles):
        previous_dataset = _rename_columns(previous_dataset, dataset.table.names)
    if dataset.table.names != previous_dataset.table.names:
        return dataset
    dataset = replace(dataset, confirmed_inputs=previous_dataset.confirmed_inputs)
    # Turning `keep_codes` on restores the values of the codes that were inferred.
    restores_codes = dataset.read_options.keep_codes and not previous_dataset.read_options.keep_codes
    inferred_codes = mask_certain_missing_codes(dataset.table)[1] if restores_codes else ()
    for code in previous_dataset.missing_codes:
        if code not in inferred_codes:
            dataset = with_missing_code(dataset, [code.column], code.text)
    for old_column, new_column in zip(previous_dataset.table.columns, dataset.table.columns, strict=True):
        if (
            old_column.name in previous_dataset.retyped_columns
            and old_column.column_type is not new_column.column_type
        ):
            with suppress(UserError):
                dataset = with_column_types(dataset, [old_column.name], old_column.column_type)
    type_matches = [
        old_column.column_type is new_column.column_type
        for old_column, new_column in zip(previous_dataset.table.columns, dataset.table.columns, strict=True)
    ]
    pairs = zip(dataset.table.columns, previous_dataset.roles, type_matches, strict=True)
    candidate = with_roles_assigned(
        dataset, {column: role for column, role, is_same_type in pairs if is_same_type}
    )
    if [target.name for target in candidate.targets] == [target.name for target in previous_dataset.targets]:
        has_same_target_types = all(
            target.column_type is previous_dataset.table[target.name].column_type
            for target in candidate.targets
        )
        dataset = replace(candidate, task=previous_dataset.task if has_same_target_types else candidate.task)
    return (
        replace(dataset, excluded_rows=previous_dataset.excluded_rows)
        if dataset.table.row_count == previous_dataset.table.row_count
        else dataset
    )


def _build_raw_column(name: str, values: Any) -> RawColumn:
    if isinstance(values, Column):
        return _to_raw_column(values)
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    array = np.asarray(values) if hasattr(values, "dtype") else np.array(list(values), dtype=object)
    if array.ndim != 1:
        raise UserError(f"Column {quote_text(name)} must be a flat sequence of values.")
    if array.dtype.kind == "f" or (array.dtype.kind in "iu" and np.abs(array).max(initial=0) < 1e15):
        return RawColumn.from_numbers(array.astype(float))
    if array.dtype.kind == "M":
        array = array.astype("datetime64[s]")
    return RawColumn.from_cells([as_cell(value) for value in array.tolist()])


def build_dataset(
    columns: Mapping[str, Any], name: str = "table", reference_dataset: Dataset | None = None
) -> Dataset:
    """Build a dataset from a mapping of names to sequences, scalars or `Column` objects.

    Strings are parsed like the cells of a file. With `reference_dataset`, a `Column` passed under another
    name is parsed again as the training column of that name.
    """
    items = list(columns.items())
    names = deduplicate_names([str(key).strip() for key, _ in items])
    raw_columns = {key: _build_raw_column(key, values) for key, (_, values) in zip(names, items, strict=True)}
    lengths = {len(column.codes) for column in raw_columns.values()}
    if len(lengths) != 1 or lengths == {0}:
        raise UserError("A table needs at least one column and one row, and columns of equal length.")
    check_size(lengths.pop(), len(raw_columns))
    reader = ColumnReader(ReadOptions(), ReadOptions(separator=","), reference_dataset)
    try:
        table = Table(run_to_completion(reader.read_columns(raw_columns, {})))
    except AmbiguousFormatError as error:
        raise UserError(f"{error.cause} Correct it, or leave it blank.") from None
    dataset = build_dataset_with_roles(table, {}, reference_dataset, ReadOptions())
    resolved_options = replace(reader.resolved_options, separator=None)
    return replace(
        dataset, name=name, resolved_options=resolved_options, read_notes=(*reader.notes, *dataset.read_notes)
    )
