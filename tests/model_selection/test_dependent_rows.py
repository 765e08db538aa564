"""The default test measures the error on new entities and later dates."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import neurosim
from neurosim.analysis.scores import predict_period_mean
from neurosim.core.errors import UserError
from neurosim.model_selection.cross_validation import build_training_subsets
from neurosim.model_selection.splitting import select_split

SAMPLES = Path(__file__).parents[1] / "samples"
FAST_SETTINGS = {"members": 1, "hidden": (8,), "epochs": 30}
ENTITIES = np.random.default_rng(0).permutation(np.repeat(np.arange(60), 5))


def make_visits(noise_std=0.05):
    rng = np.random.default_rng(1)
    columns = {f"x{i}": rng.normal(size=60)[ENTITIES] + rng.normal(0, noise_std, 300) for i in range(6)}
    return columns | {"y": rng.choice(["a", "b"], 60)[ENTITIES]}


def make_dates(days):
    return np.datetime64("2023-01-01") + np.asarray(days).astype("timedelta64[D]")


def make_drifting_rows(days):
    rng = np.random.default_rng(2)
    x = rng.normal(size=len(days))
    return {"when": make_dates(days), "x": x, "y": x + 5 * days / days.max() + rng.normal(size=len(days))}


def iter_folds(columns, **settings):
    _, split = select_split(neurosim.prepare(columns, **settings).experiment)
    assert split.fold_count
    return ((split.get_training_rows(fold), split.get_test_rows(fold)) for fold in range(split.fold_count))


def separates_entities(columns, **settings):
    folds = iter_folds(columns, **settings)
    return any(np.isin(ENTITIES[test], ENTITIES[training]).any() for training, test in folds)


@pytest.mark.parametrize(
    "extra_columns",
    [
        {"a": 500 + 3 * ENTITIES},
        {"a": [f"case {entity}" for entity in ENTITIES]},
        {},
        {"visit": np.arange(300) % 7},
        {"ward": np.resize(["p", "q"], 300)},
    ],
)
def test_entities_are_kept_together_with_or_without_key(extra_columns):
    columns = extra_columns | make_visits()
    assert not separates_entities(columns)
    assert not separates_entities(columns, test="holdout")
    assert separates_entities(columns, same_entities=True)
    assert "a" not in [column.name for column in neurosim.read(columns).inputs]


def test_key_is_found_among_noisy_measurements():
    assert not separates_entities({"a": ENTITIES + 100} | make_visits(noise_std=0.6))


def test_validation_rows_keep_entities_together():
    experiment, split = select_split(neurosim.prepare(make_visits()).experiment)
    for indices in build_training_subsets(experiment, split)[0].select_validation_indices():
        assert not np.isin(ENTITIES[indices], np.delete(ENTITIES, indices)).any()


def test_town_with_varied_rows_is_not_an_entity():
    rng = np.random.default_rng(3)
    columns = {"town": [f"T{entity}" for entity in ENTITIES], "u": rng.normal(size=300), "v": rng.random(300)}
    dataset = neurosim.read(columns | {"y": 9 * rng.normal(size=60)[ENTITIES] + columns["u"]})
    assert dataset.row_groups is None and len(dataset.inputs) == 3
    columns |= {name: rng.normal(size=60)[ENTITIES] for name in ("latitude", "longitude")}
    assert neurosim.read(columns | {"y": 2 * rng.normal(size=60)[ENTITIES] + columns["u"]}).row_groups is None


def test_clusters_that_are_classes_are_not_entities():
    assert neurosim.read(make_visits() | {"y": [f"class {entity}" for entity in ENTITIES]}).row_groups is None


def test_coin_toss_label_is_not_called_useful():
    results = neurosim.results(neurosim.train(SAMPLES / "visits_MRN.csv", **FAST_SETTINGS))
    assert results["test_error_interval"][0] < 0.5 < results["test_error_interval"][1]
    assert (
        "no signal" in results["findings"] and '80 groups that share a value in "MRN"' in results["verdict"]
    )


@pytest.mark.parametrize("test", ["auto", "holdout"])
@pytest.mark.parametrize("rows_per_date", [1, 40])
def test_drifting_rows_are_tested_on_later_dates(test, rows_per_date):
    days = np.random.default_rng(4).permutation(320) // rows_per_date
    columns = make_drifting_rows(days)
    assert all(days[training].max() < days[rows].min() for training, rows in iter_folds(columns, test=test))
    random_folds = iter_folds(columns, test=test, test_order="random")
    assert all(days[training].max() > days[rows].min() for training, rows in random_folds)


def test_large_drifting_table_is_tested_from_several_origins():
    columns = make_drifting_rows(np.arange(6000))
    assert len(list(iter_folds(columns))) == 10 and len(list(iter_folds(columns, test_order="random"))) == 1


def test_single_network_validates_on_latest_dates():
    days = np.random.default_rng(4).permutation(300)
    experiment, split = select_split(neurosim.prepare(make_drifting_rows(days), members=1).experiment)
    (indices,) = build_training_subsets(experiment, split)[0].select_validation_indices()
    assert days[indices].min() > np.delete(days, indices).max()


def test_dates_without_drift_are_split_at_random_unless_requested():
    days = np.arange(300)
    columns = make_drifting_rows(days) | {"when": make_dates(np.random.default_rng(5).permutation(days))}
    assert not select_split(neurosim.prepare(columns).experiment)[1].is_time_ordered
    assert select_split(neurosim.prepare(columns, test_order="time").experiment)[1].is_time_ordered
    with pytest.raises(UserError, match="needs a date column"):
        neurosim.train(make_visits(), test_order="time")


@pytest.mark.parametrize("test", ["auto", "holdout"])
def test_drifting_entities_are_tested_on_new_entities_at_later_dates(test, tmp_path):
    days = np.arange(300)
    columns = {"patient_id": ENTITIES} | make_drifting_rows(days)
    assert not separates_entities(columns, test=test)
    assert all(training.max() < rows.min() for training, rows in iter_folds(columns, test=test))
    project = neurosim.train(columns, test=test, **FAST_SETTINGS)
    assert len(project.get_run().split.final_rows) == 300
    neurosim.save(project, tmp_path / "p.h5")
    results = neurosim.results(neurosim.load(tmp_path / "p.h5"))
    assert results == neurosim.results(project) and {"drift", "repeated measurements"} <= set(
        results["findings"]
    )


def test_random_walk_error_and_intervals_hold_on_next_month():
    project = neurosim.train(SAMPLES / "walk3.csv", **FAST_SETTINGS)
    actual = neurosim.read(SAMPLES / "walk3_next.csv").table["sales"].values
    table = neurosim.predict(project, SAMPLES / "walk3_next.csv").table
    low, high = neurosim.results(project)["test_error_interval"]
    assert low < np.sqrt(np.mean((table["predicted_sales"].values - actual) ** 2)) < high
    assert np.mean((table["low"].values <= actual) & (actual <= table["high"].values)) >= 0.8


def test_search_pruning_and_report_run_on_forward_split(tmp_path):
    columns = make_drifting_rows(np.arange(120))
    project = neurosim.tune(columns, kind="size", smallest=1, largest=2, folds=2, members=1, epochs=5)
    assert project.get_run().split.is_time_ordered
    project = neurosim.simplify(neurosim.train(columns, test="holdout", **FAST_SETTINGS))
    assert project.get_run().split.is_time_ordered
    neurosim.export(project, tmp_path / "r.html")
    assert "trained on earlier rows only" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_period_interval_is_student_prediction_interval():
    means = np.array([0.2, 0.5, 0.3, 0.25, 0.4, 0.1, 0.35, 0.3])
    score = predict_period_mean(np.repeat(means, 3), np.repeat(np.arange(8), 3), is_log_scale=False)
    expected = stats.t.interval(0.95, 7, means.mean(), means.std(ddof=1) * (1 + 1 / 8) ** 0.5)
    np.testing.assert_allclose([score.low, score.high], expected, atol=1e-3)
