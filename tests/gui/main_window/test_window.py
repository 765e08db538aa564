"""Tests of the main window."""

import logging
import sys
from dataclasses import replace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QScrollArea

import neurosim
from neurosim.data.dataset import Task
from neurosim.gui import preferences
from neurosim.gui.app import ExceptionHook
from neurosim.gui.main_window.tab_order import iter_tab_stops
from neurosim.gui.page_registry import SIDEBAR_PAGE_KEYS
from neurosim.gui.theme import get_theme
from neurosim.plots.palette import DARK
from tests.gui.driver import FAST_SETTINGS, LEFT_BUTTON, get_sample_path


def click_run(driver, index, modifier=Qt.KeyboardModifier.NoModifier):
    runs = driver.window.sidebar.run_list
    driver.qtbot.mouseClick(
        runs.viewport(), LEFT_BUTTON, modifier, runs.visualItemRect(runs.item(index)).center()
    )
    driver.wait_for_jobs()


def test_target_and_task_are_chosen_in_the_top_bar(driver):
    driver.open_source("heart_disease")
    bar = driver.window.top_bar
    driver.click_button("Regression", bar)
    assert driver.project.dataset.task is Task.REGRESSION
    bar.target_combo.select_value("chest pain")
    assert driver.find_widget("Classification", bar).isChecked()
    driver.click_button("Regression", bar)
    assert "cannot be read as numbers" in driver.message or "No cell" in driver.message
    assert bar.task_selector.value == "classes"


def test_runs_are_restored_compared_and_deleted(driver):
    driver.open_source("iris")
    driver.run_training(quick=True)
    driver.run_training(hidden=(2,))
    click_run(driver, 1)
    assert (driver.document.run.number, driver.project.settings.hidden) == (1, (4,))
    click_run(driver, 0, Qt.KeyboardModifier.ControlModifier)
    assert (driver.context.navigation.page_key, driver.context.navigation.compared_run_numbers) == (
        "compare",
        (1, 2),
    )
    click_run(driver, 0)
    driver.window.sidebar.run_list.setFocus()
    driver.press_keys("Del")
    assert [run.number for run in driver.project.runs] == [1]
    driver.press_keys("Ctrl+Z")
    assert [run.number for run in driver.project.runs] == [1, 2]


def test_finished_training_does_not_override_user_navigation(driver):
    driver.open_source("iris", hidden=(2,), members=1, epochs=2, folds=2)
    driver.click_button(driver.window.top_bar.train_button)
    assert driver.context.navigation.page_key == "train"
    driver.navigate_to("data")
    assert driver.document.run is not None and driver.context.navigation.page_key == "data"


def test_every_page_shows_empty_state_without_project(driver):
    for key in SIDEBAR_PAGE_KEYS[1:]:
        driver.navigate_to(key)
        assert "table" in driver.get_visible_text(), key


@pytest.mark.parametrize("table", ["penguins", "diabetes_progression"])
def test_every_page_fits_the_smallest_window_and_names_its_controls(driver, table):
    driver.window.resize(1024, 540)
    driver.open_source(table)
    driver.run_training(quick=True)
    for key in SIDEBAR_PAGE_KEYS:
        page = driver.navigate_to(key)
        assert driver.window.size().toTuple() == (1024, 540)
        assert page.scroll_area.widget().size() == page.scroll_area.size(), key
        for control in iter_tab_stops(driver.window):
            text = control.text() if isinstance(control, QAbstractButton) else control.inherits("QTabBar")
            assert control.accessibleName() or text, (key, control)


def test_no_settings_are_wider_than_their_column(driver):
    driver.open_source("heart_disease")
    for key in SIDEBAR_PAGE_KEYS:
        scroll_area = driver.navigate_to(key).settings_column.findChild(QScrollArea)
        if scroll_area.isVisible():
            bar = scroll_area.verticalScrollBar().sizeHint().width()
            assert scroll_area.widget().minimumSizeHint().width() <= scroll_area.width() - bar, key


