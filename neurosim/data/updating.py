"""Replacing or extending the rows of a dataset, whose roles, types and preparation steps are kept."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from neurosim.core.arrays import Indices
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list, quote_text
from neurosim.data.concatenation import concatenate_column
from neurosim.data.dataset import Dataset, MissingValueCode, Role
from neurosim.data.limits import MAX_CATEGORIES, check_limit, check_size
from neurosim.data.preparation import (
    build_plan,
    get_formula_names,
    get_source_table,
    with_steps,
    without_steps,
)
from neurosim.data.read_options import ReadOptions
from neurosim.data.reading.body import without_sum_row
from neurosim.data.reading.labels import merge_label_variants, replace_labels
from neurosim.data.row_matching import match_rows
from neurosim.data.table import Column, ColumnType, Table, normalize_name


@dataclass(frozen=True, eq=False)
class TableUpdate:
    dataset: Dataset
    is_append: bool
    # The rows of `dataset` that were not in the previous table. A changed row counts as removed and added.
    added_rows: Indices
    removed_row_count: int
    # The appended rows that equal a previous row in every column. They are not among `added_rows`.
    repeated_row_count: int
    # The previous rows that the user had excluded and that have no equal now.
    lost_exclusion_count: int
    # The columns that only the new rows have, and those that they lack.
    extra_names: tuple[str, ...]
    missing_names: tuple[str, ...]
    new_labels: dict[str, tuple[str, ...]]
    read_notes: tuple[str, ...]


def build_update_reference(dataset: Dataset) -> Dataset:
    """Return the reference for reading an update, in which no number or date is left unparsed."""
    source = without_steps(dataset)
    roles = (
        role if column.column_type is ColumnType.TEXT else Role.INPUT
        for column, role in zip(source.table.columns, source.roles, strict=True)
    )
    return replace(source, roles=tuple(roles))


def select_update_options(dataset: Dataset, source: Path | str) -> ReadOptions:
    """Return the options of `dataset` for its own file. For another `source`, its layout is inferred anew."""
    options = dataset.read_options
    if isinstance(source, Path) and str(source.absolute()) == dataset.source:
        return options
    return replace(
        options, encoding=None, sheet=None, separator=None, decimal=None, header_row=None, day_first=None
    )


def can_update(dataset: Dataset, opened: Dataset) -> bool:
    """Return whether `opened`, read on its own, has the columns that `dataset` uses, or unnamed ones."""
    if opened.resolved_options.header_row == 0:
        return len(opened.table.columns) == len(get_source_table(dataset).columns)
    return all(opened.table.find_column(name) for name in _get_required_names(dataset, ()))


def update_dataset(
    dataset: Dataset, incoming: Dataset, is_append: bool, setting_names: Iterable[str] = ()
) -> TableUpdate:
    """Replace or extend the rows of `dataset` by `incoming`, which was read with `build_update_reference`.

    `setting_names` are the columns that settings name, which are required like inputs and targets.
    """
    source, (rows, notes) = without_steps(dataset), _extract_data_rows(incoming)
    source = replace(source, missing_codes=_merge_missing_codes(source, incoming))
    matched = {old: new for old in source.table.columns if (new := rows.find_column(old.name))}
    _validate_required_columns(dataset, [old.name for old in matched], setting_names)
    formula_keys = set(map(normalize_name, get_formula_names(dataset)))
    extra_columns = [
        c for c in rows.columns if c not in matched.values() and normalize_name(c.name) not in formula_keys
    ]
    matches, old_count = match_rows(list(matched), rows), source.table.row_count
    is_matched, first_row = matches >= 0, old_count * is_append
    check_size(first_row + rows.row_count, len(source.table.columns))
    if is_append:
        table = Table(tuple(_join_column(source, column, rows, 0) for column in source.table.columns))
        updated, lost_exclusion_count = replace(source, table=table), 0
    else:
        columns = {new: _join_column(source, old, rows, old_count) for old, new in matched.items()}
        columns |= {column: column for column in extra_columns}
        table = Table(tuple(columns[column] for column in rows.columns if column in columns))
        excluded_rows = tuple(np.flatnonzero(np.isin(matches, source.excluded_rows)).tolist())
        updated = replace(_with_table(source, table, incoming), excluded_rows=excluded_rows, read_notes=notes)
        lost_exclusion_count = len(source.excluded_rows) - len(excluded_rows)
    return TableUpdate(
        with_steps(updated, dataset.steps, dataset),
        is_append,
        added_rows=first_row + np.flatnonzero(~is_matched),
        removed_row_count=0 if is_append else old_count - int(is_matched.sum()),
        repeated_row_count=int(is_matched.sum()) * is_append,
        lost_exclusion_count=lost_exclusion_count,
        extra_names=tuple(column.name for column in extra_columns),
        missing_names=tuple(old.name for old in source.table.columns if old not in matched),
        new_labels={
            old.name: labels for old in matched if (labels := _find_new_labels(old, table[old.name]))
        },
        read_notes=notes,
    )


def _extract_data_rows(incoming: Dataset) -> tuple[Table, tuple[str, ...]]:
    """Drop the skipped rows and the row of sums, which reading with a reference retains. Add notes."""
    rows = incoming.table.take(np.delete(np.arange(incoming.table.row_count), list(incoming.excluded_rows)))
    if not rows.row_count:
        raise UserError(f"{quote_text(incoming.name)} has no rows.")
    if incoming.read_options.keep_all_rows or (trimmed_rows := without_sum_row(rows)) is rows:
        return rows, incoming.read_notes
    return trimmed_rows, (
        *incoming.read_notes,
        "Skipped the last row, which holds the sums of the rows above.",
    )


def _merge_missing_codes(source: Dataset, incoming: Dataset) -> tuple[MissingValueCode, ...]:
    new_codes = (
        replace(code, column=column.name)
        for code in incoming.missing_codes
        if (column := source.table.find_column(code.column))
    )
    return tuple(dict.fromkeys((*source.missing_codes, *new_codes)))


def _get_required_names(dataset: Dataset, setting_names: Iterable[str]) -> tuple[str, ...]:
    plan = build_plan(dataset)
    used_columns = (*dataset.inputs, *dataset.targets, *map(dataset.table.__getitem__, setting_names))
    return plan.find_source_names([*(column.name for column in used_columns), *plan.input_names])


def _validate_required_columns(dataset: Dataset, names: list[str], setting_names: Iterable[str]) -> None:
    required_names = _get_required_names(dataset, setting_names)
    if missing_names := [quote_text(name) for name in required_names if name not in names]:
        raise UserError(
            f"The new rows have no column {format_list(missing_names, 10)}, which the project uses. "
            "Correct the column names, or stop using those columns first. The project is unchanged."
        )


def _join_column(source: Dataset, column: Column, rows: Table, first_row: int) -> Column:
    """Return `column` followed by its values in `rows`, from index `first_row` on."""
    joined = concatenate_column(column, rows).take(slice(first_row, None))
    if not joined.is_labeled:
        return replace(joined, values=joined.values.copy())
    joined = replace_labels(joined, joined.labels)
    if joined.column_type is ColumnType.TEXT:
        return joined
    if source.get_role(column.name) is Role.INPUT:
        check_limit(
            len(joined.labels), MAX_CATEGORIES, "categories in a column", f"See {quote_text(column.name)}."
        )
    has_case_sensitive_labels = len(set(map(normalize_name, column.labels))) < len(column.labels)
    return (
        merge_label_variants(joined)
        if source.read_options.merge_labels and not has_case_sensitive_labels
        else joined
    )


def _with_table(source: Dataset, table: Table, incoming: Dataset) -> Dataset:
    """Return `source` with `table` and the origin of `incoming`. A new column is not used."""
    roles = dict(zip(source.table.names, source.roles, strict=True))
    return replace(
        source,
        table=table,
        roles=tuple(roles.get(name, Role.IGNORED) for name in table.names),
        name=incoming.name,
        source=incoming.source,
        pasted_text=incoming.pasted_text,
        sheets=incoming.sheets,
        read_options=incoming.read_options,
        resolved_options=incoming.resolved_options,
        retyped_columns=tuple(name for name in source.retyped_columns if name in table.names),
        inferred_code_columns=tuple(name for name in source.inferred_code_columns if name in table.names),
        missing_codes=tuple(code for code in source.missing_codes if code.column in table.names),
    )


def _find_new_labels(old: Column, new: Column) -> tuple[str, ...]:
    if old.column_type is not ColumnType.CATEGORY:
        return ()
    old_keys = set(map(normalize_name, old.labels))
    return tuple(label for label in new.labels if normalize_name(label) not in old_keys)
