"""Regional number formats, and files that the desktop asks the application to open."""

import csv
import subprocess
import sys

import pytest
from PySide6.QtCore import QLocale
from PySide6.QtWidgets import QApplication

import neurosim
from neurosim.core.files import get_resource_path
from neurosim.gui.prediction_export import export_predictions
from neurosim.gui.widgets.table_view import TableView

IRIS_PATH = get_resource_path("resources", "samples", "iris.csv")
FILE_OPEN_SCRIPT = """
import sys
from PySide6.QtCore import QTimer
from PySide6.QtGui import QFileOpenEvent
from neurosim.gui import app

def get_row_count(document):
    return document.project.dataset.table.row_count

def open_window_and_send_file(path, open_window=app.open_window):
    window, application = open_window(path), app.Application.instance()
    QTimer.singleShot(0, lambda: application.sendEvent(application, QFileOpenEvent(sys.argv[1])))
    timer = QTimer(window, interval=20)
    document = window.document
    timer.timeout.connect(lambda: document.project and application.exit(get_row_count(document)))
    timer.start()
    application.aboutToQuit.connect(window.release_resources)
    return window

app.open_window = open_window_and_send_file
sys.exit(app.launch_application(None))
"""


@pytest.fixture
def german_locale():
    QLocale.setDefault(QLocale("de_DE"))
    yield
    QLocale.setDefault(QLocale.system())


def test_clipboard_and_csv_follow_the_regional_number_format(driver, tmp_path, german_locale):
    driver.open_source("iris")
    page = driver.navigate_to("data")
    view = next(view for view in page.findChildren(TableView) if view.get_displayed_table().row_count == 150)
    view.selectAll()
    view.copy_selection()
    assert "5,1\t3,5\t1,4\t0,2" in QApplication.clipboard().text().splitlines()[1]

    project = neurosim.train(IRIS_PATH, preset="linear", test="none")
    driver.stub_file_dialog(tmp_path / "predictions.csv")
    export_predictions(page, project.get_run(), neurosim.predict(project, IRIS_PATH), "predictions")
    driver.wait_until((tmp_path / "predictions.csv").exists)
    with (tmp_path / "predictions.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, delimiter=";"))
    assert rows[0]["sepal_length_cm"] == "5,1"
    assert not any("." in cell for row in rows for name, cell in row.items() if name != "warnings")


def test_file_open_event_opens_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("NEUROSIM_HOME", str(tmp_path))
    assert subprocess.call([sys.executable, "-c", FILE_OPEN_SCRIPT, IRIS_PATH], timeout=90) == 150
