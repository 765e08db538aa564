"""Tests of the export dialog."""

import runpy

import docx
from PySide6.QtGui import QDesktopServices
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QPushButton, QRadioButton

from neurosim.gui.export_dialog import ExportDialog
from tests.exports import cases


def open_dialog(driver):
    driver.click_button(driver.window.top_bar.tool_buttons["export"])
    return next(dialog for dialog in driver.window.findChildren(ExportDialog) if dialog.isVisible())


def export_as(driver, dialog, label, path):
    driver.find_widget(label, dialog).click()
    driver.stub_file_dialog(path)
    driver.click_button("Export…", dialog)
    driver.wait_for_jobs()


def test_a_model_is_exported_from_the_run_and_not_from_later_edits(driver, tmp_path):
    driver.open_source("iris", hidden=(4,), members=1)
    run = driver.run_training(quick=True)
    driver.document.update_settings(hidden=(9,))
    dialog = open_dialog(driver)
    assert "Export Run 1" in driver.get_visible_text(
        dialog
    ) and "Changes made since then" in driver.get_visible_text(dialog)
    export_as(driver, dialog, "Python file", tmp_path / "model")
    assert "Exported Run 1 to model.py." in driver.message
    table, predict = driver.project.dataset.table, runpy.run_path(str(tmp_path / "model.py"))["predict"]
    predictions = [
        predict({column.name: column.format_cell(row) for column in table.columns}) for row in range(150)
    ]
    assert predictions == [
        run.model.target.labels[class_index]
        for class_index in run.decode_classes(run.model.predict(table)).classes
    ]


def test_report_export_attaches_analyses_and_shows_open_button(driver, tmp_path, monkeypatch):
    opened_paths = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened_paths.append(url.toLocalFile()))
    driver.open_source("iris", hidden=(4,), members=1)
    driver.run_training(quick=True)
    export_as(driver, open_dialog(driver), "Report as a web page", tmp_path / "report.html")
    assert "Lipschitz analysis" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert driver.document.run.importance and driver.document.run.lipschitz is None
    driver.click_button(
        next(b for b in driver.window.findChildren(QPushButton) if b.isVisible() and b.text() == "Open")
    )
    assert opened_paths == [(tmp_path / "report.html").as_posix()]


def test_report_options_are_used_kept_and_undoable(driver, tmp_path):
    driver.open_source("iris", hidden=(4,), members=1)
    driver.run_training(quick=True)
    dialog = open_dialog(driver)
    options = dialog.report_options
    QTest.keyClicks(options.title_edit, "Flowers")
    QTest.keyClicks(options.notes_edit, "For the lab")
    for box in options.section_boxes.values():
        box.setChecked(False)
    assert "at least one section" in driver.get_visible_text(dialog)
    assert not driver.find_widget("Export…", dialog).isEnabled()
    options.section_boxes["data"].click()
    export_as(driver, dialog, "Report for Word", tmp_path / "report.docx")
    texts = [paragraph.text for paragraph in docx.Document(tmp_path / "report.docx").paragraphs]
    assert texts[0] == "Flowers" and texts[2:4] == ["For the lab", "Data"] and "Caveats" not in texts
    assert driver.project.report.sections == ("data",) and not driver.project.list_changes()
    dialog = open_dialog(driver)
    assert dialog.report_options.title_edit.text() == "Flowers"
    driver.click_button("Cancel", dialog)
    driver.document.undo_edit()
    assert driver.project.report.title == ""


def test_cancel_keeps_dialog_open_and_invalid_path_shows_error(driver, tmp_path):
    driver.open_source("iris", hidden=(4,), members=1)
    driver.run_training(quick=True)
    dialog = open_dialog(driver)
    assert driver.find_widget("ONNX model", dialog).isEnabled()
    export_as(driver, dialog, "Excel workbook", None)
    assert dialog.isVisible()
    export_as(driver, dialog, "Excel workbook", tmp_path / "nowhere" / "model.xlsx")
    assert "Could not write" in driver.message


def test_forecast_lists_only_report_formats_with_reason(driver):
    driver.open_source(cases.train_series_project().dataset)
    driver.document.add_run(cases.train_series_project().get_run(), restore=True)
    dialog = open_dialog(driver)
    assert [radio_button.text() for radio_button in dialog.findChildren(QRadioButton)] == [
        "Report as PDF",
        "Report for Word",
        "Report as a web page",
    ]
    assert "no stand-alone model" in driver.get_visible_text(dialog)
    driver.click_button("Cancel", dialog)
