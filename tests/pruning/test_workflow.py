import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from neurosim import api
from neurosim.core.errors import UserError
from neurosim.core.files import get_resource_path
from neurosim.core.progress import StopRequested, run_to_completion
from neurosim.data.table import ColumnType
from neurosim.engine import training
from neurosim.model_selection.evaluation import evaluate_run
from neurosim.presentation.run_diagnostics import format_diagnostics
from neurosim.pruning import paths as pruning_paths
from neurosim.pruning.formula import build_formula
from neurosim.pruning.workflow import build_pruned_model, build_pruned_run, prune_run
from neurosim.settings.pruning import PruningConfig
from tests.inspection.cases import CASES, get_cached_run, make_mixed_columns, train_case

LABEL_PATTERN, NAME_PATTERN = r'"(?:[^"]|"")*"', r"\[(?:[^\]]|\]\])*\]|\w+"
FUNCTIONS = {
    "tanh": np.tanh,
    "exp": np.exp,
    "sin": np.sin,
    "cos": np.cos,
    "min": np.minimum,
    "max": np.maximum,
}


@cache
def get_pruning_result(case):
    return run_to_completion(prune_run(get_cached_run(case), PruningConfig()))


def evaluate_formula(parsed_formula, table):
    """Evaluate a formula from its text alone. Return each line's value, keyed by its left-hand side."""
    imputation_notes = [
        note.partition(", use ")[2] for note in parsed_formula.notes if note.startswith("For a blank")
    ]
    fills = dict(
        pair.rsplit(" = ", 1) for note in imputation_notes for pair in note.replace("−", "-").split("; ")
    )
    variables = {}

    def get_column(name):
        return table[name[1:-1].replace("]]", "]") if name.startswith("[") else name]

    def evaluate_term(text):
        if text in variables:
            return variables[text]
        if not text.startswith("("):
            source_column = get_column(text)
            if source_column.column_type is ColumnType.DATE:
                return np.nan_to_num(source_column.values, nan=np.datetime64(fills[text], "s").astype(float))
            return np.where(source_column.missing, float(fills.get(text, "nan")), source_column.values)
        name, label = re.fullmatch(rf"\(({NAME_PATTERN}) is (.*)\)", text).groups()
        source_column = get_column(name)
        if label == "blank":
            return source_column.missing * 1.0
        cells = np.array([source_column.format_cell(row) for row in range(table.row_count)])
        return np.where(
            np.isin(cells, ["", "new"]), float(fills[text]), cells == label[1:-1].replace('""', '"')
        )

    def evaluate_expression(text):
        pattern = (
            rf"\((?:{NAME_PATTERN}) is (?:blank|{LABEL_PATTERN})\)|\[(?:[^\]]|\]\])*\]|\b[^\W\d]\w*\b(?!\()"
        )
        code = re.sub(
            pattern,
            lambda match: f"term({match[0]!r})",
            text.replace("2π", repr(2 * np.pi)).replace(" and ", ")&("),
        )
        code = code.translate(str.maketrans({"−": "-", "×": "*", "≤": "<=", "≥": ">=", "\n": " "}))
        return eval(f"({code})", FUNCTIONS | {"term": evaluate_term, "days": lambda x: x / 86400}) + np.zeros(
            table.row_count
        )

    for line in parsed_formula.lines:
        left, right = re.split(" = | if ", line, maxsplit=1)
        variables[left] = evaluate_expression(right)
    return variables


@pytest.mark.parametrize("case", CASES)
def test_formula_matches_model_predictions(case):
    result, new_columns = get_pruning_result(case), make_mixed_columns(60, seed=1)
    new_columns["colour]"][0], new_columns["Вес, кг"][1], new_columns["Вес, кг"][2] = (
        "new",
        7100,
        7000 if "offset" in case else np.nan,
    )
    table = api.read(new_columns, like=get_cached_run(case).requested_experiment.dataset).table
    for candidate in (result.candidates[0], result.candidates[result.suggested_index], result.candidates[-1]):
        model = build_pruned_model(result, candidate)
        formula_values, results, target = (
            evaluate_formula(build_formula(model), table),
            model.predict(table),
            model.target,
        )
        if case not in ("wta", "fuzzy", "sign", "order", "pairwise"):
            assert np.column_stack([formula_values[name] for name in target.names]) == pytest.approx(
                results, rel=1e-5, abs=2e-3
            )
        elif target.interpreter.has_output_per_class:
            scores = np.column_stack([formula_values[f'score("{label}")'] for label in target.labels])
            probabilities = (
                np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
                if case == "wta"
                else (1 + np.tanh(scores)) / 2
            )
            assert probabilities == pytest.approx((results + 1) / 2, abs=1e-5)
        else:
            holds = np.column_stack([formula_values[f'kind is "{label}"'] for label in target.labels])
            predictions = np.where(holds.any(axis=1), holds.argmax(axis=1), -1)
            assert (predictions == target.interpreter.decode_outputs(results, 1).classes).all()
    assert result.candidates[result.suggested_index].error <= result.error_limit
    assert result.candidates[result.suggested_index].parameter_count < result.candidates[0].parameter_count


@pytest.mark.parametrize("seed", range(3))
def test_pruning_keeps_informative_inputs_and_drops_noise(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (10, 400))
    y = np.sin(1.5 * x[2]) + 0.5 * x[5] ** 2 + 0.5 * x[9] + rng.normal(0, 0.2, 400)
    project = api.train(
        {f"x{index}": x[index] for index in range(10)} | {"y": y}, "y", test="holdout", members=2, seed=seed
    )
    run = project.get_run()
    pruned_run = run_to_completion(build_pruned_run(run, run_to_completion(prune_run(run, PruningConfig()))))
    assert [column.name for column in pruned_run.effective_experiment.inputs] == ["x2", "x5", "x9"]
    assert evaluate_run(pruned_run).error.value < 0.3
    predictions = api.predict(project.with_run(pruned_run), {"x2": [1.0], "x5": [1.0], "x9": [-1.0]})
    assert predictions.values[0, 0] == pytest.approx(np.sin(1.5), abs=0.25)


