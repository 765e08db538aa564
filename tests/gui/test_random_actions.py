"""Seeded GUI fuzz test. NEUROSIM_ACTIONS sets the action count and NEUROSIM_SEED the seed."""

import gc
import os
import random
import time
import tracemalloc
import weakref

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QSlider,
    QTabBar,
)

from neurosim.gui import dialogs
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.main_window.tab_order import iter_tab_stops
from neurosim.gui.page_registry import SIDEBAR_PAGE_KEYS
from tests.gui.driver import FAST_SETTINGS, LEFT_BUTTON, get_sample_path

SAMPLE_NAMES = ("iris", "heart_disease", "diabetes_progression", "penguins", "sunspots")


class GuiFuzzer:
    """Performs random actions, and waits for a job only as part of an action."""

    def __init__(self, driver, monkeypatch):
        self.driver, self.random = driver, random.Random(int(os.environ.get("NEUROSIM_SEED", 1)))
        self.path = driver.directory / "wander.h5"
        monkeypatch.setattr(
            dialogs,
            "ask_question",
            lambda _, __, ___, choices: self.random.choice([*[*choices.values()] * 3, None]),
        )
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *a: (self._get_save_path(a[2]), ""))
        monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(self._pick_sample_path()), ""))
        monkeypatch.setattr(QDialog, "exec", lambda _: 0)

    def _pick_sample_path(self):
        return get_sample_path(self.random.choice(SAMPLE_NAMES))

    def _get_save_path(self, suggested):
        return str(self.path.with_suffix("." + suggested.rpartition(".")[2]))

    def load_sample(self):
        self.driver.window.context.files.open_source(self._pick_sample_path())
        self.driver.wait_until(lambda: not self.driver.context.jobs.find_job(JobKind.READ))
        self.driver.document.update_settings(**FAST_SETTINGS)
        self.driver.document.update_settings(project_field="search", largest=3, budget=1)

    def edit_settings(self):
        pick = self.random.choice
        self.driver.document.update_settings(
            hidden=pick([(), (2,), (3, 2)]), test=pick(["auto", "holdout", "none"])
        )

    def start_training(self):
        self.driver.press_keys("Ctrl+Return")
        if self.random.random() < 0.7:
            # Earlier actions may have configured a long training run.
            deadline = time.monotonic() + 0.5
            self.driver.wait_until(
                lambda: not self.driver.context.jobs.is_training or time.monotonic() > deadline
            )

    def press_shortcut(self):
        self.driver.press_keys(
            self.random.choice(["Esc", "Ctrl+Z", "Ctrl+Z", "Ctrl+Shift+Z", "Ctrl+S", "Ctrl+S"])
        )

    def reopen_project(self):
        if self.path.exists():
            self.driver.window.context.files.open_source(self.path)

    def navigate_to_random_page(self):
        self.driver.context.navigation.navigate_to(self.random.choice(SIDEBAR_PAGE_KEYS[1:]))

    def activate_random_control(self):
        """Operate a random control of the page (85%) or of the whole window (15%)."""
        container = self.driver.page if self.random.random() < 0.85 else self.driver.window.centralWidget()
        control = self.random.choice([None, *iter_tab_stops(container)])
        if isinstance(control, QAbstractButton) and not getattr(control, "menu", bool)():
            control.click()
        elif isinstance(control, QComboBox | QTabBar | QSlider):
            key = self.random.choice([Qt.Key.Key_Down, Qt.Key.Key_Up, Qt.Key.Key_Right, Qt.Key.Key_End])
            self.driver.qtbot.keyClick(control, key)
        elif isinstance(control, QAbstractItemView):
            position = control.visualRect(control.model().index(self.random.randrange(3), 0)).center()
            self.driver.qtbot.mouseClick(control.viewport(), LEFT_BUTTON, pos=position)

    def run_random_action(self):
        actions = (
            self.load_sample,
            self.reopen_project,
            self.edit_settings,
            self.start_training,
            self.press_shortcut,
            self.navigate_to_random_page,
            self.activate_random_control,
        )
        self.random.choices(actions, (1, 1, 2, 4, 4, 8, 25))[0]()
        QApplication.processEvents()
        # Stop jobs, such as searches, that could outlast the test.
        for job in self.driver.context.jobs.foreground_jobs:
            if job.is_paused or (job.kind not in ("save", "read") and self.random.random() < 0.3):
                job.request_stop()
        assert "went wrong inside" not in self.driver.message


def test_random_actions_raise_no_error_and_leak_no_thread_or_project(driver, monkeypatch):
    fuzzer, tables = GuiFuzzer(driver, monkeypatch), weakref.WeakSet()
    fuzzer.load_sample()
    for _ in range(int(os.environ.get("NEUROSIM_ACTIONS", 200))):
        fuzzer.run_random_action()
        if driver.project is not None:
            tables.add(driver.project.dataset.table)

    driver.document.open_project(None)
    driver.wait_for_jobs()
    gc.collect()
    # Each page may still reference the last table that it displayed.
    assert len(tables) <= len(SIDEBAR_PAGE_KEYS)

    fuzzer.load_sample()
    driver.document.update_settings(epochs=1_000_000)
    driver.context.training.start_training(skip_duration_check=True)
    job = driver.context.jobs.foreground_job
    monkeypatch.setattr(dialogs, "ask_question", lambda *question: [*question[-1].values()][-1])
    driver.window.close()
    driver.wait_until(driver.window.isHidden)
    assert job.isFinished() and driver.context.jobs.is_idle


def test_repeated_workflow_does_not_leak_memory(driver):
    def measure_memory_after_workflow():
        driver.open_source("penguins")
        driver.run_training(quick=True)
        for page in SIDEBAR_PAGE_KEYS:
            driver.navigate_to(page)
        driver.document.open_project(None)
        driver.wait_for_jobs()
        gc.collect()
        return tracemalloc.get_traced_memory()[0], len(QApplication.allWidgets())

    measure_memory_after_workflow()  # builds the pages
    tracemalloc.start()
    try:
        # The first traced workflow replaces objects that the pages allocated before tracing started.
        _, (before, widgets_before), (after, widgets_after) = (
            measure_memory_after_workflow() for _ in range(3)
        )
    finally:
        tracemalloc.stop()
    assert after - before < 100_000 and widgets_after <= widgets_before
