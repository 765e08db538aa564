"""The lessons on a noisy sine: overfitting, its remedies, test methods and error measures."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import neurosim
from neurosim.core.arrays import Array
from neurosim.data.editing import build_dataset
from neurosim.project.lessons import SINE_CURVE
from neurosim.project.project import Project
from scripts.examples.runs import train_runs

_TEST_ROW_COUNT = 80
_OUTLIER_INDICES = [9, 14, 17, 38, 43, 46]


def generate_noisy_sine(row_count: int, seed: int, noise: float = 0.3) -> dict[str, Array]:
    """Return one point from each of `row_count` equal intervals of x, so that x has no wide gap."""
    rng = np.random.default_rng(seed)
    x = 6 * (np.arange(row_count) + rng.random(row_count)) / row_count - 3
    y = SINE_CURVE.compute_targets(x) + rng.normal(0, noise, row_count)
    return {SINE_CURVE.input_name: x.round(3), SINE_CURVE.target_name: y.round(3)}


def _prepare_project(columns: dict[str, Array], **options: Any) -> Project:
    """Return an untrained Classic project. Unless `options` change it, nothing limits overfitting."""
    defaults = {"preset": "classic", "optimizer": "lbfgs", "early_stopping": "off", "weight_decay": 0.0}
    return neurosim.prepare(
        build_dataset(columns, "noisy sine"), SINE_CURVE.target_name, **defaults | options
    )


def _prepare_with_test_rows(row_count: int, seed: int = 4, **options: Any) -> Project:
    test_columns = generate_noisy_sine(_TEST_ROW_COUNT, seed=100)
    return _prepare_project(generate_noisy_sine(row_count, seed), test_file=test_columns, **options)


def build_overfitting_project() -> Project:
    project = train_runs(
        _prepare_with_test_rows(24, optimizer="lm", epochs=200),
        {"1 neuron": {"hidden": (1,)}, "3 neurons": {"hidden": (3,)}, "20 neurons": {"hidden": (20,)}},
    )
    notes = (
        "Twenty neurons follow the noise of 24 training rows, and stray from the true curve and the test "
        "rows: they overfit. One neuron underfits. Three, the simplest network that fits, do best: that is "
        "Occam's razor.\n"
        "Try this: click each run in the list. In run 3, drag the timeline back to see the overfitting grow."
    )
    return replace(project, notes=notes)


def build_weight_decay_project() -> Project:
    decays = {"no decay": 0.0, "a little decay": 0.001, "too much decay": 0.1}
    project = train_runs(
        _prepare_with_test_rows(24, hidden=20, optimizer="lm", epochs=200),
        {title: {"weight_decay": decay} for title, decay in decays.items()},
    )
    notes = (
        "Weight decay adds r·Σw² to the error, so a large weight must earn its size. The same 20 neurons "
        "overfit with no decay, find the true curve with a little, and underfit with too much.\n"
        "Try this: click each run and watch the lines grow thin. Then set Weight decay to 0.01, and train."
    )
    return replace(project.with_restored_run(2), notes=notes)


def build_early_stopping_project() -> Project:
    project = train_runs(
        _prepare_with_test_rows(36, seed=3, hidden=20, epochs=450, validation_share=0.3),
        {"last weights": {}, "keep the best": {"early_stopping": "best"}},
    )
    notes = (
        "The training error keeps falling, but the validation error turns and rises once the network starts "
        "to learn the noise. Run 2 keeps the weights of the lowest point, and run 1 the last ones.\n"
        "Try this: drag the timeline past the green marker, and watch the fit leave the true curve."
    )
    return replace(project, notes=notes)


def build_cross_validation_project() -> Project:
    project = train_runs(
        _prepare_project(generate_noisy_sine(30, seed=4), hidden=4, weight_decay=0.001, epochs=100),
        {f"hold-out, seed {seed}": {"test": "holdout", "split_seed": seed} for seed in range(3)}
        | {"5-fold": {"test": "kfold", "folds": 5, "split_seed": 0}, "leave-one-out": {"test": "loo"}},
    )
    notes = (
        "Five tests of one architecture. A hold-out tests only 9 of the 30 rows, so its score depends on the "
        "split: compare runs 1 to 3. K-fold tests every row once, and leave-one-out is K-fold with K = 30.\n"
        "Try this: click each run. Then change Split seed, under Advanced, and see which method moves most."
    )
    return replace(project.with_restored_run(4), notes=notes)


def build_size_search_project() -> Project:
    project = neurosim.tune(_prepare_with_test_rows(30, epochs=300), smallest=1, largest=12, inner_folds=5)
    notes = (
        "Each size was cross-validated on the training rows. More neurons lower the training error, but the "
        "validation error falls and then rises again. The lowest point is the size to choose.\n"
        "Try this: click the candidates with 1, 2 and 12 neurons to see their fits."
    )
    return replace(project, notes=notes)


def build_error_measures_project() -> Project:
    columns = generate_noisy_sine(60, seed=3, noise=0.1) | {"trust": np.ones(60)}
    columns[SINE_CURVE.target_name][_OUTLIER_INDICES] += 3
    columns["trust"][_OUTLIER_INDICES] = 0.01
    test_columns = generate_noisy_sine(_TEST_ROW_COUNT, 100, 0.1) | {"trust": np.ones(_TEST_ROW_COUNT)}
    project = train_runs(
        _prepare_project(
            columns,
            ignore="trust",
            test_file=test_columns,
            hidden=4,
            weight_decay=1e-4,
            epochs=400,
            optimizer="adam",
            learning_rate=0.05,
        ),
        {
            "squared error": {"measure": "mse"},
            "absolute error": {"measure": "l1"},
            "row weights": {"measure": "mse", "weight_column": "trust"},
        },
    )
    notes = (
        "Six training rows are faulty readings. Squared error lets them pull the fit off the true curve. "
        'Absolute error resists them, and so do row weights: the column "trust" gives them 0.01.\n'
        "Try this: click each run. Then choose another Error measure, under Advanced, and train."
    )
    return replace(project.with_restored_run(1), notes=notes)


EXAMPLES: dict[str, Callable[[], Project]] = {
    "overfitting": build_overfitting_project,
    "weight_decay": build_weight_decay_project,
    "early_stopping": build_early_stopping_project,
    "cross_validation": build_cross_validation_project,
    "choosing_the_size": build_size_search_project,
    "error_measures": build_error_measures_project,
}
