"""Probabilities and costs on tables whose true probabilities are known."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import neurosim
from benchmarks.honesty.measurement import Measurement
from neurosim.interpreters import INTERPRETERS

ROW_COUNT, NEW_ROW_COUNT = 3000, 20_000
MISS_COST = 7
# Default training, with fewer folds.
SETTINGS: dict[str, Any] = {"test": "kfold", "folds": 3}


def simulate_table(rng: np.random.Generator, row_count: int, class_count: int) -> tuple[dict[str, Any], Any]:
    """Return columns whose first class is the most frequent, and the (rows, classes) true probabilities."""
    a, b, c, unused = rng.normal(size=(4, row_count))
    plan = rng.choice(["basic", "plus", "pro"], row_count)
    logits = [0 * a, -2.3 + 1.2 * a + 0.8 * b * c + (plan == "basic"), -2 - b + np.abs(c)][:class_count]
    odds = np.exp(np.column_stack(logits))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    classes = (rng.random((row_count, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    columns = {"a": a, "b": b, "c": c, "unused": unused, "plan": plan, "kind": [f"k{i}" for i in classes]}
    return columns, probabilities


def measure_table(seed: int, class_count: int, **settings: Any) -> tuple[float, float, float]:
    """Return the mean probability error, cost / least possible cost, and quoted cost / true cost."""
    rng, costs = np.random.default_rng(seed), 1 - np.eye(class_count)
    costs[1, 0] = MISS_COST
    training, _ = simulate_table(rng, ROW_COUNT, class_count)
    project = neurosim.train(training, "kind", costs={("k1", "k0"): MISS_COST}, **SETTINGS | settings)
    new_rows, expected = simulate_table(rng, NEW_ROW_COUNT, class_count)
    output = neurosim.predict(project, new_rows).as_dict()
    probabilities = np.column_stack([output[f"probability_k{index}"] for index in range(class_count)])
    expected_costs = expected @ costs
    cost = expected_costs[
        np.arange(NEW_ROW_COUNT), [int(label[1]) for label in output["predicted_kind"]]
    ].mean()
    quoted_cost = neurosim.results(project)["expected_cost"]
    return (
        np.abs(probabilities - expected).mean(),
        cost / expected_costs.min(axis=1).mean(),
        quoted_cost / cost,
    )


def measure(table_count: int) -> Iterator[Measurement]:
    """Each scenario uses a tenth of `table_count`, because it trains with the default network."""
    scenarios: dict[str, dict[str, Any]] = {
        "2 classes": {"class_count": 2},
        "2 classes, balanced": {"class_count": 2, "balance_classes": True},
        **{f"3 classes, {key}": {"class_count": 3, "interpreter": key} for key in INTERPRETERS},
        "3 classes, balanced": {"class_count": 3, "balance_classes": True},
    }
    quoted_ratios = []
    for name, options in scenarios.items():
        results = np.array([measure_table(seed, **options) for seed in range(max(1, table_count // 10))])
        error, cost_ratio, quoted_ratio = results.mean(axis=0)
        quoted_ratios.append(quoted_ratio)
        yield Measurement(f"{name}: mean probability error", error, maximum=0.04, format_spec=".3f")
        yield Measurement(
            f"{name}: cost above the least possible", cost_ratio - 1, maximum=0.08, format_spec=".1%"
        )
    yield Measurement(
        "quoted cost over the cost on new rows", np.mean(quoted_ratios), 0.97, format_spec=".2f"
    )
