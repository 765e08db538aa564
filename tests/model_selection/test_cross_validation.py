"""Cross-validation has no leakage, and invalid experiments are rejected."""

import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import neurosim
from neurosim import UserError, operations
from neurosim.core.files import get_resource_path
from neurosim.core.progress import StopRequested, run_to_completion
from neurosim.data import editing
from neurosim.data.dataset import Role
from neurosim.data.splits import TRAINING_ONLY, Split, SplitMethod
from neurosim.interpreters import INTERPRETERS
from neurosim.model_selection.cross_validation import train_on_split
from neurosim.model_selection.evaluation import Predictor, evaluate_run
from neurosim.model_selection.fitting import TrainingSubset
from neurosim.presentation import metric_tables

IRIS = get_resource_path("resources", "samples", "iris.csv")
FAST_SETTINGS = {"hidden": (4,), "members": 2, "epochs": 15}


def make_regression_data(row_count=80, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, row_count))
    return {"a": a, "b": b, "y": 5000 + 900 * (a + np.sin(2 * b)) + rng.normal(0, 90, row_count)}


def get_weights(project):
    return project.get_run().model.ensemble.flatten_parameters().tolist()


def compute_naive_errors(assignment, fold_count, method):
    """Return the per-fold and pooled MSE of the training-mean baseline on a five-row example."""
    experiment = neurosim.prepare(
        {"x": [0.5, 0.1, 0.9, 0.3, 0.7], "y": [1, 2, 3, 4, 10]}, "y", task="numbers", **FAST_SETTINGS
    ).experiment
    evaluation = evaluate_run(
        run_to_completion(
            train_on_split(experiment, Split(SplitMethod(method), np.array(assignment), fold_count))
        )
    )
    return (evaluation.compute_fold_errors(Predictor.NAIVE) ** 2).tolist(), evaluation.naive_error.value**2


def test_naive_baseline_errors_match_worked_examples():
    by_fold, pooled = compute_naive_errors([[0, 0, 0, 1, 1]], 2, "kfold")
    assert (by_fold, pooled) == (pytest.approx([25.666667, 34]), pytest.approx(29))
    assert compute_naive_errors([range(5)], 5, "loo")[1] == pytest.approx(15.625)
    t = TRAINING_ONLY
    assert compute_naive_errors([[0, 0, t, t, t], [t, 1, t, t, 1]], 2, "repeated")[1] == pytest.approx(
        22.361111
    )


def test_the_linear_baselines_agree_with_scikit_learn_on_the_same_folds():
    for data, reference_model in ((make_regression_data(), Ridge()), (IRIS, LogisticRegression(tol=1e-8))):
        run = neurosim.train(data, folds=3, **FAST_SETTINGS).get_run()
        x = np.column_stack([column.values for column in run.effective_experiment.inputs])
        y = run.model.target.get_actual(run.effective_experiment.dataset.table)
        for fold in range(3):
            training, test = run.split.get_training_rows(fold), run.split.get_test_rows(fold)
            model = make_pipeline(StandardScaler(), reference_model).fit(x[training], y[training].ravel())
            linear_predictions = run.out_of_fold.linear_predictions[run.out_of_fold.folds == fold]
            if run.effective_experiment.is_classification:
                assert (linear_predictions + 1) / 2 == pytest.approx(model.predict_proba(x[test]), abs=0.01)
            else:
                assert linear_predictions.ravel() == pytest.approx(model.predict(x[test]), abs=3)


@pytest.mark.parametrize("operation", [neurosim.train, neurosim.tune])
@pytest.mark.parametrize(
    ("data", "edits"),
    [
        (make_regression_data(), {"a": "1e30", "b": "", "y": "-4e9"}),
        (IRIS, {"petal_width_cm": "1e30", "species": "new"}),
    ],
)
def test_changing_a_test_row_changes_no_weight(operation, data, edits):
    project = operation(data, test="holdout", largest=3, folds=2, **FAST_SETTINGS)
    dataset, row = project.dataset, int(project.get_run().split.get_test_rows(0)[0])
    for name, text in edits.items():
        dataset = editing.with_cell(dataset, row, name, text)
    assert get_weights(operation(project.with_dataset(dataset))) == get_weights(project)


