"""Tests of background jobs: pause, step, stop and cancelled results."""

import threading
import time

from neurosim import operations
from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, StopRequested, wrap_blocking_call
from neurosim.gui.jobs.kind import JobKind


def count_until_stopped(sent_values):
    """Append each sent value to `sent_values` until stopped, then return their count."""
    try:
        while True:
            sent_values.append((yield Progress("Counting", 0.5, len(sent_values))))
            time.sleep(0.001)
    except StopRequested:
        return len(sent_values)


def test_job_pauses_steps_resumes_and_returns_partial_result(driver):
    sent_values, results = [], []
    job = driver.context.jobs.start_job("Counting", count_until_stopped(sent_values), results.append)
    driver.wait_until(
        lambda: driver.window.status_bar.stage_label.text().startswith("Counting") and sent_values
    )
    job.request_step()
    job.request_step()
    driver.wait_until(lambda: sent_values.count(True) == 2)
    count_at_pause = len(sent_values)
    driver.qtbot.wait(20)
    assert len(sent_values) == count_at_pause
    job.request_resume()
    driver.wait_until(lambda: len(sent_values) > count_at_pause)
    job.request_pause()
    driver.click_button("Stop")
    driver.wait_for_jobs()
    assert results == [len(sent_values)]
    assert not driver.window.status_bar.stop_button.isVisible()


def test_result_callback_runs_on_gui_thread(driver):
    threads = []
    steps = wrap_blocking_call("", threading.get_ident)
    driver.context.jobs.start_silent_job(
        JobKind.COPY_TABLE, steps, lambda worker: threads.extend([worker, threading.get_ident()])
    )
    driver.wait_for_jobs()
    assert threads[0] != threads[1] == threading.get_ident()


def test_silent_job_is_canceled_by_later_job_of_same_kind(driver):
    results = []
    driver.context.jobs.start_silent_job(
        JobKind.COPY_TABLE, wrap_blocking_call("", lambda: "old"), results.append
    ).wait()
    driver.context.jobs.start_silent_job(
        JobKind.COPY_TABLE, wrap_blocking_call("", lambda: "new"), results.append
    )
    assert driver.context.jobs.foreground_job is None
    driver.wait_for_jobs()
    assert results == ["new"]


def test_finished_run_is_not_added_to_next_project(driver):
    driver.open_source("wine")
    other_project = driver.project
    driver.open_source("iris", hidden=(2,), members=1, epochs=2, folds=2)
    driver.context.training.start_training()
    driver.context.jobs.foreground_job.wait()
    driver.document.open_project(other_project)
    driver.wait_for_jobs()
    assert driver.project.runs == ()


def test_user_error_is_shown_and_project_is_unchanged(driver):
    def raise_user_error():
        raise UserError("No <b>such</b> thing.")

    driver.open_source("iris")
    original_project = driver.project
    driver.context.jobs.start_job("Trying", wrap_blocking_call("", raise_user_error), print)
    driver.wait_for_jobs()
    assert driver.message == "No <b>such</b> thing."
    assert driver.project is original_project


def test_long_job_requires_confirmation(driver, monkeypatch):
    monkeypatch.setattr(operations, "estimate_job_seconds", lambda *_: 1800.0)
    driver.open_source("iris")
    assert driver.run_training(quick=True) is None
    assert driver.message == "This will take about 30 min."
    driver.click_button("Start anyway")
    driver.wait_for_jobs()
    assert driver.document.run.is_complete
    assert driver.message == ""


def test_closing_while_training_ends_the_thread(driver):
    driver.open_source("iris", epochs=1_000_000)
    driver.context.training.start_training(skip_duration_check=True)
    job = driver.context.jobs.foreground_job
    driver.stub_question_dialog("Don't save")
    driver.window.close()
    driver.wait_until(driver.window.isHidden)
    assert job.isFinished()