def test_iris_ends_with_at_most_twelve_weights_and_94_percent(tmp_path):
    project = api.train(get_resource_path("resources", "samples", "iris.csv"))
    result = run_to_completion(prune_run(project.get_run(), PruningConfig()))
    project = project.with_updated_run(replace(project.get_run(), pruning_result=result))
    project = project.with_run(run_to_completion(build_pruned_run(project.get_run(), result)))
    api.save(project, tmp_path / "iris.h5")
    reopened = api.load(tmp_path / "iris.h5")
    parent, pruned_run = reopened.runs
    assert (
        np.count_nonzero(pruned_run.model.ensemble.flatten_parameters())
        == pruned_run.pruning_provenance.parameter_count
        <= 12
    )
    assert round(1 - evaluate_run(pruned_run).error.value, 9) >= 0.94
    assert evaluate_run(pruned_run).linear_error == evaluate_run(parent).linear_error
    assert "training again gives the full network" in format_diagnostics(pruned_run)
    assert build_formula(pruned_run.model) == build_formula(project.get_run().model)
    assert parent.pruning_result.suggested_index == result.suggested_index
    with pytest.raises(UserError, match="already simplified"):
        run_to_completion(prune_run(pruned_run, PruningConfig()))


@pytest.mark.parametrize("test", ["holdout", "kfold", "none"])
def test_test_rows_do_not_leak_into_pruning_or_teacher(test, monkeypatch):
    monkeypatch.setattr(pruning_paths, "_DISTILLATION_STEP_COUNT", 20)
    monkeypatch.setattr(pruning_paths, "_RETRAINING_STEP_COUNT", 5)

    def train_and_prune(columns):
        run = train_case("number", columns, test=test, hidden=(2,), folds=2).get_run()
        return run_to_completion(build_pruned_run(run, run_to_completion(prune_run(run, PruningConfig()))))

    first, columns = train_and_prune(make_mixed_columns(60)), make_mixed_columns(60)
    columns["y"][first.split.get_test_rows(0)] *= -3
    before, after = (
        run.out_of_fold.predictions[run.out_of_fold.folds == 0] for run in (first, train_and_prune(columns))
    )
    assert after == pytest.approx(before, rel=1e-3, abs=0.5)


def test_selected_candidate_is_tested_at_its_size():
    result = get_pruning_result("number")
    candidate_index = next(
        index
        for index, candidate in enumerate(result.candidates)
        if candidate.neuron_count and candidate.parameter_count < 12
    )
    pruned_run = run_to_completion(build_pruned_run(get_cached_run("number"), result, candidate_index))
    assert (
        pruned_run.pruning_provenance.is_user_selected
        and pruned_run.effective_experiment.settings.hidden
        == (result.candidates[candidate_index].neuron_count,)
    )
    assert all(
        np.count_nonzero(m.ensemble.flatten_parameters()) <= pruned_run.pruning_provenance.parameter_count
        for m in pruned_run.out_of_fold.models
    )


def test_constant_inputs_leave_a_constant_formula():
    columns = {"c": np.ones(40), "y": np.arange(40.0) / 2}
    run = api.train(columns, "y", inputs=["c"], preset="linear", test="none").get_run()
    result = run_to_completion(prune_run(run, PruningConfig()))
    assert build_formula(build_pruned_model(result, result.candidates[0])).lines == ("y = 9.75",)


def test_more_tolerance_gives_fewer_weights():
    result = get_pruning_result("number")
    tolerant = [replace(result, config=PruningConfig(tolerance)) for tolerance in (0, 0.35, 1)]
    sizes = [result.candidates[variant.suggested_index].parameter_count for variant in tolerant]
    assert sizes[0] > sizes[1] > sizes[2] == 2


def test_rounding_gives_round_numbers_within_the_tolerance():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    run = api.train(
        {"a": 10 * a, "b": b, "y": 3 * a - 2 * b + 7 + 0.2 * noise}, "y", preset="linear"
    ).get_run()
    for rounding, expected in (("none", r"0\.\d{3,4} × a − \d\.\d\d+ × b"), ("one", r"0\.3 × a − 2 × b")):
        result = run_to_completion(prune_run(run, PruningConfig(rounding=rounding)))
        assert re.fullmatch(
            rf"y = [67][.\d]* \+ {expected}",
            build_formula(build_pruned_model(result, result.candidates[result.suggested_index])).lines[0],
        )
    strict, loose = (
        run_to_completion(prune_run(run, PruningConfig(tolerance, "signs"))).candidates[0]
        for tolerance in (0.001, 1)
    )
    assert loose.network.layers[0].weights.ravel() == pytest.approx([1, -1])
    assert strict.error < 0.07 < loose.error


def test_stop_returns_partial_candidates(monkeypatch):
    monkeypatch.setattr(training, "YIELD_SECONDS", 0)
    steps = prune_run(get_cached_run("wta"), PruningConfig())
    partial_result = next(x.partial for x in steps if x.partial is not None and len(x.partial.candidates) > 4)
    with pytest.raises(StopIteration) as stopped:
        steps.throw(StopRequested())
    result = stopped.value.value
    assert not result.is_complete and len(result.candidates) == len(partial_result.candidates) < len(
        get_pruning_result("wta").candidates
    )
    early = prune_run(get_cached_run("wta"), PruningConfig())
    next(early)
    with pytest.raises(StopRequested):
        early.throw(StopRequested())
