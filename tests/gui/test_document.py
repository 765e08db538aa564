"""Tests of the undo stack shared by data, settings and runs."""

from neurosim.gui.undo_stack import MAX_UNDO_COUNT, UndoStack
from neurosim.presentation.diagnostics import ActionKind, SuggestedAction


def test_undo_stack_drops_redo_entries_on_push_and_limits_its_length():
    undo_stack = UndoStack(0)
    for value in range(1, 3 * MAX_UNDO_COUNT):
        undo_stack.push_state(f"Set {value}", value)
    undo_stack.move_index(-2)
    undo_stack.push_state("Other", -1)
    assert (undo_stack.undo_description, undo_stack.redo_description) == ("Other", None)
    undo_stack.move_index(-10 * MAX_UNDO_COUNT)
    assert 0 < undo_stack.state < 2 * MAX_UNDO_COUNT
    assert undo_stack.undo_description is None


def test_slider_drag_merges_into_one_undo_entry(driver):
    driver.open_source("iris")
    document = driver.document
    for drag in ((0.1, 0.2, 0.3), (0.4, 0.5)):
        for value in drag:
            document.update_settings(merge_key="slider", threshold=value)
        document.end_merge()
    assert driver.window.menus.commands["undo"].text() == "Undo: Change confidence threshold"
    driver.press_keys("Ctrl+Z")
    assert driver.project.settings.threshold == 0.3
    driver.press_keys("Ctrl+Z")
    assert driver.project.settings.threshold == 0
    assert not document.is_modified
    driver.press_keys("Ctrl+Shift+Z")
    assert driver.project.settings.threshold == 0.3


def test_attached_result_adds_no_undo_entry_and_survives_undo(driver):
    driver.open_source("iris")
    run = driver.run_training(quick=True)
    driver.document.update_settings(seed=1)
    driver.document.attach_results(run, title="kept")
    driver.document.undo_edit()
    assert (driver.project.settings.seed, driver.document.run.title) == (0, "kept")


def test_undone_run_number_and_results_are_not_reused(driver):
    driver.open_source("iris")
    first_run = driver.run_training(quick=True)
    driver.document.undo_edit()
    assert driver.run_training().number == 2
    driver.document.attach_results(first_run, title="late")
    assert driver.document.run.title == ""


def test_edits_during_training_persist_and_mark_run_stale(driver):
    driver.open_source("iris", hidden=(2,), members=1, epochs=2, folds=2)
    driver.context.training.start_training()
    driver.document.update_settings(hidden=(5,))
    driver.wait_for_jobs()
    assert driver.project.settings.hidden == (5,)
    assert driver.project.list_changes() == ("Hidden neurons changed from 2 to 5.",)


def test_invalid_setting_is_rejected_without_undo_entry(driver):
    driver.open_source("iris")
    assert not driver.document.update_settings(folds=1)
    assert "Folds must be a whole number from 2" in driver.message
    assert driver.document.undo_stack.undo_description is None
    assert driver.document.update_settings(folds=2) and not driver.message


def test_suggested_action_updates_settings_and_trains(driver):
    driver.open_source("iris")
    driver.run_training(quick=True)
    driver.context.training.apply_suggested_action(
        SuggestedAction("Continue", ActionKind.TRAIN, {"epochs": 20})
    )
    driver.wait_for_jobs()
    assert (driver.document.run.number, driver.document.run.effective_experiment.settings.epochs) == (2, 20)
    driver.context.training.apply_suggested_action(SuggestedAction("Check the data", ActionKind.SHOW_DATA))
    assert driver.window.sidebar.page_list.currentItem().text() == "Data"


def test_undoing_any_edit_that_added_runs_does_not_free_their_numbers(driver):
    driver.open_source("iris")
    driver.run_training(quick=True)
    document, run = driver.document, driver.document.run
    document.edit_project("Compare interpreters", lambda project: project.with_run(run).with_run(run))
    document.undo_edit()
    document.add_run(run)
    assert [stored_run.number for stored_run in document.project.runs] == [1, 4]


def test_restoring_saved_run_does_not_mark_project_modified(driver, tmp_path):
    driver.open_source("iris")
    driver.run_training(quick=True)
    driver.run_training(hidden=(2,))
    driver.stub_file_dialog(tmp_path / "iris.h5")
    driver.press_keys("Ctrl+S")
    driver.wait_for_jobs()
    driver.document.restore_run(1)
    assert not driver.document.is_modified
    driver.document.update_settings(hidden=(3,))
    driver.document.restore_run(2)
    assert driver.document.is_modified