def test_test_row_does_not_leak_into_its_fold_model():
    project = neurosim.train(make_regression_data(), folds=4, test="kfold", **FAST_SETTINGS)
    row = int(project.get_run().split.get_test_rows(2)[0])
    changed = neurosim.train(project.with_dataset(editing.with_cell(project.dataset, row, "y", "1e7")))
    before, after = (p.get_run().out_of_fold.models for p in (project, changed))
    same = [
        np.array_equal(a.ensemble.flatten_parameters(), b.ensemble.flatten_parameters())
        for a, b in zip(before, after, strict=True)
    ]
    assert same == [False, False, True, False]
    assert len(changed.get_run().split.final_rows) == 80


def test_ignoring_and_restoring_an_input_gives_the_same_weights():
    project = neurosim.train(make_regression_data(), folds=2, **FAST_SETTINGS)
    dataset = editing.with_roles(editing.with_roles(project.dataset, ["a"], Role.IGNORED), ["a"], Role.INPUT)
    restored_project = project.with_dataset(dataset)
    assert restored_project.list_changes() == ()
    assert get_weights(neurosim.train(restored_project)) == get_weights(project)


def test_split_is_reused_until_split_seed_changes():
    project = neurosim.train(IRIS, folds=3, **FAST_SETTINGS)
    assignment = project.get_run().split.assignment[0]
    edited = project.with_dataset(editing.with_excluded_rows(project.dataset, [0]))
    assert (
        neurosim.train(edited, hidden=(2,)).get_run().split.assignment[0, 1:].tolist()
        == assignment[1:].tolist()
    )
    assert neurosim.train(project, split_seed=1).get_run().split.assignment[0].tolist() != assignment.tolist()


def test_test_file_does_not_affect_training():
    training = {"x": np.linspace(0, 1, 40), "kind": ["low"] * 20 + ["high"] * 20}
    test_columns = {"KIND": ["low", "High", "other"], "x": [0.05, 0.95, 0.5]}
    project = neurosim.train(training, test_file=test_columns, members=1, hidden=(4,))
    assert project.get_run().test_errors.tolist() == [0, 0, 1]
    assert get_weights(project) == get_weights(neurosim.train(training, test="none", members=1, hidden=(4,)))


