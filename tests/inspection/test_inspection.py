from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from neurosim import api
from neurosim.analysis.importance import sample_derangements
from neurosim.core.errors import UserError
from neurosim.core.progress import run_to_completion
from neurosim.data.table import Table
from neurosim.inference.prediction import get_model_columns
from neurosim.inspection import shapley as shapley_inspection
from neurosim.inspection.permutation_importance import compute_permutation_importance
from neurosim.inspection.shapley import compute_shapley_values, select_background_rows
from neurosim.inspection.what_if import prepare_what_if
from neurosim.presentation import inspection as explain_wording
from neurosim.project.results.inspection import PermutationImportance
from tests.inspection.cases import CASES, FAST_SETTINGS, get_cached_run, train_case


def replace_columns_from_rows(table, rows, permuted_rows, names):
    """Return `rows` of `table`, with the columns in `names` taken from `permuted_rows`."""
    return Table(
        tuple(column.take(permuted_rows if column.name in names else rows) for column in table.columns)
    )


@pytest.mark.parametrize("case", CASES)
def test_importance_matches_brute_force_permutation(case):
    run = get_cached_run(case)
    result, table, out_of_fold = (
        run_to_completion(compute_permutation_importance(run, repeat_count=2)),
        run.effective_experiment.dataset.table,
        run.out_of_fold,
    )
    permuted_rows = out_of_fold.rows[sample_derangements(len(out_of_fold.rows), 2, np.random.default_rng(0))]
    assert (permuted_rows != out_of_fold.rows).all()

    def compute_error(names):
        losses = []
        for fold, (model, rows) in enumerate(run.get_fold_models()):
            for permutation in permuted_rows[:, out_of_fold.folds == fold]:
                predictions, actual = (
                    model.predict(replace_columns_from_rows(table, rows, permutation, names)),
                    model.target.get_actual(table, rows),
                )
                losses += list(
                    model.target.compute_row_errors(predictions, actual)[:, None]
                    if result.is_classification
                    else (predictions - actual) ** 2
                )
        return np.mean(losses, axis=0) ** (1 if result.is_classification else 0.5)

    assert set(result.columns) == set(get_model_columns(run))
    assert result.baseline_errors == pytest.approx(compute_error([]), rel=1e-4)
    for index, name in enumerate(result.columns):
        assert result.baseline_errors + result.error_increases[:, index] == pytest.approx(
            compute_error([name]), rel=1e-4
        )
    assert (result.low <= result.error_increases).all() and (result.error_increases <= result.high).all()
    assert result.columns[0] in ("Вес, кг", "start")
    assert result.columns[0] in explain_wording.summarize_importance(result).message


@pytest.mark.parametrize("test", ["none", "loo", "kfold"])
def test_overfitted_noise_column_is_insignificant(test):
    rng = np.random.default_rng(1)
    informative, noise, target_noise = rng.normal(size=(3, 40))
    settings = {"hidden": (12,), "members": 1, "optimizer": "lbfgs", "epochs": 120, "early_stopping": "off"}
    run = api.train(
        {"real": informative, "noise": noise, "y": 6 * informative + target_noise}, "y", test=test, **settings
    ).get_run()
    result = run_to_completion(compute_permutation_importance(run))
    assert result.uses_refitted_models == (test != "kfold")
    assert result.baseline_errors[0] > 1.3 * run.training_error and result.row_count == 40
    assert result.insignificant_columns == ("noise",)


def test_importance_rejects_too_few_rows_and_invalid_repeat_count():
    run = api.train(
        {"x": np.arange(6.0), "y": np.arange(6.0) ** 1.5}, "y", test="none", **FAST_SETTINGS
    ).get_run()
    with pytest.raises(UserError, match="at least 10 rows"):
        run_to_completion(compute_permutation_importance(run))
    with pytest.raises(UserError, match="whole number"):
        run_to_completion(compute_permutation_importance(run, repeat_count=0))


def test_row_count_deduplicates_repeated_test_rows():
    run = train_case("number", test="repeated", repeats=6, test_share=0.5).get_run()
    result = run_to_completion(compute_permutation_importance(run))
    assert result.row_count == len(np.unique(run.out_of_fold.rows)) < len(run.out_of_fold.rows)


