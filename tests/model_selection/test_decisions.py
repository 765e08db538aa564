import csv
import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import neurosim
from neurosim.cli import main
from neurosim.model_selection.calibration import get_test_probabilities
from neurosim.model_selection.decisions import DecisionAnalysis
from tests.model_selection.test_calibration import FAST_SETTINGS, make_classes

COSTS = {("k1", "k0"): 7}


@cache
def train_classifier(intercepts=(0, -2)):
    return neurosim.train(make_classes(0, intercepts)[0], "kind", **FAST_SETTINGS)


def predict_classes(project, columns, **rule):
    return np.array(neurosim.predict(project, columns, **rule).as_dict()["predicted_kind"])


def test_costs_give_nearly_the_least_possible_cost():
    columns, probabilities = make_classes(1, (0, -2), 20_000)
    is_positive = predict_classes(train_classifier(), columns, costs=COSTS) == "k1"
    cost = np.where(is_positive, probabilities[:, 0], 7 * probabilities[:, 1]).mean()
    assert cost < 1.08 * np.minimum(probabilities[:, 0], 7 * probabilities[:, 1]).mean()


def test_gains_and_several_classes_use_least_expected_cost():
    columns, costs = make_classes(1, (0, -1, -2))[0], [("k2", "k2", -5), ("K1 ", "k0", "3")]
    output = neurosim.predict(train_classifier((0, -1, -2)), columns, costs=costs).as_dict()
    probabilities = np.column_stack([output[f"probability_k{index}"] for index in range(3)])
    expected = (probabilities @ [[0, 1, 1], [3, 0, 1], [1, 1, -5]]).argmin(axis=1)
    assert output["predicted_kind"] == [f"k{index}" for index in expected]


def test_summary_matches_scikit_learn():
    project = neurosim.decide(train_classifier(), costs=COSTS)
    run, results = project.get_run(), neurosim.results(project)
    actual, probabilities = run.test_targets, get_test_probabilities(run)
    predicted = probabilities[:, 1] > 1 / 8
    _, false_alarm_count, miss_count, _ = metrics.confusion_matrix(actual, predicted).ravel()
    assert results["log_loss"] == pytest.approx(metrics.log_loss(actual, probabilities))
    assert results["expected_cost"] == pytest.approx((false_alarm_count + 7 * miss_count) / len(actual))
    assert results["decision"] == pytest.approx(
        {
            "positive_class": "k1",
            "threshold": 1 / 8,
            "positive_fraction": predicted.mean(),
            "precision": metrics.precision_score(actual, predicted),
            "recall": metrics.recall_score(actual, predicted),
            "cost_of_all": 1 - actual.mean(),
            "cost_of_none": 7 * actual.mean(),
        }
    )
    assert neurosim.results(project.with_settings(score="cost"))["score"]["value"] == results["expected_cost"]
    assert project.list_changes() == ()


def test_without_costs_expected_cost_is_the_error_rate():
    results = neurosim.results(train_classifier())
    assert results["expected_cost"] == pytest.approx(results["test_error"])


def test_curves_agree_with_applied_thresholds():
    analysis = DecisionAnalysis(neurosim.decide(train_classifier((0, -1, -2)), costs=COSTS).get_run())
    outcomes = [analysis.apply_threshold(threshold) for threshold in (0.1, 0.4, 1.0)]
    assert analysis.compute_cost_curve(np.array([0.1, 0.4, 1.0])) == pytest.approx(
        [x.mean_cost for x in outcomes]
    )
    _, recalls = analysis.compute_gains_curve(1501)
    assert recalls[outcomes[0].predicted_positive_count] == pytest.approx(outcomes[0].recall)


def test_cost_margin_is_that_of_a_sample_mean():
    run = neurosim.decide(train_classifier(), costs=COSTS).get_run()
    analysis, expected = DecisionAnalysis(run), 1.96 * (7 * run.test_targets).std() / np.sqrt(1500)
    assert analysis.estimate_cost_margin(analysis.act_on_none) == pytest.approx(expected, rel=0.01)


def test_capacity_selects_the_most_probable_rows():
    project, columns = neurosim.decide(train_classifier(), capacity=200), make_classes(1, (0, -2), 700)[0]
    assert DecisionAnalysis(project.get_run()).outcome.predicted_positive_count == 200
    output = neurosim.predict(project, columns, capacity=50).as_dict()
    ranked = np.array(output["predicted_kind"])[np.argsort(output["probability_k0"], kind="stable")]
    assert ranked.tolist() == ["k1"] * 50 + ["k0"] * 650
    batch_project = neurosim.decide(project, capacity_batch_size=700)
    assert (predict_classes(batch_project, columns) == "k1").sum() == pytest.approx(200, abs=35)


def test_new_costs_replace_a_threshold_and_a_new_target_clears_them():
    project = neurosim.decide(neurosim.decide(train_classifier(), decision_threshold=0.9), costs=COSTS)
    assert project.settings.decision_threshold is None
    assert neurosim.prepare(project, "a").settings.costs == ()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"costs": {("yes", "k0"): 7}}, 'no class "yes". The classes are "k0" and "k1"'),
        ({"costs": {("k1", "k0"): "many"}}, "must be a number"),
        ({"costs": {("k1", "k0"): float("nan")}}, "must be a number"),
        ({"costs": [7]}, "actual class, predicted class, amount"),
        ({"capacity": 5, "decision_threshold": 0.5}, "not both"),
        ({"decision_threshold": 12}, "from 0 to 1"),
        ({"epochs": 3}, "no setting called epochs"),
    ],
)
def test_invalid_rule_is_rejected(rule, message):
    with pytest.raises(neurosim.UserError, match=message):
        neurosim.decide(train_classifier(), **rule)


def test_costs_need_classes():
    with pytest.raises(neurosim.UserError, match="only when predicting classes"):
        neurosim.prepare(make_classes(0, (0, 0))[0], "a", costs=COSTS)


def test_cost_flag_is_saved_by_train_and_replaced_by_predict(tmp_path, capsys):
    columns = make_classes(0, (0, -2), 400)[0]
    data, project, out = (str(tmp_path / name) for name in ("data.csv", "run.h5", "out.csv"))
    with Path(data).open("w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    assert (
        main(["train", data, "--preset", "linear", "--cost", "k1", "k0", "7", "--out", project, "--json"])
        == 0
    )
    assert json.loads(capsys.readouterr().out)["decision"]["threshold"] == 1 / 8
    for flags, threshold in (([], 1 / 8), (["--cost", "k1", "k1", "-2"], 1 / 4)):
        assert main(["predict", project, data, "--out", out, *flags]) == 0
        with Path(out).open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        assert [row["predicted_kind"] == "k1" for row in rows] == [
            float(row["probability_k1"]) > threshold for row in rows
        ]
