from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from neurosim import api
from neurosim.model_selection.fitting import TrainingSubset


def make_town_columns(row_count=1500, town_count=120, effect_scale=50.0):
    rng = np.random.default_rng(0)
    towns, size = rng.integers(town_count, size=row_count), rng.uniform(50, 150, row_count)
    price = 3 * size + rng.normal(0, effect_scale, town_count)[towns] + rng.normal(0, 5, row_count)
    return {"town": [f"Town {town}" for town in towns], "size": size, "price": price}


def build_subset(columns, **settings):
    experiment = api.prepare(columns, "price", **settings).experiment
    return TrainingSubset(experiment, lambda: experiment.dataset.usable_rows, experiment.labels)


def test_network_and_linear_baseline_match_one_hot_least_squares(tmp_path):
    columns = make_town_columns()
    project = api.train(columns, "price", test="holdout", members=2)
    run, results = project.get_run(), api.results(project)
    towns, rows, test_rows = np.array(columns["town"]), run.split.final_rows, run.out_of_fold.rows
    design = np.column_stack([towns[:, None] == np.unique(towns), columns["size"]])
    reference = LinearRegression().fit(design[rows], columns["price"][rows])
    expected = np.sqrt(np.mean((reference.predict(design[test_rows]) - columns["price"][test_rows]) ** 2))
    assert results["linear_error"] < 1.1 * expected
    assert results["test_error"] < 1.2 * expected
    api.save(project, tmp_path / "towns.h5")
    assert api.load(tmp_path / "towns.h5").get_run().model.encoder == run.model.encoder


def test_training_features_do_not_depend_on_own_target():
    columns = make_town_columns(400, 100)
    columns["district"] = [f"{town} district" for town in columns["town"]]
    subset = build_subset(columns)
    features = subset.encode_training_rows()
    columns["price"][7] += 300
    changed_subset = build_subset(columns)
    # Effects are in standard deviations of the target, which the changed row alters.
    scale_ratio = changed_subset.target.scales[0] / subset.target.scales[0]
    assert changed_subset.encode_training_rows()[7, 0] * scale_ratio == pytest.approx(
        features[7, 0], abs=1e-4
    )
    assert changed_subset.encoder.inputs[0].effects != subset.encoder.inputs[0].effects


def test_labels_without_signal_get_negligible_effects():
    assert np.abs(build_subset(make_town_columns(effect_scale=0)).encoder.inputs[0].effects).max() < 0.02


def test_unseen_label_has_zero_effect():
    subset = build_subset(make_town_columns())
    column = replace(subset.experiment.dataset.table["town"], values=np.array([0, -1]), labels=("Elsewhere",))
    assert subset.encoder.inputs[0].encode(column, slice(None)).tolist() == [[0, 0]]


@pytest.mark.parametrize("class_count", [2, 3, 12])
def test_classes_are_learned_from_high_cardinality_column(class_count):
    towns = np.random.default_rng(0).integers(120, size=1200)
    columns = {"town": [f"Town {town}" for town in towns], "kind": [f"k{t % class_count}" for t in towns]}
    results = api.results(api.train(columns, "kind", test="holdout", members=1))
    assert max(results["test_error"], results["linear_error"]) < 0.05
