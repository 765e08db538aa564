import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit

import neurosim


@pytest.fixture
def page(driver):
    driver.open_source("heart_disease")
    driver.run_training(quick=True)
    return driver.navigate_to("decide")


def enter_cost(driver, actual_index, predicted_index, text):
    view = driver.page.cost_matrix.view
    position = view.visualRect(view.model().index(actual_index, predicted_index)).center()
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=position)
    editor = next(editor for editor in view.findChildren(QLineEdit) if editor.isVisible())
    QTest.keyClicks(editor, text)
    QTest.keyClick(editor, Qt.Key.Key_Return)
    driver.wait_until(lambda: not any(editor.isVisible() for editor in view.findChildren(QLineEdit)))
    driver.wait_for_jobs()


def test_entered_cost_sets_the_threshold_without_retraining(driver, page):
    enter_cost(driver, 1, 0, "7")
    assert 'probability of "1" is above 12.5%' in driver.get_visible_text()
    assert page.metric_cards[0].value.text() == f"{neurosim.results(driver.project)['expected_cost']:.3g}"
    assert len(driver.project.runs) == 1 and driver.project.list_changes() == ()
    enter_cost(driver, 0, 1, "many")
    assert "must be a number" in driver.message and len(driver.project.settings.costs) == 1
    driver.click_button("Clear costs and threshold")
    driver.wait_for_jobs()
    assert "Without costs" in driver.get_visible_text()


def test_drag_redraws_at_once_and_is_one_undo_step(driver, page):
    page.slider.setSliderDown(True)
    for value in (300, 100, 0):
        page.slider.setValue(value)
    assert page.metric_cards[4].value.text() == "100%"
    assert page.confusion.view.table_model.table["Predicted 0"].values.tolist() == [0, 0]
    page.slider.setSliderDown(False)
    driver.wait_until(lambda: driver.project.settings.decision_threshold == 0)
    page.document.undo_edit()
    assert driver.project.settings.decision_threshold is None


def test_click_on_the_cost_curve_sets_the_threshold(driver, page):
    driver.click_plot(page.cost_plot, 70, page.analysis.act_on_none.mean_cost)
    driver.wait_until(lambda: driver.project.settings.decision_threshold is not None)
    assert driver.project.settings.decision_threshold == pytest.approx(0.7, abs=0.01)


def test_capacity_selects_that_many_rows(driver, page):
    driver.type_text("Out of", str(page.analysis.outcome.row_count))
    driver.type_text("Rows I can act on", "20")
    enter_cost(driver, 1, 0, "7")
    assert page.metric_cards[3].note.text().endswith("of 20 acted on")


def test_numeric_target_has_no_decision(driver):
    driver.open_source(neurosim.read({"x": [1.0, 2.5, 3.1, 4.7], "y": [2.2, 4.1, 6.5, 8.3]}))
    driver.navigate_to("decide")
    assert "predicts classes" in driver.get_visible_text()
