"""Overhead of live plots: the same training with the Train page, the Network page or neither visible.

Also reports the longest event loop stall during training.
"""

import os
import tempfile
import time
from itertools import pairwise
from statistics import median

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from neurosim import api
from neurosim.core.files import get_resource_path
from neurosim.data.samples import generate_dataset
from neurosim.gui.app import open_window
from neurosim.gui.context import WindowContext
from neurosim.gui.page_registry import PageKey
from neurosim.project.project import Project

PAGES = (PageKey.START, PageKey.TRAIN, PageKey.NETWORK)
REPEATS = 3
TICK_MILLISECONDS = 10


def run_until_idle(context: WindowContext) -> float:
    """Run the event loop until idle, and return the longest gap between timer ticks during training."""
    loop, timer, ticks = QEventLoop(), QTimer(interval=TICK_MILLISECONDS), [time.perf_counter()]

    def on_tick() -> None:
        if context.jobs.is_training:
            ticks.append(time.perf_counter())
        if context.jobs.is_idle:
            loop.quit()

    timer.timeout.connect(on_tick)
    timer.start()
    loop.exec()
    timer.stop()
    return max((later - earlier for earlier, later in pairwise(ticks)), default=0.0)


def measure_training(context: WindowContext, project: Project, page: PageKey) -> tuple[float, float, float]:
    """Return the run's wall-clock seconds, the CPU seconds of all threads, and the longest stall."""
    context.document.open_project(project)
    context.navigation.navigate_to(page)
    run_until_idle(context)
    cpu_start = time.process_time()
    context.training.start_training()
    gap = run_until_idle(context)
    return context.document.run.seconds, time.process_time() - cpu_start, gap


def main() -> None:
    workloads = {
        "spirals, 2-8-8-2": api.prepare(
            generate_dataset("spirals"), hidden=(8, 8), members=1, epochs=20_000, test="none"
        ),
        "heart disease, defaults, 10-fold": api.prepare(
            get_resource_path("resources", "samples", "heart_disease.csv")
        ),
    }
    application, window = QApplication([]), open_window(None)
    window.resize(1366, 768)
    for name, project in workloads.items():
        rounds = [[measure_training(window.context, project, page) for page in PAGES] for _ in range(REPEATS)]
        print(name)
        for page_index, page in enumerate(PAGES):
            seconds, _, gaps = zip(*(measurements[page_index] for measurements in rounds), strict=True)
            wall, cpu = (
                median(
                    measurements[page_index][metric_index] / measurements[0][metric_index]
                    for measurements in rounds
                )
                for metric_index in (0, 1)
            )
            print(
                f"  {page:8} {median(seconds):5.2f} s, {wall:.2f}x the time, {cpu:.2f}x the CPU time, "
                f"longest gap {1000 * max(gaps):.0f} ms"
            )
    window.release_resources()
    application.quit()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["NEUROSIM_HOME"] = home
        main()
