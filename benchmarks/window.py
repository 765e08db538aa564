"""How soon the window is usable, how long it stalls while training, and how soon Stop and closing act.

Run it on a display, or under `xvfb-run -a`.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

LAUNCH = """
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
import neurosim.cli
from neurosim.gui.app import open_window

application = QApplication([])
window = open_window(None)
def ready():
    window.repaint()
    print("ready", flush=True)
    window.close()
QTimer.singleShot(0, ready)
application.exec()
"""
# The settings of each case. Tiny networks are the hard case: they hold the interpreter lock most.
CASES = {
    "tiny network": ("iris", {"hidden": (8, 8), "members": 1, "batch_size": 16, "epochs": 20_000}),
    "leave-one-out": ("heart_disease", {"test": "loo"}),
    "digits": ("digits", {"epochs": 2000}),
}


def print_timing(name: str, seconds: float) -> None:
    print(f"{name:52}{seconds * 1000:7.0f} ms")


def measure_launch_seconds() -> float:
    start_time = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", LAUNCH], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"ready"
        return time.perf_counter() - start_time


def measure_longest_stall(is_finished, action=lambda: None) -> float:
    """Return the longest gap between ticks of a 5 ms timer, from `action` until `is_finished()`."""
    from PySide6.QtCore import QEventLoop, QTimer

    loop, timer, ticks = QEventLoop(), QTimer(interval=5), [time.perf_counter()]

    def record_tick() -> None:
        ticks.append(time.perf_counter())
        if is_finished():
            loop.quit()

    timer.timeout.connect(record_tick)
    timer.start()
    QTimer.singleShot(0, action)
    loop.exec()
    return max(later - earlier for earlier, later in pairwise(ticks))


def make_deadline_check(seconds: float):
    deadline = time.perf_counter() + seconds
    return lambda: time.perf_counter() > deadline


def measure_case(name: str, table: str, settings: dict) -> None:
    from neurosim.core.files import get_resource_path
    from neurosim.gui.app import PagePreloader, open_window
    from neurosim.gui.page_registry import SIDEBAR_PAGE_KEYS

    window = open_window(get_resource_path("resources", "samples", f"{table}.csv"))
    context = window.context
    measure_longest_stall(lambda: context.jobs.is_idle and not window.findChild(PagePreloader).isActive())
    context.document.update_settings(**settings)
    stall = measure_longest_stall(
        make_deadline_check(3),
        lambda: context.training.start_training(navigate=True, skip_duration_check=True),
    )
    print_timing(f"{name}: longest stall while training", stall)
    assert context.jobs.is_training

    start_time = time.perf_counter()
    measure_longest_stall(lambda: not context.jobs.is_training, context.jobs.stop_job)
    print_timing(f"{name}: Stop", time.perf_counter() - start_time)

    context.training.start_training(skip_duration_check=True)
    stalls = {
        key: measure_longest_stall(
            make_deadline_check(0.4), lambda key=key: context.navigation.navigate_to(key)
        )
        for key in SIDEBAR_PAGE_KEYS
    }
    worst = max(stalls, key=stalls.get)
    print_timing(f"{name}: changing page meanwhile ({worst})", stalls[worst])

    start_time = time.perf_counter()
    window.release_resources()
    print_timing(f"{name}: closing", time.perf_counter() - start_time)


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["NEUROSIM_HOME"] = home
        if len(sys.argv) > 1:
            from PySide6.QtWidgets import QApplication

            QApplication([])
            measure_case(sys.argv[1], *CASES[sys.argv[1]])
            return
        print_timing(
            "launch to a usable window (median of 5)",
            statistics.median(measure_launch_seconds() for _ in range(5)),
        )
        sys.stdout.flush()
        # Each in a new process, so that no case finds its pages imported by another.
        for name in CASES:
            subprocess.run([sys.executable, Path(__file__), name], check=True)


if __name__ == "__main__":
    main()
