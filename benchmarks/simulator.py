"""Frame rate of the Train page during training, and the time from a weight drag to the repainted window."""

import os
import tempfile
import time
from collections.abc import Callable
from statistics import median, quantiles

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import numpy as np
from PySide6.QtCore import QEvent, QEventLoop, QObject, QPoint, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from neurosim import api
from neurosim.gui.app import open_window
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.page_registry import PageKey
from neurosim.gui.pages.train.page import TrainPage
from neurosim.simulator.editable_network import ParameterRef

MEASURED_SECONDS, DRAG_STEP_COUNT = 4, 40


class FrameCounter(QObject):
    """Counts the repaints of the diagram that show new neuron responses."""

    def __init__(self, page: TrainPage) -> None:
        super().__init__(page)
        self._session, self._frame, self.frame_count = page.session, page.session.frame, 0
        page.diagram.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Paint and self._session.frame is not self._frame:
            self._frame, self.frame_count = self._session.frame, self.frame_count + 1
        return False


def wait_until(condition: Callable[[], object], interval_milliseconds: int = 10) -> None:
    loop, timer = QEventLoop(), QTimer(interval=interval_milliseconds)
    timer.timeout.connect(lambda: condition() and loop.quit())
    timer.start()
    loop.exec()
    timer.stop()


def measure_frame_rate(page: TrainPage, counter: FrameCounter, steps_per_second: float) -> str:
    page.context.training.start_training(skip_duration_check=True, steps_per_second=steps_per_second)
    job = page.context.jobs.find_job(JobKind.TRAIN)
    first_count = counter.frame_count
    wait_until(lambda: job.training_position and counter.frame_count > first_count + 1)
    first_count, start, cpu_start = counter.frame_count, time.perf_counter(), time.thread_time()
    wait_until(lambda: time.perf_counter() - start > MEASURED_SECONDS)
    frame_count, seconds = counter.frame_count - first_count, time.perf_counter() - start
    cpu_milliseconds = 1000 * (time.thread_time() - cpu_start) / max(1, frame_count)
    job.request_stop()
    wait_until(lambda: page.context.jobs.is_idle)
    return f"{frame_count / seconds:.1f} frames/s, {cpu_milliseconds:.0f} ms of GUI thread CPU per frame"


def measure_drag(page: TrainPage) -> str:
    """Time each mouse move until the repaint that follows it, and until the fit has caught up."""
    point = page.diagram.drawing.find_parameter_line(ParameterRef(0, 2, 0, 0)).pointAt(0.3).toPoint()
    QTest.mousePress(page.diagram, Qt.MouseButton.LeftButton, pos=point)
    repaint_times, cpu_times, fit_times = [], [], []
    for offset in range(5, 5 + DRAG_STEP_COUNT):
        start, cpu_start = time.perf_counter(), time.thread_time()
        QTest.mouseMove(page.diagram, point - QPoint(0, offset))
        QApplication.processEvents()
        repaint_times.append(1000 * (time.perf_counter() - start))
        cpu_times.append(1000 * (time.thread_time() - cpu_start))
        assert page.session.has_uncommitted_edit, f"the press at {point} hit no weight"
        if page.session.frame.request.network is not page.session.network:
            wait_until(lambda: page.session.frame.request.network is page.session.network, 1)
            QApplication.processEvents()
        fit_times.append(1000 * (time.perf_counter() - start))
    QTest.mouseRelease(page.diagram, Qt.MouseButton.LeftButton, pos=point)
    wait_until(lambda: page.context.jobs.is_idle)
    return (
        f"repainted in {median(repaint_times):.0f} ms (CPU {median(cpu_times):.0f}, "
        f"90th percentile {quantiles(repaint_times, n=10)[-1]:.0f}), "
        f"with fit and errors in {median(fit_times):.0f} ms"
    )


def build_table(row_count: int, input_count: int) -> dict[str, np.ndarray]:
    inputs = np.random.default_rng(0).normal(size=(input_count, row_count))
    return {f"x{index + 1}": values for index, values in enumerate(inputs)} | {
        "y": np.sin(2 * inputs[0]) * inputs[1]
    }


def main() -> None:
    options = {"target": "y", "epochs": 1_000_000, "check_every": 20, "test": "none"}
    workloads = {
        "2-8-8-1, 300 rows": api.prepare(
            build_table(300, 2), hidden=(8, 8), activation=("tanh",), members=1, **options
        ),
        "100-64-64-1, 8 members, 2,000 rows": api.prepare(build_table(2000, 100), hidden=(64, 64), **options),
    }
    application, window = QApplication([]), open_window(None)
    window.resize(1366, 768)
    # Otherwise the window builds its other pages during the first measurements.
    for key in PageKey:
        window.get_page(key).ensurePolished()
    page = window.get_page(PageKey.TRAIN)
    counter = FrameCounter(page)
    for name, project in workloads.items():
        window.context.document.open_project(project)
        window.context.navigation.navigate_to(PageKey.TRAIN)
        print(name)
        print("  250 batches/s:", measure_frame_rate(page, counter, 250))
        print("  full speed:   ", measure_frame_rate(page, counter, np.inf))
        print("  weight drag:  ", measure_drag(page))
    window.release_resources()
    application.quit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["NEUROSIM_HOME"] = home
        main()
