from datetime import date

import numpy as np
import pytest

from neurosim.core.errors import UserError
from neurosim.core.progress import run_to_completion
from neurosim.data import editing
from neurosim.data.dataset import Role, Task
from neurosim.data.reading import ReadOptions, read_file
from neurosim.data.table import ColumnType


@pytest.fixture
def dataset():
    return editing.build_dataset(
        {
            "id": [11, 12, 13, 14],
            "day": [date(2024, 1, 31), None, date(2024, 2, 2), date(2024, 2, 3)],
            "dose": ["1,5", "-200", "2,25", "NA"],
            "ward": np.array([10, 2, 10, 2]),
            "sex": ["m", "f", "f", "m"],
        }
    )


def format_column(dataset, name):
    return [dataset.table[name].format_cell(row) for row in range(dataset.table.row_count)]


def test_python_values_are_parsed_as_cells(dataset):
    assert [column.column_type for column in dataset.table.columns] == [
        "number",
        "date",
        "number",
        "number",
        "category",
    ]
    assert format_column(dataset, "dose") == ["1.5", "-200", "2.25", ""]
    with pytest.raises(UserError, match="equal length"):
        editing.build_dataset({"a": [1], "b": [1, 2]})


def test_changing_target_updates_roles_and_task(dataset):
    changed = editing.with_targets(dataset, ["DOSE"])
    assert (changed.roles, changed.task) == (("id", "input", "target", "input", "input"), "numbers")
    assert changed.table.columns == dataset.table.columns
    assert editing.with_targets(editing.with_targets(dataset, ["id"]), ["sex"]).roles == dataset.roles


def test_numeric_target_is_added_and_categorical_target_replaces(dataset):
    multi_target = editing.with_roles(editing.with_targets(dataset, ["dose"]), ["ward"], Role.TARGET)
    assert [column.name for column in multi_target.targets] == ["dose", "ward"]
    assert editing.with_roles(multi_target, ["sex"], Role.TARGET).roles == dataset.roles


def test_invalid_targets_are_rejected(dataset):
    for names, task in ((["day"], None), (["sex", "dose"], None), (["sex"], Task.REGRESSION)):
        with pytest.raises(UserError, match=names[0]):
            editing.with_targets(dataset, names, task)


def test_column_type_conversion_round_trips(dataset):
    categorical = editing.with_column_types(dataset, ["ward", "dose", "day"], ColumnType.CATEGORY)
    assert categorical.table["ward"].labels == ("2", "10")
    restored = editing.with_column_types(
        editing.with_column_types(categorical, ["ward", "dose"], ColumnType.NUMBER), ["day"], ColumnType.DATE
    )
    for name in ("ward", "dose", "day"):
        np.testing.assert_array_equal(restored.table[name].values, dataset.table[name].values)


def test_retyping_the_target_switches_the_task(dataset):
    categorical = editing.with_column_types(
        editing.with_targets(dataset, ["dose"]), ["dose"], ColumnType.CATEGORY
    )
    assert categorical.task == "classes"
    assert editing.with_task(categorical, Task.REGRESSION).table["dose"].column_type == "number"


@pytest.mark.parametrize(
    ("name", "input_text", "expected_text"),
    [
        ("dose", "1.234", "1.234"),
        ("dose", "7,5", "7.5"),
        ("dose", "", ""),
        ("sex", "F ", "f"),
        ("sex", "x", "x"),
        ("sex", "", ""),
        ("day", "3 Mar 2025", "2025-03-03"),
    ],
)
def test_cell_edit_parses_text_and_preserves_original(dataset, name, input_text, expected_text):
    original_texts = format_column(dataset, name)
    edited = editing.with_cell(dataset, 0, name, input_text)
    assert format_column(edited, name) == [expected_text, *original_texts[1:]]
    assert format_column(dataset, name) == original_texts
    assert edited.table["id"] is dataset.table["id"]


def test_non_numeric_cell_edit_is_rejected(dataset):
    with pytest.raises(UserError, match="12 kg"):
        editing.with_cell(dataset, 0, "dose", "12 kg")


def test_rows_can_be_excluded_and_included(dataset):
    filtered = editing.with_excluded_rows(dataset, np.array([3, 1]))
    assert filtered.usable_rows.tolist() == [0, 2]
    assert editing.with_excluded_rows(filtered, [3], False).excluded_rows == (1,)


def test_edits_are_reapplied_after_reload(dataset):
    previous = editing.with_column_types(
        editing.with_targets(dataset, ["dose"]), ["ward"], ColumnType.CATEGORY
    )
    previous = editing.with_excluded_rows(editing.with_missing_code(previous, ["dose"], "-200"), [1])
    reloaded = editing.reapply_edits(dataset, previous)
    assert (reloaded.roles, reloaded.task, reloaded.excluded_rows) == (previous.roles, "numbers", (1,))
    assert (reloaded.table["ward"].column_type, format_column(reloaded, "dose")[1]) == ("category", "")


def test_missing_code_masks_matching_cells(dataset):
    assert format_column(editing.with_missing_code(dataset, ["dose"], "-200"), "dose") == [
        "1.5",
        "",
        "2.25",
        "",
    ]
    assert editing.with_missing_code(dataset, ["sex"], "M").table["sex"].labels == ("f",)


def test_edits_are_reapplied_when_encoding_changes_column_name(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("Größe,y\n1,4\n-200,5\n3,9\n", "cp1252")
    misdecoded, decoded = (
        run_to_completion(read_file(path, ReadOptions(encoding=name))) for name in ("cp1251", "cp1252")
    )
    previous = editing.with_excluded_rows(
        editing.with_missing_code(misdecoded, misdecoded.table.names[:1], "-200"), [2]
    )
    reloaded = editing.reapply_edits(decoded, previous)
    assert (reloaded.excluded_rows, format_column(reloaded, "Größe")) == ((2,), ["1", "", "3"])
