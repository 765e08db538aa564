"""Measures how often the interval of the quoted error holds the error on new rows."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import neurosim
from benchmarks.honesty.measurement import FAST_SETTINGS, Measurement
from neurosim.model_selection.cross_validation import compute_model_error
from neurosim.project.experiment import Experiment
from neurosim.project.project import Project

Columns = dict[str, Any]
MIN_COVERAGE = 0.85


def compute_new_error(project: Project, new_columns: Columns) -> float:
    """Return the error of the final model of `project` on the rows of `new_columns`."""
    dataset = neurosim.read(new_columns, like=project.dataset)
    return compute_model_error(project.get_run().model, Experiment(dataset), dataset.usable_rows)


def measure_error_coverage(
    name: str,
    generate_tables: Callable[[np.random.Generator], tuple[Columns, Columns]],
    table_count: int,
    minimum: float = MIN_COVERAGE,
    **settings: Any,
) -> Iterator[Measurement]:
    """Train on the first table of each generated pair, and compare the quoted error with the second's."""
    is_covered, quoted_errors, new_errors = [], [], []
    for seed in range(table_count):
        training_columns, new_columns = generate_tables(np.random.default_rng(seed))
        project = neurosim.train(training_columns, **FAST_SETTINGS | settings)
        results, new_error = neurosim.results(project), compute_new_error(project, new_columns)
        low, high = results["test_error_interval"]
        is_covered.append(low <= new_error <= high)
        quoted_errors.append(results["test_error"])
        new_errors.append(new_error)
    yield Measurement(f"{name}: interval holds the new error", float(np.mean(is_covered)), minimum)
    ratio = float(np.mean(quoted_errors) / np.mean(new_errors))
    yield Measurement(f"{name}: quoted error / new error", ratio, format_spec=".2f")


def split_columns(columns: Columns, row_count: int) -> tuple[Columns, Columns]:
    """Return the first `row_count` rows of `columns`, and the other rows."""
    return (
        {name: values[:row_count] for name, values in columns.items()},
        {name: values[row_count:] for name, values in columns.items()},
    )
