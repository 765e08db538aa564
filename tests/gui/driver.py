"""Test driver that operates the real main window through input events."""

import gc
import time
from pathlib import Path

from PySide6.QtCore import QCoreApplication, QEvent, QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QCheckBox,
    QFileDialog,
    QLabel,
    QLineEdit,
    QWidget,
)

from neurosim.core.files import get_resource_path
from neurosim.gui import dialogs
from neurosim.gui.jobs.job import Job
from neurosim.gui.main_window.window import MainWindow
from neurosim.gui.theme import get_theme

LEFT_BUTTON = Qt.MouseButton.LeftButton
# Settings under which Train & test takes a few hundredths of a second.
FAST_SETTINGS = {"hidden": (4,), "members": 1, "epochs": 15, "folds": 3}


def get_sample_path(name):
    return get_resource_path("resources", "samples", f"{name}.csv")


class WindowDriver:
    def __init__(self, qtbot, monkeypatch, directory):
        self.qtbot, self.directory = qtbot, directory
        self.windows, self.questions = [], []
        self._stubbed_paths, self._stubbed_responses = [], []
        monkeypatch.setattr(QFileDialog, "getOpenFileName", self._pop_stubbed_path)
        monkeypatch.setattr(QFileDialog, "getSaveFileName", self._pop_stubbed_path)
        monkeypatch.setattr(dialogs, "ask_question", self._pop_stubbed_response)
        # As in the application: garbage-collecting a widget in a worker thread crashes Qt.
        gc.disable()
        self.open_window()

    def open_window(self):
        """Open another window and make it the active one."""
        self.window = MainWindow()
        self.context, self.document = self.window.context, self.window.document
        self.windows.append(self.window)
        self.window.resize(1366, 768)
        self.window.show()
        self.window.activateWindow()
        QApplication.processEvents()
        return self.window

    def close_windows(self):
        for window in self.windows:
            window.release_resources()
            window.deleteLater()
        self.windows.clear()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        get_theme().set_mode("system")
        get_theme().set_text_scale(1.0)
        # Garbage collection was disabled, so this test's objects are all in generation 0.
        running_job_kinds = [
            instance.kind
            for instance in gc.get_objects(0)
            if type(instance) is Job and not instance.has_ended
        ]
        gc.collect(0)
        gc.enable()
        assert not running_job_kinds, f"jobs are still running: {running_job_kinds}"

    @property
    def project(self):
        return self.document.project

    @property
    def page(self):
        return self.window.get_page(self.context.navigation.page_key)

    @property
    def message(self):
        """The text of the message banner, or "" if it is hidden."""
        return self.window.message_banner.label.text() if self.window.message_banner.isVisible() else ""

    def stub_file_dialog(self, path):
        """Make the next file dialog return `path`; None cancels it."""
        self._stubbed_paths.append(path)
        return path

    def stub_question_dialog(self, response):
        """Make the next message box return `response`; None cancels it."""
        self._stubbed_responses.append(response)

    def _pop_stubbed_path(self, *_):
        return str(self._stubbed_paths.pop(0) or ""), ""

    def _pop_stubbed_response(self, _, question, detail, choices):
        self.questions.append(question)
        assert self._stubbed_responses, f"unexpected question: {question}"
        label = self._stubbed_responses.pop(0)
        return None if label is None else choices[label]

    def wait_until(self, condition, timeout_seconds=90):
        deadline = time.monotonic() + timeout_seconds
        while QApplication.processEvents() or not condition():
            assert time.monotonic() < deadline, f"{condition!r} is still false after {timeout_seconds=}"
            time.sleep(0.004)
        QApplication.processEvents()  # Show and lay out the widgets that the last result added.
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def wait_for_jobs(self):
        """Wait until all jobs have ended. Fail if one raised an unexpected exception."""
        self.wait_until(lambda: self.context.jobs.is_idle)
        assert "went wrong inside" not in self.message

    def open_source(self, table, **settings):
        """Open a sample name, a path or a `Dataset`, then apply `settings`."""
        if isinstance(table, str | Path):
            self.stub_file_dialog(get_sample_path(table) if isinstance(table, str) else table)
            self.click_button(self.window.top_bar.tool_buttons["open"])
        else:
            self.context.files.open_source(table)
        self.wait_for_jobs()
        if settings:
            assert self.document.update_settings(**settings), self.message

    def run_training(self, quick=False, **settings):
        """Click Train & test, wait for the job and return the run."""
        assert self.document.update_settings(**(FAST_SETTINGS if quick else {}) | settings), self.message
        self.click_button(self.window.top_bar.train_button)
        self.wait_for_jobs()
        return self.document.run

    def navigate_to(self, key):
        page_list = self.window.sidebar.page_list
        page_list.scrollToItem(page_list.page_items[key])
        position = page_list.visualItemRect(page_list.page_items[key]).center()
        QTest.mouseClick(page_list.viewport(), LEFT_BUTTON, pos=position)
        self.wait_for_jobs()
        return self.page

    def find_widget(self, name, container=None, widget_type=QWidget):
        """Return the visible widget with accessible name or text `name`, searching the page first."""
        for parent in [container] if container else [self.page, self.window]:
            for widget in parent.findChildren(widget_type):
                text = widget.text().replace("&&", "&") if isinstance(widget, QAbstractButton) else None
                if widget.isVisible() and name in (text, widget.accessibleName()):
                    return widget
        raise AssertionError(f"no visible widget has {name=}")

    def click_button(self, button, container=None):
        """Click `button`, which is a widget or its text. Do not wait for jobs."""
        button = self.find_widget(button, container, QAbstractButton) if isinstance(button, str) else button
        assert button.isVisible() and button.isEnabled()
        position = button.rect().center()
        if isinstance(button, QCheckBox):
            position.setX(8)
        QTest.mouseClick(button, LEFT_BUTTON, pos=position)

    def type_text(self, name, text):
        """Type `text` into the line edit called `name` and press Enter."""
        field = self.find_widget(name, widget_type=QLineEdit)
        field.setFocus()
        field.selectAll()
        QTest.keyClick(field, Qt.Key.Key_Delete)
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)

    def press_keys(self, keys):
        """Send a key or a shortcut, such as "Ctrl+S"."""
        QTest.keySequence(QApplication.focusWidget() or self.window, QKeySequence(keys))

    def click_plot(self, plot, x, y):
        plot.canvas.grab()
        QTest.mouseClick(plot.canvas.viewport(), LEFT_BUTTON, pos=plot.canvas.map_to_pixel(x, y))

    def paste_text(self, text):
        QApplication.clipboard().setText(text)
        self.window.menus.commands["paste"].trigger()
        self.wait_for_jobs()

    def drop_file(self, path):
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(path)])
        event_arguments = (Qt.DropAction.CopyAction, mime_data, LEFT_BUTTON, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(self.window, QDragEnterEvent(QPointF(5, 5), *event_arguments))
        QApplication.sendEvent(self.window, QDropEvent(QPointF(5, 5), *event_arguments))
        self.wait_for_jobs()

    def get_visible_text(self, container=None):
        """Return the text of all visible labels in `container` (default: the current page)."""
        labels = (container or self.page).findChildren(QLabel)
        return "\n".join(label.text() for label in labels if label.isVisible() and label.text())

    def save_screenshot(self, path, dark=False):
        get_theme().set_mode("dark" if dark else "light")
        for _ in range(3):
            QApplication.processEvents()
            pixmap = self.window.grab()
        pixmap.save(str(path))