def test_small_window_shows_whole_diagram_and_one_training_plot(driver):
    driver.window.resize(910, 480)
    driver.open_source("heart_disease")
    card = driver.navigate_to("network").card
    assert len(card.diagram.layers) == 3 and card.diagram.width() == card.scroll_area.width()
    driver.run_training(quick=True)
    page = driver.navigate_to("train")
    panes = {"Fit": page.fit, "Errors": page.curves, "Diagram": page.diagram}
    for name, pane in panes.items():
        driver.click_button(name)
        assert [widget for widget in panes.values() if widget.isVisible()] == [pane]
    driver.window.resize(1366, 768)
    driver.wait_until(lambda: all(pane.isVisible() for pane in panes.values()))


def test_page_scrolls_instead_of_clipping_diagnostic_banner(driver):
    driver.window.resize(910, 480)
    driver.open_source("sunspots", forecast=True)
    driver.run_training(quick=True)
    driver.context.messages.show_message("A message", detail="that takes\nroom\nfrom the page")
    labels = [
        label
        for label in driver.navigate_to("forecast").diagnostic_banner.findChildren(QLabel)
        if label.isVisible()
    ]
    assert all(label.height() >= label.heightForWidth(label.width()) for label in labels)


def test_settings_that_appear_with_an_edit_can_be_hidden(driver):
    driver.open_source("sunspots")
    page = driver.navigate_to("forecast")
    driver.click_button("Turn forecasting on")
    driver.press_keys("Ctrl+Shift+B")
    assert page.has_settings and not page.settings_column.isVisible()


def test_training_error_returns_to_origin_page(driver):
    driver.open_source("iris")
    driver.navigate_to("test")
    driver.run_training(folds=1000)
    assert "1,000 folds" in driver.message and driver.context.navigation.page_key == "test"


def test_a_lesson_opens_on_its_page_whatever_the_notes_say(driver):
    project = replace(neurosim.train(get_sample_path("iris"), **FAST_SETTINGS), notes="A run\nOn Tune, look.")
    for name, lesson_key, page in (
        ("a", "lipschitz", "analysis"),
        ("b", "", "test"),
        ("c", "unknown", "test"),
    ):
        neurosim.save(replace(project, lesson_key=lesson_key), driver.directory / f"{name}.h5")
        driver.open_source(driver.directory / f"{name}.h5")
        assert driver.context.navigation.page_key == page


def test_tab_order_follows_layout(driver):
    driver.window.top_bar.tool_buttons["open"].setFocus()
    names = []
    for _ in range(4):
        driver.press_keys("Tab")
        names.append(QApplication.focusWidget().accessibleName())
    assert names == ["Pages", "Runs", "Open data", "Penguins"]
    driver.press_keys("Return")
    driver.wait_for_jobs()
    assert driver.project.dataset.name == "penguins.csv"


def test_the_manual_opens_at_the_current_page(driver):
    driver.navigate_to("analysis")
    driver.press_keys("F1")
    manual = driver.window.manual
    assert manual.isVisible() and manual.browser.source().fileName() == "analysis.md"
    assert "Lipschitz" in manual.browser.toPlainText()


def test_layout_and_theme_persist_across_windows(driver):
    driver.press_keys("Ctrl+B")
    driver.window.menus.commands["dark"].trigger()
    driver.window.close()
    get_theme().set_mode("light")
    assert driver.open_window().sidebar.isHidden()
    assert get_theme().colors is DARK


def test_an_unexpected_error_is_logged_and_the_project_can_be_saved(driver, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(logging.getLogger("neurosim"), "handlers", [])
    ExceptionHook(driver.window)
    driver.open_source("iris", seed=3)
    driver.page.stale_banner.set_message("Try this", actions={"Break": lambda: 1 / 0})
    driver.click_button("Break")
    driver.wait_until(lambda: driver.message)
    logging.getLogger("neurosim").handlers[0].close()
    assert driver.message == "Something went wrong inside neurosim."
    assert "ZeroDivisionError" in preferences.get_log_path().read_text()
    path = driver.stub_file_dialog(driver.directory / "saved.h5")
    driver.press_keys("Ctrl+S")
    driver.wait_until(lambda: not driver.document.is_modified)
    assert path.exists()


def test_leaving_a_page_by_keyboard_puts_the_focus_on_the_list_of_pages(driver):
    driver.open_source("iris")
    driver.navigate_to("network")
    driver.type_text("Hidden neurons", "3")
    driver.press_keys("Ctrl+5")
    assert driver.window.focusWidget() is driver.window.sidebar.page_list
