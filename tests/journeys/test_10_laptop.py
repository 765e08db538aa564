"""Keyboard-only workflow with the dark theme at 1366x768. benchmarks/window.py measures Stop latency."""

from PySide6.QtWidgets import QApplication

from neurosim.gui.main_window.tab_order import iter_tab_stops
from neurosim.gui.theme import get_theme
from neurosim.plots.palette import DARK
from tests.gui.driver import FAST_SETTINGS, get_sample_path


def focus_with_tab_key(driver, name):
    for _ in range(60):
        driver.press_keys("Tab")
        if QApplication.focusWidget().accessibleName() == name:
            return QApplication.focusWidget()
    raise AssertionError(f"no widget with accessible {name=} gets focus within 60 Tab presses")


def assert_nothing_is_clipped(driver):
    assert driver.window.size().toTuple() == (1366, 768)
    for control in [*iter_tab_stops(driver.window.top_bar), *iter_tab_stops(driver.page.content)]:
        assert control.visibleRegion().boundingRect() == control.rect(), control.accessibleName()


def test_full_workflow_is_keyboard_accessible(driver):
    driver.window.menus.commands["dark"].trigger()
    assert get_theme().colors is DARK
    driver.stub_file_dialog(get_sample_path("heart_disease"))
    driver.press_keys("Ctrl+O")
    driver.wait_for_jobs()
    assert_nothing_is_clipped(driver)

    driver.press_keys("Ctrl+5")
    method = focus_with_tab_key(driver, "Test method")
    driver.press_keys("L")
    assert driver.project.settings.test == "loo"
    driver.press_keys("Ctrl+Return")
    driver.wait_until(lambda: driver.message or driver.page.curves.figure is not None)
    if driver.message:
        focus_with_tab_key(driver, "Start anyway")
        driver.press_keys("Return")
        driver.wait_until(lambda: driver.page.curves.figure is not None)
    driver.press_keys("Esc")
    driver.wait_for_jobs()
    assert not driver.document.run.is_complete
    assert "incomplete" in driver.window.sidebar.run_list.item(0).text()
    assert_nothing_is_clipped(driver)

    driver.press_keys("Ctrl+5")
    assert focus_with_tab_key(driver, "Test method") is method
    driver.press_keys("Home")
    driver.document.update_settings(**FAST_SETTINGS)
    driver.press_keys("Ctrl+Return")
    driver.wait_for_jobs()
    assert "Accuracy on test rows" in driver.get_visible_text()
    assert_nothing_is_clipped(driver)

    driver.press_keys("Ctrl+9")
    driver.stub_file_dialog(get_sample_path("heart_disease"))
    focus_with_tab_key(driver, "Open rows…")
    driver.press_keys("Space")
    driver.wait_for_jobs()
    assert driver.page.predictions_card.view.get_displayed_table().row_count == 303
    assert_nothing_is_clipped(driver)

    path = driver.stub_file_dialog(driver.directory / "heart.h5")
    driver.press_keys("Ctrl+S")
    driver.wait_for_jobs()
    assert path.exists() and driver.window.status_bar.saved_label.text() == "Saved"
