import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QInputDialog, QLineEdit

from neurosim.data.samples import generate_dataset
from tests.gui.driver import LEFT_BUTTON


def open_comparison(driver, source, hidden_sizes):
    driver.open_source(source)
    for size in hidden_sizes:
        driver.run_training(quick=True, hidden=(size,))
    driver.click_button(driver.window.sidebar.run_list.compare_button)
    driver.wait_for_jobs()
    return driver.page


def click_row(driver, view, row, modifier=Qt.KeyboardModifier.NoModifier):
    view.scrollTo(view.table_model.index(row, 1))
    position = view.visualRect(view.table_model.index(row, 1)).center()
    QTest.mouseClick(view.viewport(), LEFT_BUTTON, modifier, position)
    driver.wait_for_jobs()


def get_cells(view, name):
    column = view.get_displayed_table()[name]
    return [column.format_cell(row) for row in range(len(column.values))]


def test_up_to_six_runs_are_overlaid(driver):
    page = open_comparison(driver, generate_dataset("sine", 60), range(1, 8))
    view = page.run_table.view
    click_row(driver, view, 0)
    for row in range(1, 7):
        click_row(driver, view, row, Qt.KeyboardModifier.ControlModifier)
    assert driver.context.navigation.compared_run_numbers == (1, 2, 3, 4, 5, 6)
    assert view.get_selected_rows().tolist() == list(range(6))
    assert np.unique(page.curves.to_table()["Run"].values).tolist() == [1, 2, 3, 4, 5, 6]
    assert page.fits.figure.title == "Fitted curves" and page.errors.to_table().row_count == 6
    assert {f"Run {number}" for number in range(1, 7)} <= set(page.fits.to_table().columns[0].labels)


def test_runs_are_named_by_what_changed_and_sort_by_score(driver):
    page = open_comparison(driver, "iris", (10, 1, 2))
    view = page.run_table.view
    assert get_cells(view, "Name")[1:] == ["Hidden neurons 1", "Hidden neurons 2"]
    assert driver.window.sidebar.run_list.item(0).text().endswith("\nHidden neurons 2")
    assert page.fits.figure.title.startswith("Decision boundaries")
    header = view.horizontalHeader()
    for name in ("Hidden neurons", "Accuracy (%)"):
        section = view.table_model.table.names.index(name)
        QTest.mouseClick(
            header.viewport(), LEFT_BUTTON, pos=QPoint(header.sectionViewportPosition(section) + 20, 8)
        )
        assert (np.diff(view.get_displayed_table()[name].values) >= 0).all()
        assert sorted(view.get_selected_rows()) == [1, 2]


def test_renaming_a_run_can_be_undone(driver):
    page = open_comparison(driver, "iris", (1, 2))
    click_row(driver, page.run_table.view, 0)
    driver.click_button("Rename…")
    line_edit = page.findChild(QInputDialog).findChild(QLineEdit)
    QTest.keyClicks(line_edit, "<b>small")
    QTest.keyClick(line_edit, Qt.Key.Key_Return)
    driver.wait_for_jobs()
    assert get_cells(page.run_table.view, "Name")[0] == "<b>small"
    assert driver.window.sidebar.run_list.item(1).text().endswith("\n<b>small")
    driver.document.undo_edit()
    assert driver.project.get_run(1).title == ""


def test_chosen_score_applies_to_every_page_without_retraining(driver):
    page = open_comparison(driver, "iris", (1, 2))
    page.score_selector.select_value("log_loss")
    driver.wait_for_jobs()
    assert "Log loss" in page.run_table.view.get_displayed_table().names
    assert "Log loss" in page.errors.to_table().names
    run_list = driver.window.sidebar.run_list
    assert run_list.score_label.text() == "Log loss"
    assert not any("%" in run_list.item(row).text() for row in range(2))
    driver.document.restore_run(1)
    driver.navigate_to("test")
    assert "Log loss on test rows" in driver.get_visible_text() and driver.project.list_changes() == ()
    driver.navigate_to("explain")
    assert driver.document.run.importance.metric.key == "log_loss"
    driver.document.update_settings(score="auc")
    driver.wait_for_jobs()
    assert driver.document.run.importance.metric.key == "auc"
