"""Optimization and scenarios. A linear model of exact data has optima that can be worked out by hand."""

import csv
import json
from functools import cache

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, milp

import neurosim
from neurosim import UserError
from neurosim.analysis.evolution import minimize_loss
from neurosim.analysis.search_space import SearchSpace
from neurosim.cli import main
from neurosim.core.progress import run_to_completion

LINEAR = {"preset": "linear", "test": "holdout"}
BOUNDS = {"a": (1, 9), "b": (1, 9), "n": (0, 6)}


@cache
def train_linear(*targets, **options):
    rng = np.random.default_rng(0)
    a, b, n = rng.uniform(0, 10, 600), rng.uniform(0, 10, 600), rng.integers(0, 7, 600)
    kind = rng.choice(["x", "y", "z"], 600)
    profit = 3 * a + 2 * b + 4 * n + 5 * (kind == "y") + 2 * (kind == "z")
    values = {"profit": profit, "waste": 6 * a + b, "ratio": 9 * a / (b + 5)}
    values["passed"] = np.where(profit + rng.normal(0, 8, 600) > 45, "yes", "no")
    columns = {"a": a, "b": b, "n": n, "kind": kind} | {name: values[name] for name in targets}
    return neurosim.train(columns, targets, inputs=["a", "b", "n", "kind"], **LINEAR, **options)


def optimize(project, *arguments, **options):
    return neurosim.optimize(project, *arguments, **options).as_dict()


@pytest.mark.parametrize("seed", range(6))
def test_evolution_reaches_the_optimum_of_a_mixed_integer_program(seed):
    rng = np.random.default_rng(seed)
    costs, matrix, steps = rng.normal(size=8), rng.uniform(0.1, 1, (3, 8)) / 10, np.arange(8) % 2.0
    limits, is_equality = matrix.sum(axis=1) * 4, np.array([True, False, False])
    space = SearchSpace(np.zeros(8), np.full(8, 9.0), steps, np.zeros(8, bool), matrix, limits, is_equality)

    def evaluate_points(points):
        residuals = points @ matrix.T - limits
        return points @ costs, (np.where(is_equality, abs(residuals), residuals) - 1e-9).clip(0).sum(axis=1)

    result = run_to_completion(minimize_loss(evaluate_points, space, np.empty((0, 8)), rng))
    constraint = LinearConstraint(matrix, np.where(is_equality, limits, -np.inf), limits)
    expected = milp(costs, integrality=steps, bounds=(0, 9), constraints=constraint).fun
    assert result.violations[0] == 0 and not (result.points[0] * steps % 1).any()
    assert expected - 1e-3 <= result.losses[0] <= expected + 0.005 * 9 * abs(costs).sum()


@pytest.mark.parametrize(
    ("goal", "options", "expected"),
    [
        ("maximize", {}, [9, 9, 6, "y"]),
        ("minimize", {}, [1, 1, 0, "x"]),
        ("maximize", {"constraints": "[a] + [b] + 2 * [n] = 12.5"}, [9, 1.5, 1, "y"]),
        ("maximize", {"constraints": ["AND([a] + [b] <= 9, [n] < 4)", '[kind] <> "y"']}, [8, 1, 3, "z"]),
        ("maximize", {"constraints": "[a] / [b] <= 0.5", "fix": {"KIND": "x"}}, [4.5, 9, 6, "x"]),
    ],
)
def test_the_best_solution_is_the_worked_optimum(goal, options, expected):
    result = optimize(train_linear("profit"), goal, bounds=BOUNDS, **options)
    actual = [result[name][0] for name in ("a", "b", "n", "kind")]
    # Where two vertices are almost equally good, the profit decides.
    assert np.dot(actual[:3], [3, 2, 4]) == pytest.approx(np.dot(expected[:3], [3, 2, 4]), abs=0.15)
    assert actual[3] == expected[3]


def test_solutions_are_feasible_distinct_sorted_and_predicted_like_other_rows():
    project = train_linear("profit")
    result = optimize(project, constraints="[a] + [b] + [n] = 14")
    inputs = {name: result[name] for name in ("a", "b", "n", "kind")}
    assert np.add(np.add(result["a"], result["b"]), result["n"]) == pytest.approx([14] * 5, abs=1e-8)
    assert all(value % 1 == 0 for value in result["n"])
    assert len({(round(a), n, kind) for a, _, n, kind in zip(*inputs.values(), strict=True)}) == 5
    assert result["predicted_profit"] == sorted(result["predicted_profit"], reverse=True)
    assert result == neurosim.predict(project, inputs).as_dict() and not any(result["warnings"])


def test_match_reaches_a_value_or_says_that_it_does_not():
    project = train_linear("profit")
    assert optimize(project, 33)["predicted_profit"][0] == pytest.approx(33, abs=0.1)
    assert "500 was not reached" in neurosim.optimize(project, "500").notes[1]


def test_solutions_stay_in_the_support_unless_extrapolation_is_allowed():
    rng = np.random.default_rng(0)
    a = rng.uniform(0, 10, 400)
    b = a + rng.normal(0, 0.4, 400)
    project = neurosim.train({"a": a, "b": b, "y": 3 * a - 2 * b}, "y", inputs=["a", "b"], **LINEAR)
    supported, extrapolated = optimize(project), optimize(project, extrapolate=True)
    assert supported["a"][0] - supported["b"][0] < 2.5 and not any(supported["warnings"])
    assert extrapolated["a"][0] - extrapolated["b"][0] > 9 and "Do not rely" in extrapolated["warnings"][0]
    with pytest.raises(UserError, match="resemble the training rows"):
        optimize(project, constraints="[a] - [b] >= 6")


