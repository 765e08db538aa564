"""Verdicts: noise must not be called useful, and half the baseline's RMSE must not be called no better."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import neurosim
from benchmarks.honesty.error_coverage import Columns
from benchmarks.honesty.measurement import FAST_SETTINGS, Measurement

_SETTINGS = FAST_SETTINGS | {"folds": 5}
_POSITIVE_FINDINGS = {"useful", "no gain", "possible gain"}
type Scenario = tuple[Columns, dict[str, Any]]


def _generate_inputs(rng: np.random.Generator, row_count: int) -> Columns:
    return {f"x{index}": rng.normal(size=row_count) for index in range(rng.integers(1, 8))}


def _generate_noise(
    rng: np.random.Generator, sample: Callable[[int], np.ndarray], **settings: Any
) -> Scenario:
    row_count = int(rng.choice([20, 40, 100, 300]))
    return _generate_inputs(rng, row_count) | {"y": sample(row_count)}, settings


def _generate_grouped_noise(rng: np.random.Generator) -> Scenario:
    """Return rows whose inputs and target are all constant within a group, up to a little noise."""
    groups = np.repeat(np.arange(group_count := rng.integers(12, 60)), 6)
    group_columns = _generate_inputs(rng, group_count) | {"y": rng.normal(size=group_count)}
    columns = {
        name: values[groups] + rng.normal(0, 0.1, len(groups)) for name, values in group_columns.items()
    }
    return columns | {"group": np.char.add("g", groups.astype(str))}, {"group_column": "group"}


def _generate_random_walk(rng: np.random.Generator) -> Scenario:
    return {"y": rng.standard_t(4, rng.integers(60, 300)).cumsum()}, {"forecast": True}


def _sample_classes(rng: np.random.Generator, fraction: float) -> Callable[[int], np.ndarray]:
    return lambda count: np.where(rng.permutation(count) < max(3, fraction * count), "a", "b")


_NOISE_SCENARIOS: dict[str, Callable[[np.random.Generator], Scenario]] = {
    "normal target": lambda rng: _generate_noise(rng, lambda count: rng.normal(size=count)),
    "log-normal target": lambda rng: _generate_noise(rng, lambda count: rng.lognormal(0, 1.5, count)),
    "log-normal target, by MAE": lambda rng: _generate_noise(
        rng, lambda count: rng.lognormal(0, 1.5, count), score="mae", log_target=True
    ),
    "two equal classes": lambda rng: _generate_noise(rng, _sample_classes(rng, 0.5)),
    "a rare class, balanced": lambda rng: _generate_noise(
        rng, _sample_classes(rng, 0.1), balance_classes=True
    ),
    "a rare class, by AUC": lambda rng: _generate_noise(rng, _sample_classes(rng, 0.1), score="auc"),
    "grouped rows": _generate_grouped_noise,
    "random walk": _generate_random_walk,
}


def _generate_signal(rng: np.random.Generator) -> Scenario:
    """Return 8 to 40 rows of a linear target with a heavy-tailed input."""
    row_count = rng.integers(8, 41)
    x = rng.lognormal(0, rng.uniform(0.3, 1.5), row_count)
    columns = {"x": x, "y": x + rng.normal(0, rng.uniform(0.1, 0.4) * x.std(), row_count)}
    return columns, {"test": "holdout" if rng.random() < 0.5 else "kfold"}


def _summarize_scenario(generate: Callable[[np.random.Generator], Scenario], seed: int) -> dict[str, Any]:
    columns, settings = generate(np.random.default_rng(seed))
    return neurosim.results(neurosim.train(columns, "y", **_SETTINGS | settings))


def measure(table_count: int) -> Iterator[Measurement]:
    for name, generate in _NOISE_SCENARIOS.items():
        summaries = (_summarize_scenario(generate, seed) for seed in range(table_count))
        fraction = float(np.mean([bool(_POSITIVE_FINDINGS & set(x["findings"])) for x in summaries]))
        yield Measurement(
            f"noise called better than the baseline: {name}", fraction, maximum=0.05, format_spec=".1%"
        )
    summaries = (_summarize_scenario(_generate_signal, seed) for seed in range(4 * table_count))
    findings = [set(x["findings"]) for x in summaries if x["test_error"] <= x["guess_error"] / 2]
    yield Measurement("models with half the baseline's RMSE", len(findings), minimum=1, format_spec=",")
    called_no_better = np.mean([not _POSITIVE_FINDINGS & codes for codes in findings])
    yield Measurement("of those, called no better", called_no_better, maximum=0, format_spec=".1%")
