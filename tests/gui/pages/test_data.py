import numpy as np
from PySide6.QtCore import QItemSelection, QItemSelectionModel, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from neurosim.data.editing import build_dataset

LEFT_BUTTON = Qt.MouseButton.LeftButton


def get_cell_text(card, row, column):
    return card.view.table_model.index(row, column).data()


def click_cell(card, row, column):
    view = card.view
    view.setFocus()
    QTest.mouseClick(
        view.viewport(), LEFT_BUTTON, pos=view.visualRect(view.table_model.index(row, column)).center()
    )


def type_into_cell(driver, row, column, text):
    click_cell(driver.page.rows, row, column)
    driver.press_keys("F2")
    QTest.keyClicks(QApplication.focusWidget(), text)
    driver.press_keys("Return")
    driver.wait_for_jobs()


def test_page_shows_columns_issues_and_row_counts(driver):
    driver.open_source("heart_disease")
    page = driver.page
    assert [get_cell_text(page.columns, 11, column_index) for column_index in range(4)] == [
        "major vessels colored",
        "Number",
        "Input",
        "4",
    ]
    assert page.columns.get_histogram(1)[0].tolist() == [206, 97]
    assert "6 missing cells" in driver.get_visible_text()
    driver.click_button("Show rows")
    assert driver.window.rows_card.view.table_model.rowCount() == 6
    driver.click_button("Leave out 6 rows")
    driver.wait_for_jobs()
    assert "303 rows read = 6 left out by you + 297 used" in driver.get_visible_text()
    assert "missing cells" not in driver.get_visible_text()


def test_single_and_multiple_columns_can_be_edited(driver):
    driver.open_source("iris")
    page, view = driver.page, driver.page.columns.view
    click_cell(page.columns, 0, 2)
    next(action for action in page.columns.menu.actions() if action.text() == "Not used").trigger()
    page.columns.menu.close()
    assert driver.project.dataset.roles[0] == "ignored"
    selection = QItemSelection(view.table_model.index(1, 0), view.table_model.index(3, 4))
    view.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)
    driver.find_widget("Type").select_value("category")
    assert [column.column_type for column in driver.project.dataset.table.columns] == ["number"] + [
        "category"
    ] * 4
    driver.type_text("Treat this value as missing", "1.4")
    driver.wait_for_jobs()
    assert [get_cell_text(page.columns, row, 3) for row in range(4)] == ["0", "0", "13", "8"]


def test_rejected_type_change_resets_combo_box(driver):
    driver.open_source("iris")
    click_cell(driver.page.columns, 4, 0)
    driver.find_widget("Type").select_value("number")
    assert "No cell" in driver.message
    assert driver.find_widget("Type").value == "category"


def test_edit_paste_and_exclusion_are_undoable(driver):
    driver.open_source("iris")
    rows, original_dataset = driver.page.rows, driver.project.dataset
    type_into_cell(driver, 2, 1, "9,5")
    assert get_cell_text(rows, 2, 1) == "9.5"
    type_into_cell(driver, 2, 1, "long")
    assert (get_cell_text(rows, 2, 1), "long" in driver.message) == ("9.5", True)
    click_cell(rows, 0, 1)
    driver.paste_text("1\t2\n3\t4\n")
    assert [get_cell_text(rows, row, column_index) for row in (0, 1) for column_index in (1, 2)] == [
        "1",
        "2",
        "3",
        "4",
    ]
    click_cell(rows, 5, 1)
    driver.press_keys("Del")
    driver.wait_for_jobs()
    assert (driver.project.dataset.excluded_rows, get_cell_text(rows, 5, 0)) == ((5,), "Left out: by you")
    driver.click_button("Take back")
    assert driver.project.dataset.excluded_rows == ()
    for _ in range(4):
        driver.press_keys("Ctrl+Z")
    assert driver.project.dataset is original_dataset


def test_edit_in_sorted_large_table_updates_source_row(driver):
    values = np.random.default_rng(0).normal(size=(2, 60_000))
    driver.open_source(build_dataset({"x": values[0], "y": values[1]}))
    driver.page.rows.view.sortByColumn(1, Qt.SortOrder.DescendingOrder)
    type_into_cell(driver, 0, 2, "77")
    assert driver.project.dataset.table["y"].values[values[0].argmax()] == 77


def test_ambiguous_decimal_mark_can_be_resolved_and_changed(driver):
    driver.paste_text("a\tb\n1,234\t1\n5,678\t2\n")
    assert "two ways" in driver.message
    driver.click_button("Decimal comma: it means 1.234")
    driver.wait_for_jobs()
    assert get_cell_text(driver.page.rows, 0, 1) == "1.234"
    driver.click_button("How the file was read")
    driver.find_widget("Decimal mark").select_value(".")
    driver.wait_for_jobs()
    assert get_cell_text(driver.page.rows, 0, 1) == "1234"


def test_reloading_deleted_file_preserves_dataset(driver, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n3,5\n")
    driver.open_source(tmp_path / "t.csv")
    (tmp_path / "t.csv").unlink()
    driver.click_button("How the file was read")
    driver.find_widget("Separator").select_value(";")
    driver.wait_for_jobs()
    assert "Could not read" in driver.message
    assert (driver.project.dataset.table.row_count, driver.find_widget("Separator").value) == (2, ",")


def test_scatter_plot_updates_axes_and_selects_rows(driver):
    driver.open_source("penguins")
    driver.click_button("Scatter plot")
    driver.find_widget("Y axis").select_value("body_mass_g")
    driver.wait_for_jobs()
    plot = driver.page.scatter
    assert plot.to_table()["Series"].labels == ("Adelie", "Chinstrap", "Gentoo")
    driver.click_plot(plot, 49.2, 6300)
    (row,) = driver.window.rows_card.view.get_displayed_rows()
    assert driver.project.dataset.table["body_mass_g"].values[row] == 6300
    driver.find_widget("X axis").select_value("island")
    driver.find_widget("Target").select_value("bill_depth_mm")
    driver.wait_for_jobs()
    assert (plot.to_table().row_count, len(plot.to_table()["Series"].labels)) == (342, 4)


def test_sketch_creates_dataset(driver):
    sketch = driver.navigate_to("data").sketch
    for pen, y in (("Class A", 0.5), ("B", -0.5)):
        driver.click_button("Use this table")
        assert driver.project is None
        driver.click_button(pen)
        for x in np.linspace(-1, 1, 11):
            driver.click_plot(sketch.plot, x, y)
    driver.click_button("Eraser")
    driver.click_plot(sketch.plot, 1, -0.5)
    driver.click_button("Use this table")
    _, y, label = driver.project.dataset.table.columns
    np.testing.assert_allclose(y.values, np.where(label.values == 0, 0.5, -0.5), atol=0.02)
    assert np.bincount(label.values).tolist() == [11, 10]

    driver.click_button("Draw")
    next(action for action in sketch.shapes.actions() if action.text() == "Noisy sine").trigger()
    driver.click_button("Use this table")
    dataset = driver.project.dataset
    assert (dataset.table.row_count, dataset.roles, dataset.task) == (300, ("input", "target"), "numbers")


def test_a_hidden_wide_view_does_not_make_the_page_scroll(driver):
    driver.open_source("iris")
    driver.window.resize(910, 540)
    for view in ("Draw", "Columns"):
        driver.click_button(view)
        driver.wait_for_jobs()
    driver.wait_until(lambda: driver.page.scroll_area.horizontalScrollBar().maximum() == 0, timeout_seconds=5)
