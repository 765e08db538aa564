"""Application startup."""

import gc
import logging
import signal
import sys
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication

from neurosim.gui.main_window.window import MainWindow
from neurosim.gui.page_registry import PAGES
from neurosim.gui.preferences import get_log_path

# With the default GIL switch interval of 5 ms, a worker that makes small NumPy calls starves the GUI thread
# for 0.3 s. Windows truncates the interval to whole milliseconds, and at 0 the waiting threads spin.
_GIL_SWITCH_INTERVAL_SECONDS = 0.001 if sys.platform == "win32" else 0.0005
_GC_INTERVAL_MILLISECONDS = 500
_PAGE_BUILD_INTERVAL_MILLISECONDS = 60


class MainThreadGarbageCollector(QTimer):
    """Runs garbage collection on the GUI thread only: freeing a widget in a worker crashes Qt."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        gc.disable()
        self.timeout.connect(self._collect_garbage)
        self.start(_GC_INTERVAL_MILLISECONDS)

    def _collect_garbage(self) -> None:
        is_over_threshold = [
            count > threshold for count, threshold in zip(gc.get_count(), gc.get_threshold(), strict=True)
        ]
        if any(is_over_threshold):
            gc.collect(2 if is_over_threshold[2] else 1 if is_over_threshold[1] else 0)


class ExceptionHook(QObject):
    """Logs uncaught exceptions from any thread and shows them as a message in the window."""

    _exception_caught = Signal(object)

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        with suppress(OSError):
            get_log_path().parent.mkdir(parents=True, exist_ok=True)
            log_handler = RotatingFileHandler(
                get_log_path(), maxBytes=1_000_000, backupCount=1, encoding="utf-8", delay=True
            )
            log_handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
            logging.getLogger("neurosim").addHandler(log_handler)
        self._exception_caught.connect(
            window.context.messages.report_error, Qt.ConnectionType.QueuedConnection
        )
        sys.excepthook = self._handle_exception

    def _handle_exception(
        self, exception_type: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        self._exception_caught.emit(error)


class PagePreloader(QTimer):
    """Builds one page per timer tick while no job runs, so that none is built during training."""

    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._pending_page_keys = window, list(PAGES)
        self.timeout.connect(self._build_next_page)
        self.start(_PAGE_BUILD_INTERVAL_MILLISECONDS)

    def _build_next_page(self) -> None:
        if not self._pending_page_keys:
            self.stop()
            # Existing objects live as long as the window, so exclude them from later collections.
            gc.freeze()
        elif self._window.context.jobs.foreground_job is None:
            self._window.get_page(self._pending_page_keys.pop(0)).ensurePolished()


class Application(QApplication):
    """Reports the files that Finder sends on macOS, which are events and not command-line arguments."""

    file_requested = Signal(object)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent):
            self.file_requested.emit(Path(event.file()))
            return True
        return super().event(event)


def open_window(path: Path | None) -> MainWindow:
    """Show the main window and open `path` if it is not None. Requires a QApplication."""
    sys.setswitchinterval(_GIL_SWITCH_INTERVAL_SECONDS)
    window = MainWindow()
    MainThreadGarbageCollector(window)
    ExceptionHook(window)
    PagePreloader(window)
    window.show()
    if path is not None:
        window.context.files.open_source(path)
    return window


def launch_application(path: Path | None) -> int:
    """Run the event loop and return its exit code. `path` is an optional table or project file."""
    application = Application(sys.argv[:1])
    application.setApplicationName("neurosim")
    application.setDesktopFileName("neurosim")
    # SIGINT terminates the process immediately and leaves the autosave file in place.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    window = open_window(path)
    application.file_requested.connect(lambda file_path: window.context.files.open_source(file_path))
    application.setWindowIcon(window.windowIcon())
    return application.exec()
