from dataclasses import replace

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QListWidget

from neurosim.data.table import Table


def run_size_search(driver):
    page = driver.navigate_to("tune")
    driver.type_text("To", "5")
    driver.click_button("Find a good size")
    driver.wait_for_jobs()
    return page


def test_search_suggestion_is_applied_and_compared_with_first_run(driver):
    driver.open_source("wine", members=1, activation=("tanh",), folds=3, epochs=40)
    driver.run_training(hidden=(1,))
    page = run_size_search(driver)
    search_result = driver.project.last_search.search_result
    assert page.plot.to_table().row_count == 4
    assert "on rows that the search never saw" in driver.get_visible_text()

    driver.click_button(page.best.apply_button)
    assert (driver.project.settings.hidden, driver.project.list_changes()) == (search_result.best.hidden, ())
    assert not page.outdated.isVisible()

    runs = driver.find_widget("Runs", widget_type=QListWidget)
    other = next(item for item in map(runs.item, range(2)) if not item.isSelected())
    position = runs.visualItemRect(other).center()
    QTest.mouseClick(
        runs.viewport(), Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ControlModifier, position
    )
    driver.wait_for_jobs()
    assert "Run 2 is clearly better than run 1." in driver.get_visible_text()
    hidden_sizes = driver.page.run_table.view.get_displayed_table()["Hidden neurons"].values
    assert hidden_sizes.tolist() == [1, *search_result.best.hidden]


def test_search_on_shuffled_targets_reports_no_gain_over_baseline(driver):
    driver.open_source("wine")
    *inputs, target = driver.project.dataset.table.columns
    shuffled = target.take(np.random.default_rng(0).permutation(178))
    driver.stub_question_dialog("Don't save")
    driver.open_source(
        replace(driver.project.dataset, table=Table((*inputs, shuffled))), members=1, folds=3, epochs=40
    )
    run_size_search(driver)
    assert "No better than the baseline" in driver.get_visible_text()