def test_group_column_is_not_an_input_and_validation_keeps_groups_whole():
    data = make_regression_data() | {"patient": np.arange(80) // 4 * 1.5}
    experiment = neurosim.prepare(data, "y", inputs=["patient"], group_column="patient").experiment
    assert [column.name for column in experiment.inputs] == ["a", "b"]
    for indices in TrainingSubset(experiment, lambda: np.arange(80), ()).select_validation_indices():
        assert set(np.bincount(indices // 4)) <= {0, 4}


def test_class_with_fewer_rows_than_folds_is_reported():
    data = {"x": np.linspace(0, 1, 43), "kind": ["a"] * 20 + ["b"] * 20 + ["rare"] * 3}
    assert (
        '"rare" has fewer rows than there are folds'
        in neurosim.results(neurosim.train(data, **FAST_SETTINGS))["verdict"]
    )


def test_validation_rows_are_stratified_and_differ_between_members():
    experiment = neurosim.prepare(IRIS).experiment
    validation = TrainingSubset(
        experiment, lambda: np.arange(150), experiment.labels
    ).select_validation_indices()
    assert sorted(np.concatenate(validation)) == list(range(150))
    assert all(np.ptp(np.bincount(experiment.class_indices[indices])) <= 1 for indices in validation)


def test_class_order_is_independent_of_row_order():
    labels = ["class 10", "class 2", "Class 1"] * 4
    for order in (labels, labels[::-1]):
        assert neurosim.prepare({"x": np.linspace(0, 1, 12), "y": order}).experiment.labels == (
            "Class 1",
            "class 2",
            "class 10",
        )


def test_multi_target_errors_are_in_target_units():
    data = make_regression_data(200)
    run = neurosim.train(
        data | {"z": data["a"] / 1000}, ["y", "z"], test="holdout", members=1, hidden=(12,)
    ).get_run()
    rmses = np.sqrt(((run.out_of_fold.predictions - run.test_targets) ** 2).mean(axis=0))
    assert 60 < rmses[0] < 400
    assert rmses[1] < 2e-4
    assert "RMSE of z" in metric_tables.build_score_table(evaluate_run(run)).columns[0].labels


@pytest.mark.parametrize("key", INTERPRETERS)
@pytest.mark.parametrize(("measure", "test"), [(None, "kfold"), ("reliability", "repeated")])
def test_every_interpreter_learns_iris(key, measure, test):
    project = neurosim.train(
        IRIS, interpreter=key, measure=measure, test=test, folds=3, repeats=5, hidden=(8,), members=2
    )
    evaluation = evaluate_run(project.get_run())
    assert evaluation.error.value < 0.1
    assert metric_tables.compute_confusion_matrix(evaluation).counts.sum() == len(evaluation.out_of_fold.rows)
    assert metric_tables.build_class_table(evaluation).row_count == 9
    assert "Reliability error" in metric_tables.build_error_measure_table(evaluation).columns[0].labels


def test_row_weights_decide_between_conflicting_rows():
    data = {"x": np.tile(np.linspace(0, 1, 20), 2), "w": [9] * 20 + [1] * 20, "y": [0.0] * 20 + [10.5] * 20}
    project = neurosim.train(data, "y", task="numbers", weight_column="w", preset="linear", test="none")
    assert neurosim.predict(project, {"x": [0.5]}).values[0, 0] == pytest.approx(1.05, abs=0.01)


def test_stop_keeps_finished_folds_and_marks_the_run_incomplete():
    steps = operations.train_project(neurosim.prepare(IRIS, test="loo", epochs=30))
    while not re.match(r"Training: ([2-9]|\d\d)", next(steps).stage):
        pass
    with pytest.raises(StopIteration) as stop_iteration:
        while True:
            steps.throw(StopRequested())
    run = stop_iteration.value.value
    assert 0 < len(run.out_of_fold.rows) < 150
    assert neurosim.results(neurosim.prepare(IRIS).with_run(run))["verdict"].startswith("Stopped after")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"x": [1.5, 2.5, 3.5], "y": [2.5, 1.5, 4.5]}, {}, "3 rows are too few"),
        ({"x": np.linspace(0, 1, 20), "y": ["a"] * 20}, {}, "only one class"),
        ({"x": np.linspace(0, 1, 20), "y": [2.5] * 20}, {"task": "numbers"}, "same in every row"),
        (make_regression_data(), {"test": "kfold", "folds": 81}, "81 folds need 81 rows"),
        (make_regression_data(), {"folds": 1}, "Folds must be a whole number from 2"),
        (make_regression_data(), {"learning_rate": float("nan")}, "Learning rate must be a number"),
        (make_regression_data(), {"measure": "kl"}, "is for classes"),
        (make_regression_data(), {"output_activation": "softmax"}, "do not suit a numeric target"),
        (make_regression_data(), {"hidden": (4096, 4096)}, "the limit is"),
        (make_regression_data(), {"weight_column": "a"}, "zero or more"),
        (make_regression_data(), {"neurons": 3}, "no setting called neurons"),
        (IRIS, {"interpreter": "sign", "epsilon": 1.5}, "at most 1"),
        (IRIS, {"interpreter": "pairwise", "output_activation": "softmax"}, "do not suit the Pairwise"),
    ],
)
def test_invalid_experiments_raise_user_error(data, options, message):
    with pytest.raises(UserError, match=message):
        neurosim.train(data, None if data is IRIS else "y", **options)


def test_edits_make_a_run_stale_but_live_settings_update_it():
    project = neurosim.train(IRIS, test="none", **FAST_SETTINGS)
    assert project.with_settings(hidden=(5,)).list_changes() == ("Hidden neurons changed from 4 to 5.",)
    assert project.with_settings(hidden=(5,)).with_restored_run().list_changes() == ()
    stricter = project.with_settings(threshold=0.8)
    assert (stricter.list_changes(), stricter.get_run().effective_experiment.settings.threshold) == ((), 0.8)
    assert replace(project, runs=()).list_changes() == ()


def test_changes_distinguish_excluded_and_restored_rows():
    cells = {"x": np.arange(30) % 7, "y": np.sqrt(np.arange(30))}
    project = neurosim.train(
        editing.with_excluded_rows(neurosim.read(cells), [0]), epochs=2, members=1, test="none"
    )
    edited = project.with_dataset(replace(project.dataset, excluded_rows=(1, 2)))
    assert edited.list_changes() == ("Left out 2 rows.", "Brought back 1 row.")
