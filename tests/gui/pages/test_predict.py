import openpyxl
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from neurosim.data import editing
from neurosim.data.dataset import Role
from tests.gui.driver import get_sample_path

HEADER, *LINES = get_sample_path("iris").read_text().splitlines()
*INPUTS, TARGET = HEADER.split(",")
ONE_LINE_PER_CLASS = LINES[::50]
SPECIES = [line.split(",")[-1] for line in ONE_LINE_PER_CLASS]


@pytest.fixture
def page(driver):
    driver.open_source("iris")
    driver.run_training(quick=True, epochs=100)
    return driver.navigate_to("predict")


def get_displayed_column(page, name=f"predicted_{TARGET}"):
    table = page.predictions_card.view.get_displayed_table()
    return [table[name].format_cell(row) for row in range(table.row_count)]


def type_cell(driver, row, column_index, text):
    sheet = driver.page.row_editor.sheet
    sheet.setFocus()
    sheet.setCurrentCell(row, column_index)
    QTest.keyClick(sheet, Qt.Key.Key_F2)
    QTest.keyClicks(editor := QApplication.focusWidget(), text)
    QTest.keyClick(editor, Qt.Key.Key_Return)
    QApplication.processEvents()
    driver.wait_for_jobs()


def test_page_without_run_prompts_for_training(driver):
    driver.open_source("iris")
    driver.navigate_to("predict")
    assert "Train a network to answer new rows." in driver.get_visible_text()


def test_dropped_rows_are_predicted_scored_and_exported_in_source_order(driver, page):
    (driver.directory / "new.csv").write_text(
        "\n".join([f"{HEADER},note", *(f"{line},=1+1" for line in ONE_LINE_PER_CLASS)])
    )
    driver.drop_file(driver.directory / "new.csv")
    assert (
        get_displayed_column(page) == SPECIES
        and "Accuracy is 100% on the 3 rows" in driver.get_visible_text()
    )
    page.predictions_card.view.sortByColumn(0, Qt.SortOrder.DescendingOrder)
    output_path = driver.stub_file_dialog(driver.directory / "out.xlsx")
    driver.click_button("Export…", page)
    driver.wait_for_jobs()
    _, *rows = openpyxl.load_workbook(output_path).active.rows
    assert [row[6].value for row in rows] == SPECIES and rows[0][5].data_type == "s"
    assert driver.project.dataset.table.row_count == 150


def test_missing_column_can_be_mapped(driver, page):
    driver.paste_text("\n".join([HEADER.replace(INPUTS[2], "<b>other"), *ONE_LINE_PER_CLASS]))
    assert f'no column "{INPUTS[2]}"' in driver.get_visible_text()
    driver.find_widget(f"Column for {INPUTS[2]}").select_value("<b>other")
    driver.wait_for_jobs()
    assert get_displayed_column(page) == SPECIES


def test_columns_with_different_names_can_be_mapped_by_position(driver, page):
    driver.paste_text("\n".join(["a,b,c,d", *(line.rpartition(",")[0] for line in ONE_LINE_PER_CLASS)]))
    driver.click_button("Match in order")
    driver.wait_for_jobs()
    assert get_displayed_column(page) == SPECIES


def test_predictions_update_on_cell_edit(driver, page):
    driver.click_button("Type rows")
    driver.click_button("Add a row")
    driver.wait_for_jobs()
    for column_index, text in enumerate(ONE_LINE_PER_CLASS[0].split(",")[:-1]):
        type_cell(driver, 1, column_index, text)
    assert get_displayed_column(page) == [SPECIES[1], SPECIES[0]]
    type_cell(driver, 0, 0, "long")
    assert '"long"' in driver.get_visible_text() and not page.predictions_card.export_button.isEnabled()
    type_cell(driver, 0, 0, "1.250")
    assert f"Row 1: {INPUTS[0]} 1.25 is outside" in driver.get_visible_text()
    driver.click_button("Only rows with warnings")
    assert len(get_displayed_column(page)) == 1
    driver.click_button("Remove the row")
    driver.wait_for_jobs()
    assert get_displayed_column(page) == [SPECIES[0]]


def test_predictions_update_with_threshold_and_run(driver, page):
    driver.paste_text("\n".join([HEADER, *LINES]))
    driver.find_widget("Confidence threshold").setValue(90)
    driver.click_button("Advanced")
    driver.click_button("Show raw outputs")
    driver.wait_for_jobs()
    assert (
        "Not sure" in get_displayed_column(page)
        and len(get_displayed_column(page, f"output_{SPECIES[0]}")) == 150
    )
    driver.document.edit_dataset("Ignore", lambda data: editing.with_roles(data, INPUTS[:1], Role.IGNORED))
    assert "From run 1." in driver.get_visible_text()
    driver.click_button("Train again")
    driver.wait_for_jobs()
    assert "Run 2 predicted 150 rows" in driver.get_visible_text()


def test_single_row_prediction_is_shown_in_banner(driver):
    driver.open_source("iris")
    driver.run_training(quick=True)
    page = driver.navigate_to("predict")
    driver.click_button("Type rows")
    driver.wait_for_jobs()
    assert (
        f'species = "{page.predictions_card.predictions.added_columns[0].format_cell(0)}"'
        in page.banner.label.text()
    )


def test_export_preserves_source_text(driver, tmp_path):
    driver.open_source("iris")
    driver.run_training(quick=True)
    driver.navigate_to("predict")
    driver.paste_text(
        "sepal_length_cm\tsepal_width_cm\tpetal_length_cm\tpetal_width_cm\n5.10\t3.50\t1.40\t0.20\n"
    )
    path = driver.stub_file_dialog(tmp_path / "answers.csv")
    driver.click_button("Export…")
    driver.wait_for_jobs()
    assert "5.10,3.50,1.40,0.20" in path.read_text(encoding="utf-8")
