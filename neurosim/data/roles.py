"""Inference of column roles and of the learning task."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.formatting import format_list, quote_text
from neurosim.data import encoding
from neurosim.data.column_guesses import CodeEvidence, find_code_columns, is_calendar_column, is_count_target
from neurosim.data.dataset import Dataset, Role, Task
from neurosim.data.entity_keys import find_entity_key
from neurosim.data.leakage import is_filled_by_target, leaks_target
from neurosim.data.limits import MAX_CLASSES
from neurosim.data.missing_codes import mask_certain_missing_codes
from neurosim.data.read_options import ReadOptions
from neurosim.data.similarity import has_only_integers
from neurosim.data.table import Column, ColumnType, Table

_ID_NAME_PATTERN = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uid|uuid|guid)(?:$|[\W_])"
    r"|^(?:#|№|no\.?|nr\.?|index|idx|key|obs|unnamed: 0|rownames?)$"
    r"|^(?:row|case|record|serial|sample|customer|patient|subject|participant|order|account)"
    r"[\W_]?(?:id|no\.?|nr|num|number|#)?$)"
    r"|[a-z](?:Id|ID)$"
)
_TIME_NAME_PATTERN = re.compile(
    r"(?i)(?:^|[\W_])(?:year|yr|jahr|год|année|año|age|time|day|week|month)s?(?:$|[\W_])"
)
_MAX_INTEGER_CLASS_COUNT = 10


def get_non_missing_values(column: Column) -> Array:
    missing = column.missing
    return column.values[~missing] if missing.any() else column.values


def is_constant(column: Column) -> bool:
    """Return whether `column` has at most one value, up to floating-point rounding."""
    values = get_non_missing_values(column)
    return len(values) == 0 or encoding.is_constant_range(float(values.min()), float(values.max()))


def is_identifier(column: Column) -> bool:
    """Return whether `column` identifies its rows, and so has no predictive value for new rows."""
    values = get_non_missing_values(column)
    has_id_name = bool(_ID_NAME_PATTERN.search(column.name))
    if column.is_labeled:
        if has_id_name:
            return column.column_type is ColumnType.TEXT or len(column.labels) > min(
                30, max(1, len(values) - 1)
            )
        is_free_text = any(label.count(" ") > 3 for label in column.labels[:20])
        return len(column.labels) > max(4, 0.9 * len(values)) and not is_free_text
    if column.column_type is ColumnType.DATE or len(values) < 2 or not has_only_integers(values):
        return False
    if has_id_name:
        return len(np.unique(values)) > min(30, 0.9 * len(values))
    span = float(values.max()) - float(values.min()) + 1
    if _TIME_NAME_PATTERN.search(column.name) or not len(values) <= span <= 2 * len(values):
        return False
    if len(values) >= 20:
        return bool(np.diff(np.sort(values)).all())
    return len(values) >= 5 and bool((np.diff(values) == 1).all())


def infer_role(column: Column) -> Role:
    if is_constant(column):
        return Role.IGNORED
    if is_identifier(column):
        return Role.ID
    return Role.IGNORED if column.column_type is ColumnType.TEXT else Role.INPUT


def infer_task(targets: Sequence[Column], inputs: Sequence[Column]) -> Task:
    """Infer classification for labels, two distinct integers or a few small ones such as 0-9.

    Small integers that `inputs` show to be amounts, and all other targets, give regression.
    """
    if len(targets) != 1:
        return Task.REGRESSION
    if targets[0].is_labeled:
        return Task.CLASSIFICATION
    values = get_non_missing_values(targets[0])
    if len(values) == 0 or not has_only_integers(values):
        return Task.REGRESSION
    unique_values = np.unique(values)
    are_codes = (
        unique_values[0] >= -1
        and unique_values[-1] <= _MAX_INTEGER_CLASS_COUNT
        and len(values) >= 2 * len(unique_values)
    )
    is_categorical = len(unique_values) == 2 or (are_codes and len(unique_values) <= _MAX_INTEGER_CLASS_COUNT)
    return (
        Task.CLASSIFICATION if is_categorical and not is_count_target(targets[0], inputs) else Task.REGRESSION
    )


def _is_monotonic_sequence(column: Column) -> bool:
    """Return whether `column` holds monotonic dates or strictly monotonic integers."""
    values = get_non_missing_values(column)
    next_values, previous_values = values[1:], values[:-1]
    if column.column_type is ColumnType.DATE:
        return bool((next_values >= previous_values).all() or (next_values <= previous_values).all())
    return bool(
        (next_values > previous_values).all() or (next_values < previous_values).all()
    ) and has_only_integers(values)


def is_class_ordered_id(column: Column, dataset: Dataset) -> bool:
    """Return whether `column` leaks the class only because rows were numbered or dated by class."""
    if dataset.task is not Task.CLASSIFICATION or not dataset.targets:
        return False
    if not _ID_NAME_PATTERN.search(column.name):
        if column.is_labeled or (
            column.column_type is ColumnType.NUMBER and _TIME_NAME_PATTERN.search(column.name)
        ):
            return False
        if not all(map(_is_monotonic_sequence, (column.take(slice(100)), column))):
            return False
    return leaks_target(column, dataset.targets[0], True, dataset.usable_rows)


def is_filled_with_outcome(column: Column, dataset: Dataset) -> bool:
    """Return whether `column` is filled, or else missing, exactly when a target has one value."""
    return any(is_filled_by_target(column, target, dataset.usable_rows) for target in dataset.targets)


def _find_key_among(candidates: Sequence[Column], dataset: Dataset) -> Column | None:
    return find_entity_key(
        candidates, dataset.inputs, dataset.targets, dataset.usable_rows, dataset.class_count
    )


def _promote_counter_columns(roles: Mapping[Column, Role]) -> dict[Column, Role]:
    """Return the input role for numeric ID columns without an ID-like name, such as x = 1, 2, 3, ..."""
    ids = (
        column
        for column, role in roles.items()
        if role is Role.ID and column.column_type is ColumnType.NUMBER
    )
    return {column: Role.INPUT for column in ids if not _ID_NAME_PATTERN.search(column.name)}


def infer_roles_for_targets(dataset: Dataset, targets: Sequence[Column]) -> dict[Column, Role]:
    """Return the role changes that make `targets` the targets.

    The previous targets, and the columns that were left out because of them, get their inferred roles.
    """
    ids, ignored = dataset.get_columns_by_role(Role.ID), dataset.get_columns_by_role(Role.IGNORED)
    excluded_columns = [
        *(column for column in ids if is_class_ordered_id(column, dataset)),
        *(column for column in ignored if is_filled_with_outcome(column, dataset)),
        *filter(None, [_find_key_among(ids, dataset)]),
    ]
    new_roles = {
        candidate: infer_role(candidate)
        for candidate in (*dataset.targets, *excluded_columns)
        if candidate not in targets
    }
    if Role.INPUT not in new_roles.values() and all(column in targets for column in dataset.inputs):
        new_roles |= _promote_counter_columns(
            {column: new_roles[column] for column in dataset.targets if column in new_roles}
        )
    return new_roles | dict.fromkeys(targets, Role.TARGET)


def with_roles_assigned(dataset: Dataset, roles: Mapping[Column, Role]) -> Dataset:
    pairs = zip(dataset.table.columns, dataset.roles, strict=True)
    return replace(dataset, roles=tuple(roles.get(column, role) for column, role in pairs))


def with_inferred_inputs(dataset: Dataset) -> Dataset:
    """Apply the inferences about the inputs that depend on the targets and the task."""
    return _with_code_categories(_without_entity_key(_without_leaking_inputs(dataset)))


def _without_leaking_inputs(dataset: Dataset) -> Dataset:
    roles = {column: Role.IGNORED for column in dataset.inputs if is_filled_with_outcome(column, dataset)}
    roles |= {column: Role.ID for column in dataset.inputs if is_class_ordered_id(column, dataset)}
    return with_roles_assigned(dataset, roles) if 0 < len(roles) < len(dataset.inputs) else dataset


def _without_entity_key(dataset: Dataset) -> Dataset:
    key = _find_key_among(dataset.inputs, dataset)
    return with_roles_assigned(dataset, {key: Role.ID}) if key else dataset


def assess_code_columns(dataset: Dataset, role: Role) -> dict[Column, CodeEvidence]:
    """Return the integer columns with `role` that may hold codes, unless the user has chosen their type."""
    if not dataset.targets or dataset.read_options.keep_codes:
        return {}
    candidates = [c for c in dataset.get_columns_by_role(role) if c.name not in dataset.retyped_columns]
    return find_code_columns(
        candidates, dataset.inputs, dataset.targets[0], dataset.is_classification, dataset.usable_rows
    )


def _with_code_categories(dataset: Dataset) -> Dataset:
    evidence = assess_code_columns(dataset, Role.INPUT)
    codes = [column for column in evidence if evidence[column] is CodeEvidence.CONCLUSIVE]
    if not codes:
        return dataset
    columns = (
        replace(column, number_literals=()).as_category() if column in codes else column
        for column in dataset.table.columns
    )
    names = (*dataset.inferred_code_columns, *(column.name for column in codes))
    return replace(dataset, table=Table(tuple(columns)), inferred_code_columns=names)


def _guess_target(candidates: Sequence[Column]) -> Column | None:
    """Return the last of `candidates` that can be predicted, preferring one that is no calendar column."""
    predictable = [
        column
        for column in reversed(candidates)
        if column.column_type is not ColumnType.DATE and len(column.labels) <= MAX_CLASSES
    ]
    return next(
        (column for column in predictable if not is_calendar_column(column)), next(iter(predictable), None)
    )


def _infer_roles(table: Table, declared_roles: Mapping[str, Role]) -> dict[Column, Role]:
    roles = {column: declared_roles.get(column.name) or infer_role(column) for column in table.columns}
    if sum(role in (Role.INPUT, Role.TARGET) for role in roles.values()) < 2:
        roles |= {
            column: role
            for column, role in _promote_counter_columns(roles).items()
            if column.name not in declared_roles
        }
    inputs = [column for column, role in roles.items() if role is Role.INPUT]
    if Role.TARGET not in roles.values() and (target := _guess_target(inputs)):
        roles[target] = Role.TARGET
    return roles


def build_dataset_with_roles(
    table: Table, declared_roles: Mapping[str, Role], reference_dataset: Dataset | None, options: ReadOptions
) -> Dataset:
    """Build a dataset with the roles of `reference_dataset`, or else the declared or inferred roles.

    Its `read_notes` describe the missing-value codes that were inferred.
    """
    if reference_dataset is not None:
        reference_roles = {
            table.find_column(name): role
            for name, role in zip(reference_dataset.table.names, reference_dataset.roles, strict=True)
        }
        column_roles = tuple(reference_roles.get(column, Role.IGNORED) for column in table.columns)
        return Dataset(
            table, column_roles, reference_dataset.task, missing_codes=reference_dataset.missing_codes
        )
    table, missing_codes = (table, ()) if options.keep_codes else mask_certain_missing_codes(table)
    roles = _infer_roles(table, declared_roles)
    targets, inputs = ([c for c in roles if roles[c] is role] for role in (Role.TARGET, Role.INPUT))
    notes = tuple(
        f"{text} lies far outside the other values, and is read as missing in "
        f"{format_list([quote_text(code.column) for code in missing_codes if code.text == text], 4)}."
        for text in dict.fromkeys(code.text for code in missing_codes)
    )
    return with_inferred_inputs(
        Dataset(
            table,
            tuple(roles.values()),
            infer_task(targets, inputs),
            read_options=options,
            read_notes=notes,
            missing_codes=missing_codes,
        )
    )
