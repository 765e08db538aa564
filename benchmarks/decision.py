"""The time of one step of a threshold drag on the Decide page, including the repaint, on 100,000 test rows.

Run it on a display, or under `xvfb-run -a`.
"""

import time

import numpy as np
from PySide6.QtWidgets import QApplication

import neurosim
from benchmarks.honesty.kinds.probabilities import simulate_table
from neurosim.gui.app import open_window
from neurosim.gui.page_registry import PageKey

ROW_COUNT = 100_000


def main() -> None:
    columns, _ = simulate_table(np.random.default_rng(0), ROW_COUNT, 2)
    project = neurosim.train(columns, "kind", preset="linear", test="kfold", folds=2, costs={("k1", "k0"): 7})
    application = QApplication([])
    window = open_window(None)
    window.resize(1366, 768)
    window.context.document.open_project(project)
    window.context.navigation.navigate_to(PageKey.DECIDE)
    page, settled_time = window.get_page(PageKey.DECIDE), time.perf_counter() + 3
    while page.analysis is None or time.perf_counter() < settled_time:
        application.processEvents()
        time.sleep(0.01)
    page.slider.setSliderDown(True)
    durations = []
    for value in range(10, 1000, 10):
        start = time.perf_counter(), time.process_time()
        page.slider.setValue(value)
        # The first pass lays out the changed widgets, and the second paints them.
        application.processEvents()
        application.processEvents()
        durations.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    for name, seconds in zip(("elapsed", "CPU"), np.transpose(durations), strict=True):
        median, percentile_95 = 1000 * np.quantile(seconds, [0.5, 0.95])
        print(f"{name}: median {median:.1f} ms, 95th percentile {percentile_95:.1f} ms")
    window.close()


if __name__ == "__main__":
    main()
