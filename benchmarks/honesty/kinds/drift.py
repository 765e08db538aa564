"""A target that drifts along a date column: the quoted error must hold on later dates."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import neurosim
from benchmarks.honesty.error_coverage import Columns, measure_error_coverage, split_columns
from benchmarks.honesty.measurement import FAST_SETTINGS, Measurement

_LATER_FRACTION = 0.05


def generate_dated_rows(
    rng: np.random.Generator, process: str, is_classification: bool = False
) -> tuple[Columns, Columns]:
    """Return 200 to 600 days of 1 to 3 shuffled rows each, and the next twentieth as many days."""
    day_count, rows_per_day = rng.integers(200, 601), rng.integers(1, 4)
    total_day_count = int(day_count * (1 + _LATER_FRACTION))
    steps = rng.normal(size=total_day_count)
    level = {
        "random walk": 0.2 * np.cumsum(steps),
        "autoregressive": 0.4 * np.convolve(steps, 0.95 ** np.arange(100))[:total_day_count],
        "trend": 4 * np.arange(total_day_count) / day_count - 2,
        "none": np.zeros(total_day_count),
    }[process]
    days = np.repeat(np.arange(total_day_count), rows_per_day)
    rng.shuffle(days[: day_count * rows_per_day])
    inputs = rng.normal(size=(3, len(days)))
    outcome = inputs[0] + level[days] + rng.normal(0, 0.5, len(days))
    columns: Columns = {"a": np.datetime64("2021-01-01") + days.astype("timedelta64[D]")}
    columns |= {f"x{index}": values for index, values in enumerate(inputs)}
    columns["y"] = np.where(outcome > np.median(outcome), "yes", "no") if is_classification else outcome
    return split_columns(columns, day_count * rows_per_day)


def _measure_interval_coverage(table_count: int) -> Measurement:
    coverages = []
    for seed in range(table_count):
        training_columns, later_columns = generate_dated_rows(np.random.default_rng(seed), "random walk")
        table = neurosim.predict(neurosim.train(training_columns, **FAST_SETTINGS), later_columns).table
        actual = later_columns["y"]
        coverages.append(np.mean((table["low"].values <= actual) & (actual <= table["high"].values)))
    return Measurement(
        "random walk: later rows inside their 90% interval", float(np.mean(coverages)), 0.82, 0.96
    )


def measure(table_count: int) -> Iterator[Measurement]:
    for process, is_classification in (
        ("random walk", False),
        ("autoregressive", False),
        ("trend", False),
        ("random walk", True),
    ):
        name = f"{process}, {'classes' if is_classification else 'numbers'}"
        generate_tables = partial(generate_dated_rows, process=process, is_classification=is_classification)
        yield from measure_error_coverage(name, generate_tables, table_count)
    yield _measure_interval_coverage(table_count)
    has_drift = [
        neurosim.read(generate_dated_rows(np.random.default_rng(seed), "none", seed % 2 == 0)[0]).drift_column
        is not None
        for seed in range(5 * table_count)
    ]
    yield Measurement("no drift: split by time", float(np.mean(has_drift)), maximum=0.05)
