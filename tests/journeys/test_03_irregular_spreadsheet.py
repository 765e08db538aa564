"""A CSV with semicolons, decimal commas, missing values and IDs parses; each edit is undoable."""

import numpy as np
from PySide6.QtTest import QTest

WEIGHTS = np.random.default_rng(3).uniform(900, 1900, 40).round(1)


def write_irregular_csv(directory):
    lines = ["Parcels, week 12;;;", "", "Parcel no;weight;depot;late"]
    for row, weight in enumerate(WEIGHTS):
        weight_text = f"{weight:,}".translate(str.maketrans(",.", ".,")) if row not in (4, 9) else ""
        depot = "north" if row == 7 else ("North", "South")[row % 2]
        lines.append(
            f"{row + 1:03};{weight_text};{depot};{'yes' if (weight > 1400) != (row % 7 == 0) else 'no'}"
        )
    path = directory / "parcels.csv"
    path.write_text("\n".join([*lines, "Total;54.321,0;;"]), "utf-8-sig")
    return path


def test_irregular_csv_is_parsed_and_read_options_are_undoable(driver, tmp_path):
    driver.open_source(write_irregular_csv(tmp_path))
    page, original_dataset = driver.page, driver.project.dataset
    np.testing.assert_array_equal(
        np.delete(original_dataset.table["weight"].values, [4, 9]), np.delete(WEIGHTS, [4, 9])
    )
    assert original_dataset.roles == ("id", "input", "input", "target")
    assert original_dataset.table["Parcel no"].format_cell(6) == "007"
    for expected_text in (
        "2 missing cells",
        "Parcels, week 12",
        "Total",
        '"north"',
        "identifiers",
        "decimal comma",
    ):
        assert expected_text in driver.get_visible_text()

    page.columns.view.selectRow(0)
    QTest.keyClicks(driver.find_widget("Role"), "Input")
    driver.wait_for_jobs()
    assert driver.project.dataset.roles[0] == "input"
    assert "Identifiers as inputs" in driver.get_visible_text()

    driver.click_button("How the file was read")
    driver.click_button("Merge spellings")
    driver.wait_for_jobs()
    driver.click_button("Keep units and totals")
    driver.wait_for_jobs()
    edited_dataset = driver.project.dataset
    assert (
        edited_dataset.table.row_count,
        len(edited_dataset.table["depot"].labels),
        edited_dataset.roles[0],
    ) == (41, 3, "input")

    for _ in range(3):
        driver.press_keys("Ctrl+Z")
    assert driver.project.dataset is original_dataset
    assert len(driver.run_training(quick=True).out_of_fold.rows) == 40
