"""Benchmark permutation importance, what-if latency and pruning: `python -m benchmarks.explain`.

Times are CPU seconds on one thread.
"""

import os
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.inspection import permutation_importance
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from neurosim import api
from neurosim.core.arrays import Array
from neurosim.core.files import get_resource_path
from neurosim.core.progress import run_to_completion
from neurosim.gui.page_registry import PageKey
from neurosim.inspection.permutation_importance import compute_permutation_importance
from neurosim.model_selection.evaluation import evaluate_run
from neurosim.project.project import Project
from neurosim.project.run import Run
from neurosim.pruning.workflow import build_pruned_run, prune_run
from neurosim.settings.pruning import PruningConfig

REPEATS, SEED_COUNT = 5, 6


def measure_min_seconds(function: Callable[[], object], repeat_count: int = 3) -> float:
    times = []
    for _ in range(repeat_count):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def generate_columns(row_count: int, input_count: int, seed: int = 0) -> dict[str, Array]:
    """Generate columns in which three inputs are informative and the rest are noise."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (input_count, row_count))
    y = np.sin(1.5 * x[0]) + 0.5 * x[1] ** 2 + 0.5 * x[2] + rng.normal(0, 0.2, row_count)
    return {f"x{index}": values for index, values in enumerate(x)} | {"y": y}


def compare_permutation_importance(row_count: int, input_count: int) -> None:
    """Compare with scikit-learn on a 64-64 ReLU network, with the same test rows and repeat count."""
    columns = generate_columns(2 * row_count, input_count)
    network = {"hidden": (64, 64), "activation": "relu", "members": 1, "epochs": 5}
    project = api.train(columns, "y", test="holdout", test_share=0.5, **network)
    neurosim_seconds, ratios = (
        measure_min_seconds(
            lambda: run_to_completion(compute_permutation_importance(project.get_run(), REPEATS))
        ),
        [],
    )
    for dtype in (np.float64, np.float32):
        cells = np.column_stack(list(columns.values()))[project.get_run().out_of_fold.rows].astype(dtype)
        x, y = cells[:, :-1].copy(), cells[:, -1].copy()
        with warnings.catch_warnings(action="ignore"):
            peer = MLPRegressor(hidden_layer_sizes=(64, 64), max_iter=5).fit(x, y)
        options = {"n_repeats": REPEATS, "scoring": "neg_root_mean_squared_error"}
        ratios.append(
            measure_min_seconds(partial(permutation_importance, peer, x, y, **options)) / neurosim_seconds
        )
    print(
        f"Importance, {row_count:,} rows × {input_count} inputs: {neurosim_seconds:.3f} s, "
        f"{ratios[0]:.1f}x as fast as "
        f"scikit-learn ({ratios[1]:.1f}x when its table is single precision)"
    )


def measure_slider_latency(name: str, project: Project) -> None:
    """Measure the time from a slider move until the prediction, visible curves and plot are painted."""
    from PySide6.QtWidgets import QApplication

    from neurosim.gui.main_window.window import MainWindow

    window = MainWindow()
    window.resize(1366, 768)
    window.show()
    window.document.open_project(project)
    page = window.get_page("explain")
    page.view_selector.set_value("what if")
    window.context.navigation.navigate_to(PageKey.EXPLAIN)
    while QApplication.processEvents() or page.what_if.state is None:
        time.sleep(0.01)
    controls = list(page.what_if.feature_controls.values())[:6]
    slider = max((control.slider for control in controls), key=lambda candidate: candidate.maximum())

    def move_slider(position: int) -> None:
        slider.setValue(position)
        for _ in range(3):
            QApplication.processEvents()

    for plot in ("curve", "surface"):
        page.what_if.plot_type_selector.buttons[plot].click()
        positions = [7 * step % (slider.maximum() + 1) for step in range(41)]
        times = 1000 * np.array(
            [measure_min_seconds(partial(move_slider, position), 1) for position in positions][1:]
        )
        median_ms, p95_ms = np.percentile(times, [50, 95])
        print(f"What-if drag, {name}, {plot}: median {median_ms:.0f} ms, 95% within {p95_ms:.0f} ms")
    window.release_resources()


def build_simplified_run(project: Project) -> Run:
    return run_to_completion(
        build_pruned_run(project.get_run(), run_to_completion(prune_run(project.get_run(), PruningConfig())))
    )


def measure_pruning_across_seeds() -> None:
    iris, exact_match_count, started = [], 0, time.process_time()
    for seed in range(SEED_COUNT):
        pruned_run = build_simplified_run(
            api.train(get_resource_path("resources", "samples", "iris.csv"), seed=seed)
        )
        iris.append(
            f"{pruned_run.pruning_provenance.parameter_count} at "
            f"{1 - evaluate_run(pruned_run).error.value:.1%}"
        )
        pruned_run = build_simplified_run(
            api.train(generate_columns(400, 10, seed), "y", test="holdout", seed=seed)
        )
        exact_match_count += [column.name for column in pruned_run.effective_experiment.inputs] == [
            "x0",
            "x1",
            "x2",
        ]
    print(f"Simplify, iris: weights and accuracy {', '.join(iris)}")
    print(
        f"Simplify, 3 real and 7 noise inputs: ends with the 3 for {exact_match_count} of {SEED_COUNT} seeds"
    )
    print(
        f"Training, simplifying and testing took {(time.process_time() - started) / SEED_COUNT / 2:.1f} s "
        f"a table"
    )


def main() -> None:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as home_directory:
        os.environ["NEUROSIM_HOME"] = home_directory
        for row_count, input_count in ((300, 10), (5000, 20), (2000, 200)):
            compare_permutation_importance(row_count, input_count)
        measure_pruning_across_seeds()
        from PySide6.QtWidgets import QApplication

        application = QApplication([])
        fast_settings = {"test": "holdout", "epochs": 5}
        measure_slider_latency("10 inputs", api.train(generate_columns(1000, 10), "y", **fast_settings))
        measure_slider_latency("1,000 inputs", api.train(generate_columns(500, 1000), "y", **fast_settings))
        measure_slider_latency(
            "digits",
            api.train(
                get_resource_path("resources", "samples", "digits.csv"), task="classes", **fast_settings
            ),
        )
        application.quit()


if __name__ == "__main__":
    main()
