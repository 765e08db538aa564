"""Text and JSON for an update of the table: what changed, the current run's score, and shifted inputs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from neurosim.core.formatting import format_count, format_list, format_number, format_percent, quote_text
from neurosim.data.distribution_shift import InputShift
from neurosim.data.table import Column, ColumnType
from neurosim.data.updating import TableUpdate
from neurosim.inference.monitoring import RunCheck
from neurosim.presentation.inspection_text import select_inspection_text

_MAX_LISTED_COLUMNS = 5
_MIN_ROWS_TO_RULE_OUT_SHIFT = 30
_MIN_MISSING_FRACTION_CHANGE = 0.1


def describe_row_changes(update: TableUpdate) -> str:
    added_count, total = len(update.added_rows) + update.repeated_row_count, update.dataset.table.row_count
    changes = [f"{format_count(added_count, 'row')} added"] * bool(added_count)
    changes += [f"{format_count(update.removed_row_count, 'row')} removed"] * bool(update.removed_row_count)
    if not changes:
        return f"The table has the same {format_count(total, 'row')} as before."
    edit_note = " A changed row counts as both." * (len(changes) == 2)
    return f"{format_list(changes)}; the table now has {total:,}.{edit_note}"


def describe_update(update: TableUpdate, check: RunCheck | None) -> list[str]:
    """Return the sentences that follow `describe_row_changes`, the most important first."""
    return [*(_describe_check(check) if check else ()), *_describe_table_changes(update)]


def _describe_check(check: RunCheck) -> Iterator[str]:
    if not check.row_count:
        yield from check.notes
        return
    yield f"{check.run.name} on {format_count(check.row_count, 'new row')}: {_describe_error(check)}"
    if check.shifts:
        yield f"Shifted inputs: {format_list(list(map(describe_shift, check.shifts)), _MAX_LISTED_COLUMNS)}."
    elif check.run.series is None:
        has_enough_rows = check.row_count >= _MIN_ROWS_TO_RULE_OUT_SHIFT
        yield "No shift of an input was detected." if has_enough_rows else "They are too few to show a shift."


def _describe_error(check: RunCheck) -> str:
    if check.error is None:
        return " ".join(check.notes) or "none could be scored."
    text = select_inspection_text(check.run.model.target.task)
    error_text = f"{text.error_name} {text.format_error(check.error)}"
    if check.test_error is None:
        return f"{error_text}."
    relation = "clearly above the" if check.is_degraded else "against"
    return f"{error_text}, {relation} {text.format_error(check.test_error)} in its test."


def _describe_table_changes(update: TableUpdate) -> Iterator[str]:
    if update.repeated_row_count:
        yield (
            f"Already in the table: {format_count(update.repeated_row_count, 'appended row')}. "
            "If the file includes the old rows, replace the table instead."
        )
    if update.lost_exclusion_count:
        yield f"Left-out rows that changed or are gone: {update.lost_exclusion_count:,}."
    column_changes = {
        "Extra columns, not added" if update.is_append else "New columns, not used yet": update.extra_names,
        "Blank in the new rows" if update.is_append else "Columns removed": update.missing_names,
    }
    label_changes = {
        f"New categories of {quote_text(name)}": labels for name, labels in update.new_labels.items()
    }
    for title, names in (*column_changes.items(), *list(label_changes.items())[:_MAX_LISTED_COLUMNS]):
        if names:
            yield f"{title}: {format_list(list(map(quote_text, names)))}."
    yield from update.read_notes


def describe_shift(shift: InputShift) -> str:
    """Return the column's name and its clearest change, such as "age (median 41 → 56)"."""
    columns = shift.before, shift.after
    fractions = [float(column.missing.mean()) for column in columns]
    if abs(fractions[1] - fractions[0]) >= _MIN_MISSING_FRACTION_CHANGE or max(fractions) == 1:
        title, values = "blank", list(map(format_percent, fractions))
    elif shift.before.is_labeled:
        before, after = (
            np.bincount(c.values + 1, minlength=len(c.labels) + 1)[1:] / len(c.values) for c in columns
        )
        code = int(np.abs(after - before).argmax())
        title, values = (
            quote_text(shift.before.labels[code]),
            [format_percent(x[code]) for x in (before, after)],
        )
    else:
        quartiles = np.array(
            [np.quantile(c.values[~c.missing], [0.25, 0.5, 0.75], method="lower") for c in columns]
        )
        changes = np.abs(quartiles[1] - quartiles[0])
        if not changes.any():
            title, values = "mean", [_format_value(c, float(np.nanmean(c.values))) for c in columns]
        elif changes[1] >= changes.max() / 2:
            title, values = "median", [_format_value(shift.before, value) for value in quartiles[:, 1]]
        else:
            title = "middle half"
            values = [" to ".join(_format_value(shift.before, x) for x in row[::2]) for row in quartiles]
    return f"{shift.before.name} ({title} {values[0]} → {values[1]})"


def _format_value(column: Column, value: float) -> str:
    if column.column_type is ColumnType.DATE or column.number_format.is_time:
        return Column(
            "", column.column_type, np.array([value]), number_format=column.number_format
        ).format_cell(0)
    return format_number(value, 4)


def summarize_update(update: TableUpdate, check: RunCheck | None) -> dict[str, Any]:
    """Return the JSON-compatible form of `update`. The errors are those of the run that was current."""
    return {
        "row_count": update.dataset.table.row_count,
        "added_rows": len(update.added_rows) + update.repeated_row_count,
        "removed_rows": update.removed_row_count,
        "repeated_rows": update.repeated_row_count,
        "extra_columns": list(update.extra_names),
        "missing_columns": list(update.missing_names),
        "new_categories": {name: list(labels) for name, labels in update.new_labels.items()},
        "previous_run": check.run.number if check else None,
        "scored_rows": check.row_count if check else 0,
        "new_row_error": check.error if check else None,
        "previous_test_error": check.test_error if check else None,
        "shifted_inputs": {s.before.name: s.stability_index for s in (check.shifts if check else ())},
        "messages": [describe_row_changes(update), *describe_update(update, check)],
    }
