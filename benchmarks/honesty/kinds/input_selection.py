"""Retraining with only the inputs that look most important, when all of them are noise."""

from collections.abc import Iterator

import numpy as np

import neurosim
from benchmarks.honesty.error_coverage import MIN_COVERAGE
from benchmarks.honesty.measurement import FAST_SETTINGS, Measurement

_ROW_COUNT, _INPUT_COUNT, _KEPT_INPUT_COUNT = 80, 60, 5


def measure(table_count: int) -> Iterator[Measurement]:
    results: dict[str, list[dict]] = {"deselect": [], "ignore": []}
    for seed in range(table_count):
        rng = np.random.default_rng(seed)
        columns = {f"x{index}": rng.normal(size=_ROW_COUNT) for index in range(_INPUT_COUNT)}
        project = neurosim.train(
            columns | {"y": rng.choice(["a", "b"], _ROW_COUNT)}, folds=5, **FAST_SETTINGS
        )
        names = neurosim.importance(project).columns[_KEPT_INPUT_COUNT:]
        for keyword, keyword_results in results.items():
            keyword_results.append(neurosim.results(neurosim.train(project, **{keyword: names})))
    for keyword, name in (("deselect", "chosen in each fold"), ("ignore", "chosen on the test rows")):
        low, high = np.transpose([result["test_error_interval"] for result in results[keyword]])
        coverage = float(np.mean((low <= 0.5) & (high >= 0.5)))
        minimum = MIN_COVERAGE if keyword == "deselect" else -np.inf
        yield Measurement(f"{name}: interval holds the true 50%", coverage, minimum)
        yield Measurement(
            f"{name}: quoted error", float(np.mean([r["test_error"] for r in results[keyword]]))
        )
