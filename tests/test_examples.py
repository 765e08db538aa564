"""Each lesson's project is packaged, and its results support its notes."""

import tomllib
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import neurosim
from neurosim.core.progress import run_to_completion
from neurosim.gui.page_registry import PageKey
from neurosim.lipschitz.analysis import analyze_planned_sample, build_planned_sample
from neurosim.model_selection.evaluation import evaluate_run
from neurosim.presentation.lipschitz_text import describe_architecture_bound, summarize_lipschitz_analysis
from neurosim.presentation.metric_tables import estimate_stable_fraction
from neurosim.project.lessons import LESSONS, SINE_CURVE, find_lesson
from scripts.make_examples import build_lesson_project


@cache
def load_lesson(key, is_rebuilt):
    lesson = find_lesson(key)
    return build_lesson_project(lesson) if is_rebuilt else neurosim.load(lesson.path)


@pytest.fixture(params=[False, True], ids=["packaged", "rebuilt"])
def get_project(request):
    return lambda key: load_lesson(key, request.param)


def get_results(project, name="test_error"):
    return [neurosim.results(project, run.number)[name] for run in project.runs]


def compute_true_curve_errors(project):
    x = np.linspace(-2.9, 2.9, 200)
    predictions = [neurosim.predict(project, {"x": x}, run=run.number).as_dict() for run in project.runs]
    return [np.sqrt(np.mean((p["predicted_y"] - SINE_CURVE.compute_targets(x)) ** 2)) for p in predictions]


def test_every_lesson_is_packaged_with_a_page_and_an_exercise():
    pyproject = tomllib.loads(Path(__file__).parents[1].joinpath("pyproject.toml").read_text())
    included_paths = pyproject["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    packaged_keys = [Path(name).stem for name in included_paths if name.startswith("projects/")]
    assert packaged_keys == [lesson.key for lesson in LESSONS]
    for lesson in LESSONS:
        project = load_lesson(lesson.key, False)
        assert project.lesson is lesson and lesson.page_key in PageKey and "\nTry this: " in project.notes
        assert project.runs and not project.dataset.source and not project.list_changes()


def test_xor_needs_a_hidden_layer(get_project):
    project = get_project("xor")
    single_neuron_error, hidden_layer_error = get_results(project)
    assert len(project.get_run().history.snapshots) > 1 and project.get_run().training_error == 0
    assert single_neuron_error >= 0.25 and hidden_layer_error == 0


def test_closest_fit_overfits_and_middle_size_has_lowest_test_error(get_project):
    project = get_project("overfitting")
    small, middle, large = get_results(project)
    assert middle < 0.6 * min(small, large)
    assert (np.diff([run.training_error for run in project.runs]) < 0).all()
    assert "memorizing" in get_results(project, "findings")[2]


def test_moderate_weight_decay_has_lowest_test_error(get_project):
    no_decay_error, moderate_decay_error, high_decay_error = get_results(get_project("weight_decay"))
    assert moderate_decay_error < 0.6 * min(no_decay_error, high_decay_error)


def test_early_stopping_reduces_test_error(get_project):
    baseline_error, early_stopping_error = get_results(get_project("early_stopping"))
    assert early_stopping_error < 0.6 * baseline_error
    assert neurosim.results(get_project("early_stopping"), 1)["findings"][0] == "memorizing"


def test_holdout_scores_vary_more_than_cross_validation_scores(get_project):
    project = get_project("cross_validation")
    errors = get_results(project)
    assert np.ptp(errors[:3]) > max(0.08, 3 * np.ptp(errors[3:]))
    assert [len(run.split.get_test_rows(0)) for run in project.runs] == [9, 9, 9, 6, 1]


def test_validation_error_falls_then_rises_with_size(get_project):
    result = get_project("choosing_the_size").last_search.search_result
    smallest, *_, largest = result.candidates
    assert min(candidate.error for candidate in (smallest, *result.candidates[-3:])) > 1.5 * result.best.error
    assert largest.training_error < result.best.training_error


def test_outlier_sets_the_sample_constant_and_the_smoother_run_generalizes_better(get_project):
    project = get_project("lipschitz")
    rough, smooth = (summarize_lipschitz_analysis(run.lipschitz, run) for run in project.runs)
    assert all(40 in pair["rows"] for pair in smooth["steepest_pairs"][:3])
    assert smooth["network_proven"] < min(rough["network_found"], smooth["sample_constant"] / 2)
    rough_error, smooth_error = get_results(project)
    assert smooth_error < rough_error


def test_only_pairwise_needs_no_hidden_layer(get_project):
    *others, pairwise = get_results(get_project("interpreters"))
    assert pairwise == pytest.approx(0, abs=0.005)
    assert min(others) > 0.04


def test_absolute_error_and_row_weights_resist_outliers(get_project):
    squared_error, *robust_errors = compute_true_curve_errors(get_project("error_measures"))
    assert max(robust_errors) < 0.3 * squared_error


def test_suggested_weight_limit_rules_out_the_architecture(get_project):
    sample = build_planned_sample(get_project("lipschitz").with_settings(weight_limit=0.5).experiment)
    assert describe_architecture_bound(run_to_completion(analyze_planned_sample(sample))).startswith("No:")


def test_suggested_reliability_level_leaves_fewer_stable_rows(get_project):
    project = get_project("interpreters")
    runs = project.get_run(), project.with_settings(epsilon=0.99).get_run()
    before, after = (estimate_stable_fraction(evaluate_run(run)).value for run in runs)
    assert after < before - 0.02


def test_forecast_cycle_fades_with_the_horizon():
    forecasts = neurosim.forecast(load_lesson("sunspot_forecast", False), 40).as_dict()["predicted_sunspots"]
    assert np.ptp(forecasts[-12:]) < 0.7 * np.ptp(forecasts[:12])
