"""The verdict agrees with its numbers, and is the same wherever it appears."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import neurosim
from neurosim.cli import main
from neurosim.core.files import get_resource_path
from neurosim.data.editing import with_excluded_rows
from neurosim.exports.report.blocks import TableBlock
from neurosim.exports.report.experiment_sections import build_data_section, build_network_section
from neurosim.exports.report.result_sections import build_test_section
from neurosim.presentation.network_summary import summarize_trained_network
from neurosim.presentation.row_usage import compute_row_usage
from neurosim.presentation.run_diagnostics import diagnose_run

SAMPLES = Path(__file__).parents[1] / "samples"
IRIS = get_resource_path("resources", "samples", "iris.csv")
FAST_SETTINGS = {"members": 1, "hidden": (6,), "epochs": 30, "folds": 3}


@pytest.fixture(scope="module")
def overtraining():
    """Runs 1 to 3 have no weight decay, a little, and too much."""
    rng = np.random.default_rng(3)
    x = np.sort(rng.uniform(-3, 3, 30))
    project = neurosim.prepare(
        {"x": x, "y": np.sin(1.5 * x) + rng.normal(0, 0.3, 30)},
        preset="classic",
        hidden=20,
        optimizer="lm",
        early_stopping="off",
        epochs=150,
        folds=5,
    )
    for decay in (0.0, 0.001, 0.1):
        project = neurosim.train(project, weight_decay=decay)
    return project


def compose_text(project):
    run = project.get_run()
    blocks = [*build_data_section(run, ()), *build_test_section(run, (), None), *build_network_section(run)]
    return "\n".join(
        str(block.rows)
        if isinstance(block, TableBlock)
        else getattr(block, "text", getattr(block, "message", ""))
        for block in blocks
    )


def test_each_run_has_one_diagnosis_with_its_remedy(overtraining):
    findings = [neurosim.results(overtraining, number)["findings"] for number in (1, 2, 3)]
    assert findings == [["memorizing"], ["useful"], ["too simple"]]
    actions = [diagnose_run(overtraining.get_run(number))[0].suggested_action.changes for number in (1, 3)]
    assert actions == [{"early_stopping": "best"}, {"weight_decay": 0.001}]


@pytest.mark.parametrize(("number", "prefix"), [(1, "Overfitting"), (3, "Underfitting")])
def test_lipschitz_analysis_repeats_the_diagnosis(overtraining, number, prefix):
    verdict = neurosim.results(neurosim.analyze(overtraining, number), number)["lipschitz"]["verdict"]
    assert verdict.startswith(prefix) and "often best" not in verdict


def test_runs_command_compares_and_renames(overtraining, tmp_path, capsys):
    neurosim.save(overtraining, path := tmp_path / "p.h5")
    assert (
        main(["runs", str(path), "--rename", "2", "best", "--score", "mae", "--compare", "2", "3", "--json"])
        == 0
    )
    result = json.loads(capsys.readouterr().out)
    assert result["verdict"] == "Run 2 is clearly better than run 3."
    assert [run["name"] for run in result["runs"][1:]] == ["best", "Weight decay 0.1"]
    run = neurosim.load(path).get_run(2)
    expected = np.abs(run.out_of_fold.predictions - run.test_targets).mean()
    assert (run.title, result["runs"][1]["score"]["value"]) == ("best", pytest.approx(expected))
    assert main(["runs", str(path)]) == 0 and "Underfitting" in capsys.readouterr().out
    assert main(["runs", str(path), "--score", "auc"]) == 2


def test_forecast_with_a_quarter_of_the_baseline_error_is_called_better():
    summary = neurosim.results(neurosim.train(SAMPLES / "december_peak.csv", forecast=True, members=1))
    assert summary["test_error"] < summary["guess_error"] / 3
    assert summary["verdict"].startswith("Clearly better than the baseline")


def test_random_walk_with_a_lucky_drift_has_no_signal():
    rng = np.random.default_rng(25)
    walk = rng.standard_t(4, rng.integers(60, 300)).cumsum()
    summary = neurosim.results(neurosim.train({"y": walk}, forecast=True, members=1, epochs=20))
    assert summary["score"]["value"] < summary["score"]["baseline"] and "no signal" in summary["findings"]


def test_large_gain_on_three_test_rows_is_called_lower_but_unsure():
    x = np.arange(10.0) ** 2
    summary = neurosim.results(neurosim.train({"x": x, "y": x + np.sin(x)}, preset="linear", test="holdout"))
    assert summary["test_error"] < summary["guess_error"] / 2 and "no signal" not in summary["findings"]
    assert "lower than the baseline's, but there are too few rows to be sure" in summary["verdict"]


def test_balanced_classes_use_balanced_accuracy_everywhere():
    project = neurosim.train(SAMPLES / "rare_churn.csv", balance_classes=True, **FAST_SETTINGS)
    summary = neurosim.results(project)
    assert re.search(
        r"Balanced accuracy on test rows: [78]\d% .* Baseline \(most common class\): 50%", summary["verdict"]
    )
    assert summary["guess_error"] == pytest.approx(0.1, abs=0.01)
    assert 1 - neurosim.importance(project).baseline_errors[0] == pytest.approx(summary["score"]["value"])


def test_search_ranks_by_the_chosen_score():
    settings = FAST_SETTINGS | {"smallest": 2, "largest": 3, "test": "none"}
    by_accuracy, by_auc = (
        neurosim.results(neurosim.tune(SAMPLES / "rare_churn.csv", score=score, **settings))
        for score in (None, "auc")
    )
    assert (by_accuracy["search_score"], by_auc["search_score"]) == ("accuracy", "auc")
    assert by_accuracy["candidates"][0]["error"] < 0.11 < by_auc["candidates"][0]["error"]


def test_unseen_test_class_is_reported_and_is_not_overfitting():
    project = neurosim.train(
        SAMPLES / "two_classes.csv", test_file=SAMPLES / "two_classes_test.csv", **FAST_SETTINGS
    )
    summary, text = neurosim.results(project), compose_text(project)
    assert 'never saw the class "absent", so the model is wrong on its 10 test rows' in summary["verdict"]
    assert "memorizing" not in summary["findings"]
    assert "('absent (not in training)', '10', '0%'" in text
    assert "absent" not in re.search("The classes are .*", text)[0]


@pytest.mark.parametrize("test", ["holdout", "kfold", "none"])
def test_row_counts_add_up_and_the_report_agrees_with_the_window(test):
    x, z, noise = np.random.default_rng(0).normal(size=(3, 80))
    dataset = with_excluded_rows(
        neurosim.read({"x": x, "z": z, "y": np.append(x[:-2] + noise[:-2] / 9, [np.nan] * 2)}), [0]
    )
    project = neurosim.train(dataset, test=test, members=2, epochs=10, folds=3)
    summary, usage, text = neurosim.results(project), compute_row_usage(project), compose_text(project)
    counts = summary["row_counts"]
    assert (counts.pop("read"), sum(counts.values()), counts["excluded"]) == (80, 80, 3)
    assert len(summary["fold_errors"]) == project.get_run().split.fold_count
    assert usage.count_summary in text and usage.split_summary.partition(" Each")[0] in text
    assert f"{summarize_trained_network(project.get_run().model).parameter_count:,} weights" in text


def test_breakdown_is_in_the_summary_and_the_report():
    project = neurosim.train(IRIS, breakdown_column="petal_width_cm", score="log_loss", **FAST_SETTINGS)
    summary = neurosim.results(project)
    rows, values = np.array([(segment["rows"], segment["value"]) for segment in summary["breakdown"]]).T
    assert (rows.sum(), rows @ values / 150) == (150, pytest.approx(summary["score"]["value"]))
    assert summary["breakdown"][0]["label"] in compose_text(project)
    with pytest.raises(neurosim.UserError, match="absent"):
        neurosim.prepare(IRIS, breakdown_column="absent")


def test_tolerance_measure_depends_on_epsilon_for_classes():
    loose, tight = (
        neurosim.train(IRIS, measure="tolerance", epsilon=epsilon, **FAST_SETTINGS) for epsilon in (1.0, 0.3)
    )
    assert loose.get_run().history.training_losses[-1] < 0.8 * tight.get_run().history.training_losses[-1]
    assert loose.with_settings(epsilon=0.3).list_changes()
