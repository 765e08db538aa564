"""Data quality issues to report before training, with automatic fixes where possible."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.core.formatting import format_count, format_list, quote_text
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.column_guesses import CodeEvidence
from neurosim.data.dataset import Dataset, Role, Task
from neurosim.data.editing import (
    with_column_types,
    with_confirmed_inputs,
    with_excluded_rows,
    with_missing_code,
    with_roles,
)
from neurosim.data.encoding import MAX_ENCODED_LABELS
from neurosim.data.missing_codes import detect_missing_code
from neurosim.data.quality_checks import find_outliers
from neurosim.data.reading.numbers import MISSING_TOKENS
from neurosim.data.roles import (
    assess_code_columns,
    is_class_ordered_id,
    is_constant,
    is_filled_with_outcome,
    is_identifier,
)
from neurosim.data.row_groups import MIN_DUPLICATE_FRACTION, find_first_duplicates
from neurosim.data.step_editing import with_merged_labels
from neurosim.data.table import Column, ColumnType, format_exact_number, normalize_name

_MIN_CLASS_ROW_COUNT = 5


@dataclass(frozen=True)
class IssueFix:
    label: str
    apply: Callable[[Dataset], Dataset]


@dataclass(frozen=True, eq=False)
class DataIssue:
    topic: str
    message: str
    # A warning may invalidate the results; other issues describe what is done automatically.
    is_warning: bool = False
    fix: IssueFix | None = None
    columns: tuple[str, ...] = ()
    row_indices: Indices | None = None
    # For an issue that is a question: records that the data is right as it is.
    confirmation: IssueFix | None = None


def _format_column_names(columns: Sequence[Column]) -> str:
    return format_list([quote_text(column.name) for column in columns], 4)


def _build_column_issues(
    topic: str, columns: Sequence[Column], message: str, role: Role | None, is_warning: bool
) -> list[DataIssue]:
    """Return one issue for all `columns`, or none if empty. Its fix assigns them `role`."""
    names = tuple(column.name for column in columns)
    label = "Use as input" if role is Role.INPUT else "Do not use"
    fix = IssueFix(label, partial(with_roles, names=names, role=role)) if role else None
    return (
        [DataIssue(topic, f"{message}: {_format_column_names(columns)}.", is_warning, fix, names)]
        if columns
        else []
    )


def _build_exclusion_fix(row_indices: Indices) -> IssueFix:
    return IssueFix(
        f"Leave out {format_count(len(row_indices), 'row')}", partial(with_excluded_rows, rows=row_indices)
    )


def _find_missing_values(dataset: Dataset) -> Iterator[DataIssue]:
    missing_counts = {
        column: np.count_nonzero(column.missing[dataset.usable_rows]) for column in dataset.inputs
    }
    if columns := [column for column, missing_count in missing_counts.items() if missing_count]:
        message = (
            f"{format_count(int(sum(missing_counts.values())), 'missing cell')} in "
            f"{_format_column_names(columns)} will be filled in, "
            "using training rows only."
        )
        row_indices = dataset.usable_rows[np.any([c.missing[dataset.usable_rows] for c in columns], axis=0)]
        fix = _build_exclusion_fix(row_indices) if len(row_indices) < len(dataset.usable_rows) / 2 else None
        yield DataIssue("blanks", message, False, fix, tuple(column.name for column in columns), row_indices)
    row_indices = np.setdiff1d(
        np.flatnonzero(np.any([target.missing for target in dataset.targets], axis=0)), dataset.excluded_rows
    )
    if len(row_indices):
        message = f"Left out because the target is missing: {format_count(len(row_indices), 'row')}."
        yield DataIssue("no target", message, row_indices=row_indices)


def _find_unused_columns(dataset: Dataset) -> Iterator[DataIssue]:
    ids, ignored = dataset.get_columns_by_role(Role.ID), dataset.get_columns_by_role(Role.IGNORED)
    sorted_ids = [c for c in ids if not is_identifier(c) and is_class_ordered_id(c, dataset)]
    message = "Not used, as it seems to number or date rows that were collected class by class"
    yield from _build_column_issues("sorted ids", sorted_ids, message, Role.INPUT, False)
    ids = tuple(column for column in ids if column not in sorted_ids)
    fix_role = Role.INPUT if all(column.column_type is not ColumnType.TEXT for column in ids) else None
    yield from _build_column_issues(
        "ids", ids, "Kept beside predictions as identifiers, not used as inputs", fix_role, False
    )
    constants = [column for column in ignored if is_constant(column)]
    yield from _build_column_issues(
        "constants", constants, "Not used, being empty or the same in every row", None, False
    )
    leaks = [
        column for column in ignored if column not in constants and is_filled_with_outcome(column, dataset)
    ]
    message = "Not used, as whether it is filled in gives the target away"
    yield from _build_column_issues("filled with outcome", leaks, message, Role.INPUT, False)
    text_columns = [
        column
        for column in ignored
        if column.column_type is ColumnType.TEXT and column not in (*constants, *leaks)
    ]
    yield from _build_column_issues(
        "text", text_columns, "Not used, being text that rarely repeats", None, False
    )


def _find_suspicious_inputs(dataset: Dataset) -> Iterator[DataIssue]:
    inputs = dataset.inputs
    ids = [column for column in inputs if is_identifier(column) and len(inputs) > 1]
    yield from _build_column_issues(
        "ids", ids, "Identifiers as inputs can make a test look too good", Role.ID, True
    )
    constants = [column for column in inputs if is_constant(column)]
    yield from _build_column_issues(
        "constant inputs", constants, "Inputs that never change add nothing", Role.IGNORED, True
    )
    high_cardinality_columns = [column for column in inputs if len(column.labels) > MAX_ENCODED_LABELS]
    message = f"With over {MAX_ENCODED_LABELS} categories, each is represented by its effect on the target"
    yield from _build_column_issues("many categories", high_cardinality_columns, message, Role.IGNORED, False)
    dates = [column for column in inputs if column.column_type is ColumnType.DATE]
    message = "Outside forecasts, dates are used as a position in time, with yearly, weekly and daily cycles"
    yield from _build_column_issues("dates", dates, message, Role.IGNORED, False)


def _find_code_columns(dataset: Dataset) -> Iterator[DataIssue]:
    def build_type_fix(label: str, names: Sequence[str], column_type: ColumnType) -> IssueFix:
        return IssueFix(label, partial(with_column_types, names=names, column_type=column_type))

    if codes := [column for column in dataset.inputs if column.name in dataset.inferred_code_columns]:
        names = tuple(column.name for column in codes)
        message = f"Read as categories, being codes and not amounts: {_format_column_names(codes)}."
        yield DataIssue(
            "codes", message, False, build_type_fix("Treat as numbers", names, ColumnType.NUMBER), names
        )
    for column in assess_code_columns(dataset, Role.INPUT):
        yield DataIssue(
            "possible codes",
            f"Does {quote_text(column.name)} hold codes, such as postal or product codes? "
            "It is read as an amount.",
            True,
            build_type_fix("Treat as categories", [column.name], ColumnType.CATEGORY),
            (column.name,),
            confirmation=build_type_fix("Keep as numbers", [column.name], ColumnType.NUMBER),
        )
    for column, evidence in assess_code_columns(dataset, Role.ID).items():
        if evidence is CodeEvidence.CONCLUSIVE and is_identifier(column):
            yield DataIssue(
                "possible codes",
                f"Is {quote_text(column.name)} a category, such as a product, that new rows will have too? "
                "It is read as an identifier.",
                False,
                IssueFix("Use as categories", partial(_with_category_input, name=column.name)),
                (column.name,),
            )


def _with_category_input(dataset: Dataset, name: str) -> Dataset:
    return with_roles(with_column_types(dataset, [name], ColumnType.CATEGORY), [name], Role.INPUT)


def build_leak_question(dataset: Dataset) -> DataIssue | None:
    """Return the question about the inputs that all but restate the target, until it is answered."""
    leaks = [column for column in dataset.leaking_inputs if column.name not in dataset.confirmed_inputs]
    if not leaks:
        return None
    # Each input is asked about in turn, because the answers may differ.
    names, other_leaks = (leaks[0].name,), leaks[1:]
    return DataIssue(
        "leak",
        f"{quote_text(names[0])} all but gives the target away. Is it known before the target is?"
        + f" The same goes for {_format_column_names(other_leaks)}." * bool(other_leaks),
        True,
        IssueFix("No, leave it out", partial(with_roles, names=names, role=Role.IGNORED)),
        names,
        confirmation=IssueFix("Yes, keep it", partial(with_confirmed_inputs, names=names)),
    )


def _find_label_typos(dataset: Dataset) -> Iterator[DataIssue]:
    """Find labels that differ from a more frequent one only by final punctuation or character width."""
    for column in (*dataset.inputs, *dataset.targets):
        if column.column_type is not ColumnType.CATEGORY:
            continue
        counts = np.bincount(column.values + 1, minlength=len(column.labels) + 1)[1:]
        most_frequent_by_key: dict[str, str] = {}
        corrections = {}
        for label in (column.labels[index] for index in np.argsort(-counts, kind="stable")):
            key = normalize_name(unicodedata.normalize("NFKC", label)).rstrip(".,;") or label
            # The reader has already decided whether case is significant.
            if normalize_name(most_frequent := most_frequent_by_key.setdefault(key, label)) != normalize_name(
                label
            ):
                corrections[label] = most_frequent
        if corrections:
            pairs = format_list(
                [
                    f"{quote_text(typo)} for {quote_text(most_frequent)}"
                    for typo, most_frequent in corrections.items()
                ],
                3,
            )
            fix = IssueFix("Merge them", partial(with_merged_labels, name=column.name, changes=corrections))
            yield DataIssue(
                "slips",
                f"{quote_text(column.name)} may have typing slips: {pairs}.",
                True,
                fix,
                (column.name,),
            )


def _find_rare_classes(dataset: Dataset) -> Iterator[DataIssue]:
    if dataset.task is not Task.CLASSIFICATION or not dataset.targets:
        return
    target = dataset.targets[0].take(dataset.usable_rows).as_category()
    counts = np.bincount(target.values, minlength=len(target.labels))
    is_rare = (counts > 0) & (counts < _MIN_CLASS_ROW_COUNT)
    if is_rare.any():
        descriptions = [
            f"{quote_text(target.labels[index])} ({format_count(int(counts[index]), 'row')})"
            for index in np.flatnonzero(is_rare)
        ]
        row_indices = dataset.usable_rows[is_rare[target.values]]
        fix = (
            _build_exclusion_fix(row_indices)
            if np.count_nonzero(counts >= _MIN_CLASS_ROW_COUNT) > 1
            else None
        )
        message = f"Too rare to learn or test reliably: class {format_list(descriptions, 4)}."
        yield DataIssue("rare classes", message, True, fix, (target.name,), row_indices)


def _find_dependent_rows(dataset: Dataset) -> ProgressGenerator[list[DataIssue]]:
    row_groups, usable_rows = (yield from dataset.find_row_groups()), dataset.usable_rows
    issues = []
    if row_groups and row_groups.are_entities:
        message = (
            f"The rows are repeated measurements: {row_groups.describe_groups(usable_rows)}. "
            "By default a test keeps each group together, and so measures the error on new cases."
        )
        issues.append(DataIssue("groups", message, columns=tuple(filter(None, [row_groups.column]))))
    if column := dataset.drift_column:
        message = (
            f"The target drifts along {quote_text(column.name)}, so by default a test runs forward in time."
        )
        issues.append(DataIssue("drift", message, columns=(column.name,)))
    if len(dataset.inputs) < 2 and not row_groups:
        return issues
    row_indices = usable_rows[
        (yield from find_first_duplicates([*dataset.inputs, *dataset.targets], usable_rows)) != usable_rows
    ]
    if len(row_indices):
        are_grouped = row_groups is not None and row_groups.column is None
        message = (
            f"Copies of an earlier row: {format_count(len(row_indices), 'row')}, first row "
            f"{row_indices[0] + 1:,}. "
            + (
                "A test keeps them together, so that none is both trained and tested on."
                if are_grouped
                else "If they were entered twice, they make a test too easy."
            )
        )
        is_warning = not are_grouped and len(row_indices) > MIN_DUPLICATE_FRACTION * len(usable_rows)
        issues.append(
            DataIssue(
                "duplicates", message, is_warning, _build_exclusion_fix(row_indices), row_indices=row_indices
            )
        )
    return issues


def _build_missing_code_issue(code: str, columns: Sequence[Column]) -> DataIssue:
    names = tuple(column.name for column in columns)
    fix = IssueFix("Treat as missing", partial(with_missing_code, names=names, code=code))
    code_text = quote_text(code) if columns[0].is_labeled else code
    return DataIssue(
        "missing code",
        f"{code_text} may stand for a missing value in {_format_column_names(columns)}.",
        True,
        fix,
        names,
    )


def _build_outlier_issues(rows_by_column: dict[Column, Array]) -> list[DataIssue]:
    if not rows_by_column:
        return []
    column, row_indices = next(iter(rows_by_column)), np.unique(np.concatenate(list(rows_by_column.values())))
    row = rows_by_column[column][0]
    message = (
        f"Values far from the rest in {_format_column_names(list(rows_by_column))}: "
        f"{format_count(len(row_indices), 'row')}. "
        f"Row {row + 1:,} has {column.format_cell(row)} in {quote_text(column.name)}."
    )
    return [
        DataIssue(
            "outliers",
            message,
            True,
            _build_exclusion_fix(row_indices),
            tuple(c.name for c in rows_by_column),
            row_indices,
        )
    ]


def _check_columns(dataset: Dataset) -> ProgressGenerator[list[DataIssue]]:
    row_indices, used_columns = dataset.usable_rows, [*dataset.inputs, *dataset.targets]
    codes: dict[str, list[Column]] = {}
    outliers = {}
    for index, column in enumerate(used_columns):
        yield Progress("Checking the table", index / len(used_columns))
        for label in column.labels:
            if label.casefold() in MISSING_TOKENS and label.casefold() != "none":
                codes.setdefault(label, []).append(column)
        if column.column_type is ColumnType.NUMBER:
            values = column.values[row_indices]
            if (code := detect_missing_code(values)) is not None:
                codes.setdefault(format_exact_number(code), []).append(column)
            elif (is_outlier := find_outliers(values)).any():
                outliers[column] = row_indices[is_outlier]
    return [
        *filter(None, [build_leak_question(dataset)]),
        *(_build_missing_code_issue(code, columns) for code, columns in codes.items()),
        *_build_outlier_issues(outliers),
    ]


def find_data_issues(dataset: Dataset) -> ProgressGenerator[tuple[DataIssue, ...]]:
    """Return all issues, warnings first. Parser messages are in `dataset.read_notes` instead."""
    issues = yield from _check_columns(dataset)
    for find_issues in (
        _find_suspicious_inputs,
        _find_code_columns,
        _find_label_typos,
        _find_rare_classes,
        _find_missing_values,
        _find_unused_columns,
    ):
        yield Progress("Checking the table")
        issues.extend(find_issues(dataset))
    issues += yield from _find_dependent_rows(dataset)
    return tuple(sorted(issues, key=lambda issue: not issue.is_warning))
