from dataclasses import replace

import numpy as np
import pytest

import neurosim
from neurosim import UserError, operations
from neurosim.core.progress import StopRequested
from neurosim.model_selection.fitting import TrainingSubset
from neurosim.presentation.comparison import build_comparison_diagnostic
from neurosim.settings.search import (
    Candidate,
    SearchConfig,
    SearchResult,
    count_candidates_until_early_stop,
    select_best_candidate,
)

FAST_SETTINGS = {"members": 1, "activation": "tanh", "folds": 3}


def make_candidates(errors, first_size=2, standard_error=0.0):
    return tuple(
        Candidate((first_size + i,), None, 0, error, standard_error) for i, error in enumerate(errors)
    )


def make_sine_data(row_count=120):
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, row_count)
    return {"x": x, "y": np.sin(2.5 * x) + rng.normal(0, 0.1, row_count)}


def test_candidate_selection_matches_worked_examples():
    candidates = make_candidates([0.28, 0.18, 0.13, 0.12, 0.15, 0.15], standard_error=0.02)
    assert (select_best_candidate(candidates).hidden, 1 - select_best_candidate(candidates).error) == (
        (5,),
        0.88,
    )
    assert candidates[count_candidates_until_early_stop(candidates, 1) - 1].hidden == (6,)
    assert SearchResult(SearchConfig(), candidates, 6).simplest.hidden == (4,)
    assert select_best_candidate(make_candidates([0.05, 0.08])).error == 0.05
    assert select_best_candidate(make_candidates([0.2, 0.1, 0.1])).hidden == (3,)


def test_k_fold_selection_trains_the_winner_on_all_rows():
    project = neurosim.tune(make_sine_data(), smallest=1, largest=9, step=4, test="none", **FAST_SETTINGS)
    summary, run = neurosim.results(project), project.get_run()
    assert [c["hidden"] for c in summary["candidates"]] == [[1], [5], [9]]
    assert summary["best_hidden"] == summary["hidden"] != [1]
    assert (len(run.split.final_rows), summary["test_error"], project.list_changes()) == (120, None, ())


def test_selection_by_validation_keeps_the_winning_network_itself():
    run = neurosim.tune(
        make_sine_data(), smallest=2, largest=6, step=2, selection="validation", **FAST_SETTINGS
    ).get_run()
    assert run.split.method == "holdout"
    lowest = np.sqrt(np.nanmin(run.history.validation_losses)) * run.model.target.scales[0]
    assert run.search_result.best.error == pytest.approx(lowest, rel=1e-3)


def test_a_search_can_end_once_the_error_stops_improving():
    search_result = (
        neurosim.tune(
            make_sine_data(), kind="decay", hidden=(8,), give_up_after=2, test="none", **FAST_SETTINGS
        )
        .get_run()
        .search_result
    )
    assert (
        len(search_result.candidates)
        == search_result.candidates.index(search_result.best) + 3
        < len(SearchConfig().decays)
    )


def test_the_automatic_search_varies_depth_and_decay():
    search_result = (
        neurosim.tune(make_sine_data(), kind="automatic", epochs=3, test="none", **FAST_SETTINGS)
        .get_run()
        .search_result
    )
    assert {len(c.hidden) for c in search_result.candidates} == {1, 2, 3}
    assert len({c.decay for c in search_result.candidates}) > 1


def test_nested_error_is_unbiased_on_shuffled_labels_unlike_selection_error():
    test_errors, selection_errors = [], []
    for seed in range(16):
        rng = np.random.default_rng(seed)
        data = {f"x{i}": rng.normal(size=60) for i in range(4)} | {"y": rng.permutation(["a", "b"] * 30)}
        project = neurosim.tune(data, largest=9, epochs=12, early_stopping="off", seed=seed, **FAST_SETTINGS)
        test_errors.append(neurosim.results(project)["test_error"])
        selection_errors.append(project.get_run().search_result.best.error)
    assert np.mean(test_errors) == pytest.approx(0.5, abs=0.04)
    assert np.mean(selection_errors) < np.mean(test_errors) - 0.03


def test_training_the_selected_candidate_reuses_the_nested_score():
    tuned = neurosim.tune(make_sine_data(), largest=4, epochs=20, **FAST_SETTINGS)
    assert neurosim.results(neurosim.train(tuned))["test_error"] == neurosim.results(tuned)["test_error"]
    assert "after search" in neurosim.results(neurosim.train(tuned, seed=1))["findings"]


def test_a_stopped_search_keeps_the_finished_candidates():
    steps = operations.tune_project(
        neurosim.prepare(make_sine_data(), selection="validation", epochs=30, **FAST_SETTINGS)
    )
    while not getattr(next(steps).partial, "candidates", None):
        pass
    with pytest.raises(StopIteration) as stop_iteration:
        steps.throw(StopRequested())
    search_result = stop_iteration.value.value.search_result
    assert not search_result.is_complete
    assert 0 < len(search_result.candidates) < search_result.planned_count == 19


def test_empty_size_range_raises_user_error():
    with pytest.raises(UserError, match="no sizes from 9 up to 3"):
        neurosim.tune(make_sine_data(), smallest=9, largest=3)


def test_runs_are_compared_row_by_row():
    project = neurosim.train(make_sine_data(), hidden=(1,), **FAST_SETTINGS)
    project = neurosim.train(neurosim.train(project, hidden=(12,)))
    poor, good, same = project.runs
    assert build_comparison_diagnostic(poor, good).message.startswith("Run 2 is clearly better")
    assert build_comparison_diagnostic(good, same).code == "tie"
    other = neurosim.train(project, "x", epochs=2).get_run()
    assert build_comparison_diagnostic(good, other).code == "not comparable"


def test_candidates_get_the_bins_of_their_own_settings():
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    experiment = neurosim.prepare({"x": x, "y": y}, "y").experiment
    subset = TrainingSubset(experiment, lambda: np.arange(100), ())
    deep, shallow = (
        subset.build_trial(experiment.with_settings(replace(experiment.settings, hidden=hidden)))
        for hidden in ((8, 8), (8,))
    )
    assert [len(trial.subset.encoder.feature_names) for trial in (deep, shallow)] == [11, 1]
    assert deep.subset.seed == shallow.subset.seed