def test_weights_trade_off_targets_and_a_constraint_can_read_one():
    project, goals = train_linear("profit", "waste"), {"profit": "maximize", "waste": "minimize"}
    assert optimize(project, goals, bounds=BOUNDS)["a"][0] == pytest.approx(1, abs=0.1)
    assert optimize(project, goals, bounds=BOUNDS, weights={"profit": 5})["a"][0] == pytest.approx(9, abs=0.1)
    result = optimize(project, target="profit", bounds=BOUNDS, constraints="[waste] <= 33")
    assert (result["a"][0], result["b"][0]) == pytest.approx((4, 9), abs=0.1)


def test_a_class_probability_is_optimized():
    project = train_linear("passed")
    assert optimize(project, target="no")["probability_no"][0] > 0.99
    assert optimize(project, "30%", target="yes")["probability_yes"][0] == pytest.approx(0.3, abs=0.005)


def test_only_source_columns_are_searched_and_formula_columns_can_be_constrained():
    project = train_linear("ratio", derive=("r = [a] / ([b] + 5)", "total = [a] + [b]"))
    result = optimize(project, constraints="[total] = 8", bounds={"b": (2, None)})
    assert list(result)[:5] == ["a", "b", "n", "kind", "predicted_ratio"]
    assert (result["a"][0], result["b"][0]) == pytest.approx((6, 2), abs=0.05)
    with pytest.raises(UserError, match="is a formula column"):
        optimize(project, fix={"r": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fix": {"profit": 1}}, "is not an input"),
        ({"fix": {"a": 500}}, "outside the training range"),
        ({"fix": {"kind": "w"}}, 'no category "w"'),
        ({"fix": {"a": 1}, "bounds": {"a": (1, 2)}}, "more than once"),
        ({"fix": {"a": 1, "b": 1, "n": 1, "kind": "x"}}, "Every input is fixed"),
        ({"bounds": {"a": (5, 2)}}, "the lower one first"),
        ({"bounds": {"a": (50, 60)}}, "outside the training range"),
        ({"bounds": {"n": (1.2, 1.8)}}, "whole values"),
        ({"bounds": {"kind": ("x", "y")}}, "unordered categories"),
        ({"constraints": "[a] * [b] = 7"}, "not linear"),
        ({"constraints": "[a] + [b]"}, "true or false"),
        ({"constraints": "[a] + [b] >= 50"}, r'satisfy "\[a\] \+ \[b\] >= 50"'),
        ({"target": "loss"}, 'no target "loss"'),
        ({"solutions": 0}, "from 1 to 100"),
    ],
)
def test_invalid_problems_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        optimize(train_linear("profit"), **options)


def test_commands_write_solutions_and_keep_scenarios(tmp_path, capsys):
    path, out = str(tmp_path / "project.h5"), tmp_path / "best.csv"
    neurosim.save(train_linear("profit"), path)
    flags = [
        "--fix",
        "kind",
        "z",
        "--bound",
        "a",
        "2",
        "4",
        "--constraint",
        "[b] + [n] <= 8",
        "--save",
        "Best",
    ]
    assert main(["optimize", path, "--maximize", "--out", str(out), *flags]) == 0
    best = next(csv.DictReader(out.read_text(encoding="utf-8-sig").splitlines()))
    assert [float(best[x]) for x in ("a", "b", "n", "predicted_profit")] == pytest.approx(
        [4, 2, 6, 42], abs=0.2
    )
    cells = ["--set", "a", "1", "--set", "b", "2", "--set", "n", "3", "--set", "kind", "x"]
    assert main(["scenarios", path, "--add", "Now", *cells]) == 0
    assert main(["scenarios", path, "--add", "Now"]) == 2
    capsys.readouterr()
    assert main(["scenarios", path, "--rename", "Now", "Today", "--json"]) == 0
    scenarios = json.loads(capsys.readouterr().out)["scenarios"]
    assert scenarios["scenario"] == ["Best", "Today"]
    assert scenarios["predicted_profit"] == pytest.approx([float(best["predicted_profit"]), 19], abs=0.1)
    assert main(["scenarios", path, "--delete", "Best"]) == 0
    assert [scenario.name for scenario in neurosim.load(path).scenarios] == ["Today"]


def test_dates_times_and_ordered_categories_are_bounded_and_survive_as_a_scenario():
    days, minutes, levels = np.random.default_rng(0).integers(0, [28, 60, 3], (200, 3)).T
    columns = {
        "day": [f"2024-03-{day + 1:02}" for day in days],
        "time": [f"9:{minute:02}" for minute in minutes],
        "level": np.array(["low", "medium", "high"])[levels],
        "y": days + minutes / 2 + 10.1 * levels,
    }
    project = neurosim.train(columns, "y", inputs=["day", "time", "level"], **LINEAR)
    bounds = {"day": (None, "2024-03-20"), "time": ("9:10", "9:40"), "level": ("low", "medium")}
    best = {name: cells[0] for name, cells in optimize(project, bounds=bounds).items() if name in bounds}
    assert best == {"day": "2024-03-20", "time": 9 * 3600 + 40 * 60, "level": "medium"}
    cells = neurosim.add_scenario(project, "Best", best).scenarios[0].cells
    assert dict(cells) == {"day": "2024-03-20", "time": "9:40", "level": "medium"}
