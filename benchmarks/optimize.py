"""The optimizer on functions with known constrained optima, and the speed and fidelity of reason codes.

The default model is trained on 2,000 noisy rows of each function. Regret is the true function's shortfall at
the best solution, as a percentage of the target's range, so it includes the model's error.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import neurosim
from neurosim.core.progress import run_to_completion
from neurosim.inspection.shapley import compute_shapley_values
from neurosim.project.project import Project

ROW_COUNT, REASON_ROW_COUNT, SEEDS = 2000, 50_000, range(3)
Columns = dict[str, Any]


class Problem(NamedTuple):
    name: str
    function: Callable[[Columns], Any]
    optimum: float
    options: dict[str, Any]
    is_mixture: bool = False


def compute_bowl(x: Columns) -> Any:
    return 100 - (x["a"] - 7) ** 2 - (x["b"] - 6) ** 2 - (x["c"] - 5) ** 2


def compute_two_peaks(x: Columns) -> Any:
    wide, narrow = (((x["a"] - a) ** 2 + (x["b"] - b) ** 2) for a, b in ((2, 3), (8, 7)))
    return np.maximum(7 * np.exp(-wide / 12), 10 * np.exp(-narrow / 3))


# The optima follow from Lagrange multipliers, or from the vertices of a linear program.
PROBLEMS = (
    Problem("Quadratic, budget", compute_bowl, 88, {"constraints": "[a] + [b] + [c] <= 12"}),
    Problem("Quadratic, fixed and bounded", compute_bowl, 87, {"fix": {"a": 4}, "bounds": {"b": (1, 4)}}),
    Problem("Two peaks", compute_two_peaks, 10, {}),
    Problem("Product, equality", lambda x: x["a"] * x["b"], 18, {"constraints": "[a] + 2 * [b] = 12"}),
    Problem(
        "Integer and category",
        lambda x: 3 * x["a"] + 8 * x["n"] + 6 * (x["kind"] == "y") - (x["b"] - 4) ** 2,
        58.5,
        {"constraints": "[a] + 2 * [n] <= 13.5"},
    ),
    Problem(
        "Mixture",
        lambda x: x["a"] * x["b"] * x["c"],
        36,
        {"constraints": ["[a] + [b] + [c] = 10", "[a] >= 4"]},
        is_mixture=True,
    ),
)


def sample_inputs(rng: np.random.Generator, row_count: int, is_mixture: bool = False) -> Columns:
    values = 10 * rng.dirichlet(np.ones(3), row_count).T if is_mixture else rng.uniform(0, 10, (3, row_count))
    columns: Columns = dict(zip("abc", values, strict=True))
    return columns | {"n": rng.integers(0, 7, row_count), "kind": rng.choice(["x", "y", "z"], row_count)}


def measure_problem(problem: Problem, seed: int) -> tuple[float, float, Project]:
    """Return the regret, the CPU seconds of the first call, and the trained project."""
    rng = np.random.default_rng(seed)
    columns = sample_inputs(rng, ROW_COUNT, problem.is_mixture)
    values = problem.function(columns)
    targets = values + rng.normal(0, 0.01 * np.ptp(values), ROW_COUNT)
    project = neurosim.train(columns | {"y": targets}, "y", inputs=list(columns), test="holdout")
    start = time.process_time()
    solutions = neurosim.optimize(project, **problem.options).as_dict()
    seconds = time.process_time() - start
    best_value = problem.function({name: cells[0] for name, cells in solutions.items()})
    return 100 * (problem.optimum - best_value) / np.ptp(values), seconds, project


def measure_reasons(project: Project) -> None:
    data = neurosim.read(sample_inputs(np.random.default_rng(9), REASON_ROW_COUNT))
    seconds = []
    for has_reasons in (False, True):
        start = time.process_time()
        neurosim.predict(project, data, reasons=has_reasons)
        seconds.append(time.process_time() - start)
    print(f"{REASON_ROW_COUNT:,} rows: {seconds[0]:.2f} s, or {seconds[1]:.2f} s with reasons")
    matches, run = [], project.get_run()
    for row in range(100):
        row_table = run.effective_experiment.dataset.table.take(np.array([row]))
        shapley = run_to_completion(compute_shapley_values(run, row_table))
        cells = {column.name: [column.format_cell(0)] for column in row_table.columns}
        reason = neurosim.predict(project, cells, reasons=True).as_dict()["reason_1"][0]
        matches.append(reason.startswith(f"{shapley.columns[np.abs(shapley.contributions).argmax()]} = "))
    print(f"The first reason has the largest exact Shapley value in {np.mean(matches):.0%} of 100 rows")


def main() -> None:
    projects = []
    for problem in PROBLEMS:
        regrets, seconds, trained = zip(*(measure_problem(problem, seed) for seed in SEEDS), strict=True)
        projects.append(trained[0])
        print(f"{problem.name}: worst regret {max(regrets):.2f}%, slowest {max(seconds):.2f} s", flush=True)
    for index in (0, 3):
        print(f"Reasons for {PROBLEMS[index].name}")
        measure_reasons(projects[index])


if __name__ == "__main__":
    main()
