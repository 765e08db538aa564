"""Change detection. A result is stale when its `Experiment` differs from the project's."""

from typing import Any

import numpy as np

from neurosim.core.formatting import format_count, format_list, truncate_text
from neurosim.data.dataset import Dataset, Role
from neurosim.data.splits import SplitMethod
from neurosim.data.table import Column, Table
from neurosim.project.experiment import Experiment
from neurosim.settings.settings import Settings
from neurosim.settings.spec import get_setting_specs


def describe_changes(old: Experiment, new: Experiment) -> tuple[str, ...]:
    """Return one message for each difference between `old` and `new` that requires retraining."""
    messages = describe_dataset_changes(old.dataset, new.dataset)
    if new.settings.test == SplitMethod.TEST_FILE and not is_same_table(old.test_table, new.test_table):
        messages.append("The test file changed.")
    live_changes = find_live_setting_changes(old, new)
    for name, spec in get_setting_specs(Settings).items():
        before, after = getattr(old.settings, name), getattr(new.settings, name)
        if before == after or name in live_changes:
            continue
        if spec.type is object:
            messages.append(f"{spec.label} changed.")
        else:
            value_texts = spec.format_value(before), spec.format_value(after)
            messages.append(f"{spec.label} changed from {value_texts[0]} to {value_texts[1]}.")
    return tuple(messages)


def find_live_setting_changes(trained: Experiment, new: Experiment) -> dict[str, Any]:
    """Return the settings changed in `new` that apply to a run of `trained` without retraining."""
    return {
        name: value
        for name, spec in get_setting_specs(Settings).items()
        if (value := getattr(new.settings, name)) != getattr(trained.settings, name)
        and spec.is_live(trained, new)
    }


def describe_dataset_changes(old: Dataset, new: Dataset) -> list[str]:
    if old is new:
        return []
    if old.steps != new.steps:
        return ["The preparation steps changed."]
    if old.table.row_count != new.table.row_count or old.table.names != new.table.names:
        return ["The table changed."]
    messages = []
    names = [[column.name for column in dataset.targets] for dataset in (old, new)]
    if names[0] != names[1]:
        messages.append(
            f"The target changed from {format_list(names[0]) or 'none'} to {format_list(names[1]) or 'none'}."
        )
    elif old.task is not new.task:
        messages.append(f"The task changed from {old.task} to {new.task}.")
    columns = list(zip(old.table.columns, new.table.columns, old.roles, new.roles, strict=True))
    names_by_change = {
        "Inputs added": [
            b.name
            for _, b, old_role, new_role in columns
            if new_role is Role.INPUT and old_role is not new_role
        ],
        "Inputs removed": [
            b.name
            for _, b, old_role, new_role in columns
            if old_role is Role.INPUT and old_role is not new_role
        ],
        "Columns edited": [b.name for a, b, _, _ in columns if not is_same_column(a, b)],
    }
    messages += [
        f"{change}: {format_list([truncate_text(name, 40) for name in column_names], 3)}."
        for change, column_names in names_by_change.items()
        if column_names
    ]
    before, after = set(old.excluded_rows), set(new.excluded_rows)
    rows_by_change = {"Left out": after - before, "Brought back": before - after}
    return messages + [
        f"{action} {format_count(len(rows), 'row')}." for action, rows in rows_by_change.items() if rows
    ]


def is_same_column(a: Column, b: Column) -> bool:
    if (a.name, a.column_type, a.labels) != (b.name, b.column_type, b.labels):
        return False
    return a.values is b.values or np.array_equal(a.values, b.values, equal_nan=True)


def is_same_table(a: Table | None, b: Table | None) -> bool:
    if a is None or b is None:
        return a is b
    return a.names == b.names and all(map(is_same_column, a.columns, b.columns, strict=True))