@pytest.mark.parametrize("case", CASES)
def test_what_if_matches_model_predictions(case):
    run = get_cached_run(case)
    analysis, model = run_to_completion(prepare_what_if(run)), run.model
    analysis.load_row(7)
    assert analysis.get_predictions() == pytest.approx(
        model.predict(run.effective_experiment.dataset.table, np.array([7])), rel=1e-4, abs=1e-5
    )

    def compute_expected_scores(changes):
        overridden_columns = {
            analysis.column_names[index]: analysis.domains[index].make_column([value])
            for index, value in changes.items()
        }
        row = Table(
            tuple(
                overridden_columns.get(column.name, column) for column in analysis.build_row_table().columns
            )
        )
        return pytest.approx(model.target.compute_scores(model.predict(row))[0], rel=1e-4, abs=1e-3)

    analysis.set_value(1, np.nan)
    for index in range(len(analysis.column_names)):
        grid, values = analysis.compute_curve(index)
        assert values[-1] == compute_expected_scores({index: grid[-1]})
    x, y, values = analysis.compute_surface(0, 2)
    assert values[1, 4] == compute_expected_scores({0: x[4], 2: y[1]})


def test_what_if_warns_outside_the_training_data():
    x = np.linspace(0, 10, 200)
    analysis = run_to_completion(
        prepare_what_if(api.train({"a": x, "b": x[::-1] * 2, "y": np.sin(x)}, "y", **FAST_SETTINGS).get_run())
    )
    assert analysis.get_warnings() == []
    analysis.set_value(0, 630)
    assert analysis.get_warnings() == ["a 630 is outside the training range, 0 to 10."]
    assert analysis.compute_curve(0)[0][-1] == 630
    analysis.set_value(0, 10)
    analysis.set_value(1, 20)
    assert "together" in analysis.get_warnings()[0]
    with pytest.raises(UserError, match="rows 1 to 200"):
        analysis.load_row(200)


@pytest.mark.parametrize("case", CASES)
def test_shapley_values_match_brute_force_definition(case, monkeypatch):
    monkeypatch.setattr(shapley_inspection, "_MAX_BACKGROUND_ROWS", 8)
    run = get_cached_run(case)
    table, names, background = (
        run.effective_experiment.dataset.table,
        get_model_columns(run),
        run_to_completion(select_background_rows(run, 8)),
    )
    result, payoff_cache = run_to_completion(compute_shapley_values(run, table.take(slice(3, 4)))), {}

    def compute_payoff(coalition):
        if (key := frozenset(coalition)) not in payoff_cache:
            predictions = run.model.predict(replace_columns_from_rows(table, background, np.full(8, 3), key))
            payoff_cache[key] = run.model.target.compute_scores(predictions).mean(axis=0)
        return payoff_cache[key]

    for name, contribution in zip(names, result.contributions, strict=True):
        coalitions = [order[: order.index(name)] for order in permutations(names)]
        expected = np.mean(
            [compute_payoff([*coalition, name]) - compute_payoff(coalition) for coalition in coalitions],
            axis=0,
        )
        assert contribution == pytest.approx(expected, rel=1e-4, abs=1e-3)
    assert result.half_widths is None
    assert result.prediction == pytest.approx(compute_payoff(names), rel=1e-12)
    assert result.base_value + result.contributions.sum(axis=0) == pytest.approx(
        result.prediction, rel=1e-12, abs=1e-12
    )


@pytest.mark.parametrize("case", ["pairwise", "log and offset"])
def test_sampled_shapley_values_are_additive_and_match_exact_values(case, monkeypatch):
    run = get_cached_run(case)
    row = run.effective_experiment.dataset.table.take(slice(3, 4))
    exact = run_to_completion(compute_shapley_values(run, row))
    monkeypatch.setattr(shapley_inspection, "MAX_EXACT_COLUMN_COUNT", 2)
    sampled = run_to_completion(compute_shapley_values(run, row))
    assert sampled.base_value + sampled.contributions.sum(axis=0) == pytest.approx(
        exact.prediction, rel=1e-12, abs=1e-12
    )
    assert (np.abs(sampled.contributions - exact.contributions) <= 2 * sampled.half_widths + 1e-6).all()
    assert 0 < sampled.half_widths.max() < 0.05 * np.abs(exact.contributions).max()
    assert explain_wording.build_shapley_table(sampled, 0)["Answer so far"].values[-1] == pytest.approx(
        exact.prediction[0]
    )


def test_shapley_values_reject_row_without_prediction():
    run = get_cached_run("log and offset")
    row = run.effective_experiment.dataset.table.take(slice(0, 1))
    row_without_offset = Table(
        tuple(replace(c, values=np.array([np.nan])) if c.name == "start" else c for c in row.columns)
    )
    with pytest.raises(UserError, match="No number"):
        run_to_completion(compute_shapley_values(run, row_without_offset))


def test_negligible_effect_is_not_significant():
    error_increases = np.array([[5.0, 0.04]])
    result = PermutationImportance(
        ("a", "b"),
        ("y",),
        error_increases,
        error_increases / 2,
        error_increases * 2,
        np.ones(1),
        False,
        100,
        5,
    )
    assert (result.is_significant.tolist(), result.insignificant_columns) == ([[True, False]], ("b",))
