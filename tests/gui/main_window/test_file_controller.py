"""Tests of opening, saving, autosave and crash recovery."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from neurosim.core.files import get_resource_path
from neurosim.core.progress import run_to_completion
from neurosim.gui import dialogs, preferences
from neurosim.operations import predict_table
from neurosim.storage import load_project
from tests.gui.driver import get_sample_path


def save_project(driver, name="work.h5"):
    path = driver.stub_file_dialog(driver.directory / name)
    driver.press_keys("Ctrl+S")
    driver.wait_for_jobs()
    return path


def test_a_reopened_project_gives_the_same_predictions(driver):
    driver.open_source("penguins")
    run = driver.run_training(quick=True)
    table = driver.project.dataset.table
    path = save_project(driver, "пингвины 1.h5")
    assert driver.window.status_bar.saved_label.text() == "Saved"
    driver.press_keys("Ctrl+N")
    assert driver.project is None
    driver.click_button(driver.page.recent.tiles[path.name])
    driver.wait_for_jobs()
    assert driver.document.run.model is not run.model
    before, after = (
        run_to_completion(predict_table(compared_run, table)) for compared_run in (run, driver.document.run)
    )
    np.testing.assert_array_equal(before.values, after.values)
    assert (driver.context.navigation.page_key, driver.document.is_modified) == ("test", False)


def test_open_with_unsaved_changes_requires_confirmation(driver):
    driver.open_source("iris", seed=7)
    driver.stub_question_dialog(None)
    driver.open_source("wine")
    assert driver.project.settings.seed == 7
    driver.stub_question_dialog("Save")
    driver.stub_file_dialog(driver.directory / "kept")
    driver.drop_file(get_sample_path("wine"))
    assert driver.project.dataset.name == "wine.csv"
    assert run_to_completion(load_project(driver.directory / "kept.h5")).settings.seed == 7


@pytest.mark.parametrize("relative_path", [None, "no such folder/work.h5"])
def test_the_window_stays_open_when_saving_is_canceled_or_fails(driver, relative_path):
    driver.open_source("iris", seed=7)
    driver.stub_question_dialog("Save")
    driver.stub_file_dialog(relative_path and driver.directory / relative_path)
    driver.window.close()
    driver.wait_for_jobs()
    assert driver.window.isVisible() and driver.document.is_modified
    assert ("Could not write" in driver.message) == (relative_path is not None)


def test_closing_saved_project_during_training_requires_confirmation(driver):
    driver.open_source("iris", epochs=1_000_000)
    save_project(driver)
    driver.context.training.start_training(skip_duration_check=True)
    driver.stub_question_dialog(None)
    driver.press_keys("Ctrl+N")
    assert driver.context.jobs.is_training
    driver.stub_question_dialog("Abandon it")
    driver.press_keys("Ctrl+N")
    driver.wait_for_jobs()
    assert driver.project is None


@pytest.mark.parametrize(("key", "response"), [(Qt.Key.Key_Return, 1), (Qt.Key.Key_Escape, None)])
def test_message_box_handles_return_and_escape(qtbot, key, response):
    QTimer.singleShot(0, lambda: qtbot.keyClick(QApplication.activeModalWidget(), key))
    assert dialogs.ask_question(None, "Save?", "", {"Save": 1, "Don't save": 2}) == response


def test_closing_during_a_save_finishes_it(driver):
    driver.open_source("iris", seed=7)
    path = driver.stub_file_dialog(driver.directory / "work.h5")
    driver.window.context.files.save_project()
    driver.window.close()
    driver.wait_until(driver.window.isHidden)
    assert run_to_completion(load_project(path)).settings.seed == 7


def test_an_edit_made_during_a_save_is_still_unsaved(driver):
    driver.open_source("iris", seed=7)
    driver.stub_file_dialog(driver.directory / "work.h5")
    driver.window.context.files.save_project()
    driver.document.update_settings(seed=8)
    driver.wait_for_jobs()
    assert driver.document.is_modified
    driver.document.undo_edit()
    assert not driver.document.is_modified


@pytest.mark.parametrize("name", ["broken.h5", "empty.csv"])
def test_unreadable_file_leaves_open_project_unchanged(driver, name):
    driver.open_source("iris", seed=7)
    (driver.directory / name).write_bytes(b"")
    driver.open_source(driver.directory / name)
    assert driver.message and not driver.questions
    assert driver.project.settings.seed == 7


def test_overwriting_externally_modified_file_requires_confirmation(driver):
    driver.open_source("iris")
    path, first_window = save_project(driver), driver.window
    driver.open_window()
    driver.open_source(path, seed=2)
    driver.press_keys("Ctrl+S")
    driver.wait_for_jobs()
    first_window.document.update_settings(seed=1)
    for response, seed in ((None, 2), ("Overwrite", 1)):
        driver.stub_question_dialog(response)
        first_window.context.files.save_project()
        driver.wait_until(lambda: first_window.context.jobs.is_idle)
        assert run_to_completion(load_project(path)).settings.seed == seed
    assert driver.questions == ["work.h5 has changed since you opened it."] * 2


def test_ambiguous_format_is_resolved_with_one_click(driver):
    path = driver.directory / "uneven.csv"
    path.write_text(
        "a,b,c\n" + "".join(f"{i / 7},{i % 5},{i % 2}\n" for i in range(30)) + "1,2,3,4,5\n1,2,1\n"
    )
    driver.drop_file(path)
    assert driver.project is None and "command line" not in driver.message
    driver.click_button(next(iter(driver.window.message_banner.button_row.buttons.values())))
    driver.wait_for_jobs()
    assert driver.project.dataset.table.row_count == 31


def test_pasted_cells_are_a_new_project_that_is_not_saved(driver):
    driver.paste_text("x\ty\n1.5\t2\n2.5\t4.5\n3\t7\n")
    assert driver.project.dataset.table.names == ("x", "y")
    assert driver.document.is_modified


def test_the_sample_series_opens_ready_to_forecast(driver):
    driver.click_button(driver.page.samples.tiles["Sunspots"])
    driver.wait_for_jobs()
    assert driver.window.top_bar.task_selector.value == "forecast" and not driver.document.is_modified


def test_an_example_opens_as_a_copy_with_its_notes(driver):
    title, tile = next(iter(driver.page.lessons.tiles.items()))
    driver.click_button(tile)
    driver.wait_for_jobs()
    assert all(line in driver.get_visible_text() for line in driver.project.notes.splitlines()), title
    assert driver.document.path is None and not preferences.get_recent_files()
    assert not preferences.get_last_directory().is_relative_to(get_resource_path("projects"))


def test_missing_recent_file_shows_error_and_is_removed_from_list(driver):
    path = driver.directory / "gone.csv"
    shutil.copy(get_sample_path("iris"), path)
    driver.open_source(path)
    path.unlink()
    driver.click_button(driver.navigate_to("start").recent.tiles["gone.csv"])
    driver.wait_for_jobs()
    assert "Could not read" in driver.message
    assert preferences.get_recent_files() == []


CRASH_SCRIPT = """
import os, sys
from pathlib import Path
from PySide6.QtWidgets import QApplication
from neurosim.gui.app import open_window

