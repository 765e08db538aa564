"""One click answers each question about the new rows that a model will predict."""

from pathlib import Path

import numpy as np
import pytest

from neurosim.data.editing import build_dataset

SAMPLES = Path(__file__).parents[1] / "samples"
X, NOISE = np.random.default_rng(0).normal(size=(2, 100))


@pytest.mark.parametrize(
    ("file_name", "label", "reverse_label"),
    [
        ("visits_MRN", "New rows come from the same ones", "Test on new cases"),
        ("walk3", "New rows come from the same period", "Test on later dates"),
    ],
)
def test_one_click_retests_with_random_split_and_back(driver, file_name, label, reverse_label):
    driver.open_source(SAMPLES / f"{file_name}.csv")
    splits = [driver.run_training(quick=True).split.assignment]
    for button in (label, reverse_label):
        driver.click_button(button)
        driver.wait_for_jobs()
        splits.append(driver.document.run.split.assignment)
    assert not np.array_equal(splits[0], splits[1]) and np.array_equal(splits[0], splits[2])


@pytest.mark.parametrize(("answer", "expected_inputs"), [("Yes, keep it", 2), ("No, leave it out", 1)])
def test_leak_question_is_asked_once(driver, answer, expected_inputs):
    driver.open_source(build_dataset({"x": NOISE, "gross": 1.2 * X, "net": X}))
    driver.run_training(quick=True)
    assert '"gross"' in driver.message and "Is it known before" in driver.message
    driver.click_button(answer, driver.window.message_banner)
    driver.wait_for_jobs()
    assert len(driver.document.run.model.encoder.inputs) == expected_inputs
    assert not driver.project.list_changes()
    driver.run_training(quick=True, seed=1)
    assert not driver.message


def test_weight_column_is_numeric_and_not_listed_as_input(driver):
    columns = {"x": X, "region": np.resize(["n", "s"], 100), "w": np.abs(NOISE), "y": X + NOISE}
    driver.open_source(build_dataset(columns), weight_column="w")
    roles = driver.navigate_to("data").columns.view.get_displayed_table()["Role"]
    assert [roles.format_cell(row) for row in range(4)] == ["Input", "Input", "Row weights", "Target"]
    driver.page.columns.view.selectRow(2)
    assert driver.page.column_panel.role.currentIndex() == -1
    driver.navigate_to("train")
    driver.click_button("Advanced (1 changed)")
    combo_box = driver.find_widget("Row weights")
    assert [combo_box.itemText(index) for index in range(combo_box.count())] == ["None", "x", "w", "y"]
