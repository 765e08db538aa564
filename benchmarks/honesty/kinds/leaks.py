"""Inputs that are recorded after the target: they must be left out or named."""

from collections.abc import Iterator

import numpy as np

import neurosim
from benchmarks.honesty.error_coverage import Columns, measure_error_coverage, split_columns
from benchmarks.honesty.measurement import Measurement

_NEW_ROW_COUNT = 3000


def _generate_outcome(rng: np.random.Generator, row_count: int) -> tuple[Columns, np.ndarray]:
    inputs = rng.normal(size=(3, row_count))
    return {f"x{index}": values for index, values in enumerate(inputs)}, inputs[0] + rng.normal(
        size=row_count
    )


def generate_filled_leak(rng: np.random.Generator) -> tuple[Columns, Columns]:
    """Return rows whose column "a" is filled exactly for one class, and new rows where it is still empty."""
    row_count = rng.integers(200, 800)
    columns, outcome = _generate_outcome(rng, row_count + _NEW_ROW_COUNT)
    is_positive = outcome > rng.uniform(0, 1.5)
    cells = rng.choice(["p", "q", "r"] if rng.random() < 0.5 else ["12.5", "40", "71"], len(outcome))
    columns["a"] = np.where(is_positive & (np.arange(len(outcome)) < row_count), cells, "")
    return split_columns(columns | {"y": np.where(is_positive, "yes", "no")}, row_count)


def generate_restating_input(rng: np.random.Generator, has_leak: bool) -> Columns:
    """Return rows whose column "a" is a noisy copy of the target, or else merely a good predictor."""
    row_count = rng.integers(400, 3000)
    columns, outcome = _generate_outcome(rng, row_count)
    if rng.random() < 0.5:
        noise = rng.normal(0, 0.08 if has_leak else 0.5, row_count)
        return columns | {"a": np.exp(outcome + noise), "y": outcome}
    is_flipped = rng.random(row_count) < (0.01 if has_leak else 0.1)
    return columns | {
        "a": np.where((outcome > 0) ^ is_flipped, "p", "q"),
        "y": np.where(outcome > 0, "yes", "no"),
    }


def measure(table_count: int) -> Iterator[Measurement]:
    yield from measure_error_coverage("filled for one class", generate_filled_leak, table_count)
    for has_leak in (True, False):
        tables = (
            generate_restating_input(np.random.default_rng(seed), has_leak) for seed in range(table_count)
        )
        fraction = float(np.mean([bool(neurosim.read(table).leaking_inputs) for table in tables]))
        yield (
            Measurement("noisy copy of the target: named", fraction, minimum=0.95)
            if has_leak
            else Measurement("good predictor: named", fraction, maximum=0.05)
        )
