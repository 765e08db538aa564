"""Preparation steps and table updates in the window."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from neurosim.data.steps import FilterStep, FormulaStep, MergeStep, OrderStep
from neurosim.gui.pages.data.steps.dialog import StepDialog
from tests.data.shop_rows import generate_shop_rows, write_rows


@pytest.fixture
def page(driver):
    driver.open_source(write_rows(driver.directory / "shops.csv", generate_shop_rows(120)))
    return driver.page


def trigger_action(menu, text):
    next(action for action in menu.actions() if action.text().replace("&", "") == text).trigger()
    menu.close()


def get_dialog(driver):
    return next(dialog for dialog in driver.window.findChildren(StepDialog) if dialog.isVisible())


def open_header_dialog(driver, column_name, text):
    header = driver.page.rows.view.horizontalHeader()
    section = 1 + driver.project.dataset.table.names.index(column_name)
    header.customContextMenuRequested.emit(QPoint(header.sectionViewportPosition(section) + 3, 3))
    trigger_action(driver.page.steps_panel.menu, text)
    return get_dialog(driver)


def wait_for_status(driver, dialog, text):
    driver.wait_until(lambda: text in dialog.status_label.text(), 20)


def apply_dialog(driver, dialog):
    driver.click_button(dialog.apply_button)
    driver.wait_for_jobs()


def test_formula_is_completed_previewed_edited_and_undone(driver, page):
    driver.click_button("Add a step")
    trigger_action(page.steps_panel.menu, "Formula column…")
    dialog = get_dialog(driver)
    QTest.keyClicks(dialog.name_edit, "ratio")
    editor = dialog.formula_edit
    QTest.keyClicks(editor, "[de")
    QTest.keyClick(editor.completer.popup(), Qt.Key.Key_Return)
    QTest.keyClicks(editor, " / [incme]")
    wait_for_status(driver, dialog, "Did you mean [income]?")
    assert [selection.cursor.selectedText() for selection in editor.extraSelections()] == ["[incme]"]
    apply_dialog(driver, dialog)
    assert dialog.isVisible() and not driver.project.dataset.steps

    editor.setPlainText(editor.toPlainText().replace("incme", "income"))
    wait_for_status(driver, dialog, "120 rows; blank in 1")
    assert dialog.preview.table_model.table.names == ("debt", "income", "ratio")
    apply_dialog(driver, dialog)
    assert driver.project.dataset.steps == (FormulaStep("ratio", "[debt] / [income]"),)

    driver.click_button("Edit step 1")
    dialog = get_dialog(driver)
    dialog.formula_edit.setPlainText("[sales] * 2")
    wait_for_status(driver, dialog, "computed from the target")
    apply_dialog(driver, dialog)
    assert "1. ratio = [sales] * 2" in driver.get_visible_text()
    driver.document.undo_edit()
    driver.wait_for_jobs()
    driver.click_button("Remove step 1")
    assert "ratio" not in driver.project.dataset.table.names


def test_header_menu_filters_merges_and_orders(driver, page):
    dialog = open_header_dialog(driver, "shop", "Filter rows…")
    dialog.rule_selector.select_value("{column} <> {value}")
    QTest.keyClicks(dialog.value_edit, "test")
    kept_count = 120 - generate_shop_rows(120)["shop"].count("test")
    wait_for_status(driver, dialog, f"{kept_count} of 120 rows remain")
    apply_dialog(driver, dialog)
    assert f"{120 - kept_count} left out by a filter" in driver.get_visible_text()

    dialog = open_header_dialog(driver, "shop", "Merge categories…")
    for row in (0, 3):
        dialog.label_list.item(row).setCheckState(Qt.CheckState.Checked)
    QTest.keyClicks(dialog.name_edit, "coast")
    apply_dialog(driver, dialog)
    dialog = open_header_dialog(driver, "shop", "Order categories…")
    driver.click_button("Down", dialog)
    apply_dialog(driver, dialog)
    assert driver.project.dataset.steps == (
        FilterStep('[shop] <> "test"'),
        MergeStep("shop", ("east", "west"), "coast"),
        OrderStep("shop", ("north", "coast", "test")),
    )


def test_pasted_rows_are_appended_reported_and_retrained(driver, page):
    driver.run_training(quick=True)
    rows = generate_shop_rows(80, seed=1, mean_debt=80)
    driver.stub_question_dialog("Append the rows")
    driver.paste_text("\n".join("\t".join(map(str, row)) for row in zip(*rows.values(), strict=True)))
    assert driver.message == "80 rows added; the table now has 200."
    detail = driver.window.message_banner.detail.text()
    assert "Run 1 on 80 new rows" in detail and "Shifted inputs: debt (median" in detail
    driver.click_button("Train again", driver.window.message_banner)
    driver.wait_for_jobs()
    assert [run.requested_experiment.dataset.table.row_count for run in driver.project.runs] == [120, 200]


def test_reload_applies_a_valid_file_and_nothing_of_an_invalid_one(driver, page):
    path, project = driver.directory / "shops.csv", driver.project
    write_rows(path, {name: values for name, values in generate_shop_rows(90).items() if name != "debt"})
    trigger_action(page.update_button.menu(), "Reload the source file")
    driver.wait_for_jobs()
    assert 'no column "debt"' in driver.message and driver.project is project
    write_rows(path, generate_shop_rows(90))
    trigger_action(page.update_button.menu(), "Reload the source file")
    driver.wait_for_jobs()
    assert driver.project.dataset.table.row_count == 90
    driver.document.undo_edit()
    assert driver.project is project and not driver.message
