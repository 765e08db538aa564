"""Coverage of 90% prediction intervals on new rows, in subgroups of a fifth of the rows."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import neurosim
from benchmarks.honesty.measurement import FAST_SETTINGS, Measurement

Columns = dict[str, Any]
Simulator = Callable[[np.random.Generator, int], Columns]

NEW_ROW_COUNT = 5000
MIN_COVERAGE, MAX_COVERAGE = 0.82, 0.96


def draw_inputs(rng: np.random.Generator, row_count: int) -> Columns:
    return {
        "supplier": rng.choice(list("ABCDE"), row_count),
        "u": rng.uniform(0, 10, row_count),
        "v": rng.normal(size=row_count),
        "w": rng.normal(size=row_count),
    }


def build_additive_simulator(get_noise: Callable[[np.random.Generator, Columns], Any]) -> Simulator:
    def simulate_table(rng: np.random.Generator, row_count: int) -> Columns:
        columns = draw_inputs(rng, row_count)
        return columns | {"y": 2 * columns["u"] + 3 * np.sin(columns["v"]) + get_noise(rng, columns)}

    return simulate_table


def simulate_prices(rng: np.random.Generator, row_count: int) -> Columns:
    columns = draw_inputs(rng, row_count)
    log_price = 6 + 0.3 * columns["u"] + 0.3 * columns["v"] + 0.4 * (columns["supplier"] == "A")
    return columns | {"y": np.exp(rng.normal(log_price, 0.3))}


SCENARIOS: dict[str, Simulator] = {
    "constant noise": build_additive_simulator(lambda rng, x: rng.normal(size=len(x["u"]))),
    "noise by category": build_additive_simulator(
        lambda rng, x: rng.normal(0, np.where(x["supplier"] == "B", 8, 1))
    ),
    "noise by an input without effect": build_additive_simulator(
        lambda rng, x: rng.normal(0, 0.5 + np.square(x["w"]))
    ),
    "skewed noise by level": build_additive_simulator(lambda rng, x: rng.exponential(0.5 + x["u"] / 2)),
    "log-normal prices": simulate_prices,
}


def iter_subgroups(columns: Columns) -> Iterator[tuple[str, Any]]:
    """Yield the mask of each supplier, and of each quintile of every numeric input and the prediction."""
    for label in np.unique(columns["supplier"]):
        yield f"supplier {label}", np.equal(columns["supplier"], label)
    for name in ("u", "v", "w", "predicted_y"):
        quintiles = np.argsort(np.argsort(columns[name])) * 5 // len(columns[name])
        for quintile in range(5):
            yield f"{name} quintile {quintile + 1}", quintiles == quintile


def measure_scenario(name: str, row_count: int, table_count: int) -> Iterator[Measurement]:
    coverages, negative_count = defaultdict(list), 0
    for seed in range(table_count):
        rng = np.random.default_rng(seed)
        training, new_rows = SCENARIOS[name](rng, row_count), SCENARIOS[name](rng, NEW_ROW_COUNT)
        project = neurosim.train(training, "y", **FAST_SETTINGS)
        output = {
            key: np.array(values) for key, values in neurosim.predict(project, new_rows).as_dict().items()
        }
        is_covered = (output["low"] <= output["y"]) & (output["y"] <= output["high"])
        negative_count += int((output["low"] < 0).sum()) if training["y"].min() >= 0 else 0
        for subgroup, mask in iter_subgroups(output):
            coverages[subgroup].append(is_covered[mask].mean())
    title, values = f"{name}, {row_count} rows", np.array(list(coverages.values()))
    yield Measurement(f"{title}: lowest subgroup coverage", values.mean(axis=1).min(), minimum=MIN_COVERAGE)
    yield Measurement(f"{title}: highest subgroup coverage", values.mean(axis=1).max(), maximum=MAX_COVERAGE)
    is_in_range = (values >= MIN_COVERAGE) & (values <= MAX_COVERAGE)
    yield Measurement(f"{title}: single-table subgroups in range", is_in_range.mean())
    yield Measurement(f"{title}: negative bounds", negative_count, maximum=0, format_spec="d")


def measure(table_count: int) -> Iterator[Measurement]:
    """A subgroup's coverage is averaged over the tables. Its sampling spread is reported separately."""
    for name in SCENARIOS:
        for row_count in (150, 1000):
            yield from measure_scenario(name, row_count, table_count)