application = QApplication([])
window = open_window(Path(sys.argv[1]))
def wait_for_jobs():
    while not window.context.jobs.is_idle:
        application.processEvents()
wait_for_jobs()
window.document.update_settings(seed=41)
window.autosave_manager.write_autosave()
wait_for_jobs()
os._exit(9)
"""


def test_autosave_is_recoverable_after_crash(driver):
    assert (
        subprocess.run([sys.executable, "-c", CRASH_SCRIPT, get_sample_path("iris")], timeout=120).returncode
        == 9
    )
    driver.open_window()
    assert 'your work on "iris"' in driver.window.recovery_banner.label.text()
    driver.click_button("Recover")
    driver.wait_for_jobs()
    assert driver.project.settings.seed == 41 and driver.document.is_modified
    assert len(list(preferences.get_data_directory().glob("recovery/*/*.h5"))) == 1
    save_project(driver)
    assert list(preferences.get_data_directory().glob("recovery/*")) == []


def test_each_window_has_separate_autosave(driver):
    for seed in (1, 2):
        assert driver.window.recovery_banner.isHidden()
        driver.open_source("iris", seed=seed)
        driver.window.autosave_manager.write_autosave()
        driver.wait_for_jobs()
        driver.open_window()
    driver.windows[0].release_resources()
    (autosave_path,) = preferences.get_data_directory().glob("recovery/*/*.h5")
    assert run_to_completion(load_project(autosave_path)).settings.seed == 2
