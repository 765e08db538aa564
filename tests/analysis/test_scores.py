import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

from neurosim.analysis import scores
from neurosim.analysis.measures import compute_error_measures
from neurosim.engine.fit_request import Objective


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_wilson_interval():
    expected = stats.binomtest(83, 100).proportion_ci(method="wilson")
    score = scores.compute_wilson_interval(0.83, 100)
    assert (score.low, score.high) == pytest.approx((expected.low, expected.high))


def test_mean_has_student_t_interval(rng):
    values = rng.normal(size=12)
    score, expected = scores.estimate_mean(values), stats.ttest_1samp(values, 0).confidence_interval()
    assert (score.low, score.high) == pytest.approx(expected, abs=1e-3)


def test_repeated_rows_do_not_reduce_standard_error(rng):
    values, rows = (rng.random(80) < 0.3).astype(float), np.arange(80)
    assert scores.compute_standard_error(np.tile(values, 5), np.tile(rows, 5)) == pytest.approx(
        stats.sem(values)
    )
    assert scores.compute_effective_sample_size(np.tile(values, 5), np.tile(rows, 5)) == pytest.approx(
        80, abs=1
    )


def test_error_rate_is_unweighted_mean_of_folds():
    assert scores.estimate_error_rate(
        np.array([1.0, 0, 0, 1, 1]), np.array([0, 0, 0, 1, 1])
    ).value == pytest.approx(2 / 3)


def test_class_scores_agree_with_scikit_learn(rng):
    actual, predicted = rng.integers(4, size=(2, 200))
    counts = scores.compute_confusion_matrix(actual, predicted, 4)
    assert counts[:4, :4].tolist() == metrics.confusion_matrix(actual, predicted).tolist()
    computed = [
        (s.precision.value, s.recall.value, s.f1.value, s.support)
        for s in scores.compute_class_scores(counts)
    ]
    assert (
        pytest.approx(np.array(metrics.precision_recall_fscore_support(actual, predicted, average=None)))
        == np.array(computed).T
    )


def test_roc_and_auc_with_ties_agree_with_scikit_learn(rng):
    positive = rng.random(300) < 0.3
    ranking = (positive + rng.normal(size=300)).round()
    assert scores.compute_roc_auc(positive, ranking).value == pytest.approx(
        metrics.roc_auc_score(positive, ranking)
    )
    expected = metrics.roc_curve(positive, ranking, drop_intermediate=False)[:2]
    assert np.array(scores.compute_roc_curve(positive, ranking)) == pytest.approx(np.array(expected))


def test_lift():
    fractions, lift = scores.compute_lift_curve(
        np.array([True, False, True, False]), np.array([4.0, 3, 2, 1])
    )
    assert (fractions.tolist(), lift) == ([0.25, 0.5, 0.75, 1], pytest.approx([2, 1, 4 / 3, 1]))


def test_calibration_agrees_with_scikit_learn(rng):
    probabilities = rng.random(500)
    is_positive = rng.random(500) < probabilities**2
    true, mean_probabilities = calibration_curve(is_positive, probabilities, n_bins=10, strategy="uniform")
    points = scores.compute_calibration_curve(is_positive, probabilities)
    assert [(c, s.value) for c, s, _ in points] == pytest.approx(np.column_stack([mean_probabilities, true]))


def test_regression_scores_agree_with_scikit_learn(rng):
    actual = rng.normal(5000, 900, 100)
    predicted = actual + rng.normal(100, 300, 100)
    assert scores.compute_r_squared(actual, predicted).value == pytest.approx(
        metrics.r2_score(actual, predicted)
    )
    rmse = scores.estimate_root_mean((actual - predicted) ** 2).value
    assert rmse == pytest.approx(metrics.root_mean_squared_error(actual, predicted))


def test_intervals_have_95_percent_coverage(rng):
    covered = []
    for _ in range(400):
        signal, noise = rng.normal(size=(2, 150))
        positive = np.arange(150) < 50
        computed = (
            scores.estimate_root_mean(noise**2),
            scores.compute_r_squared(signal + noise, signal),
            scores.compute_roc_auc(positive, positive + noise),
        )
        true_values = 1, 0.5, stats.norm.cdf(0.5**0.5)
        covered.append(
            [s.low <= true_value <= s.high for s, true_value in zip(computed, true_values, strict=True)]
        )
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.035)


def test_coverage_accuracy_curve():
    is_correct, confidences = np.array([False, True, True, True]), np.array([0.1, 0.2, 0.9, 0.9])
    coverage, accuracy = scores.compute_coverage_accuracy_curve(
        is_correct, confidences, np.array([0, 0.2, 1])
    )
    assert coverage.tolist() == [1, 0.75, 0]
    assert accuracy == pytest.approx([0.75, 1, np.nan], nan_ok=True)


def test_error_measures_match_reference_values():
    targets, outputs = np.array([[1, -1], [-1, 1], [1, -1.0]]), np.array([[0.8, -0.6], [0, 0.5], [0.9, -1]])
    measures = compute_error_measures(
        outputs, targets, Objective("mse", (0.25, 0.25)), "linear", 0.25, np.array([0.5, 1, 0.5])
    )
    computed = {measure.name: measure.score for measure in measures}
    assert all(measure.formula for measure in measures)
    expected = {"MSE": 0.486667, "RMSE": 0.697615, "Weighted MSE": 0.6775, "Tolerance MSE": 0.215833}
    expected |= {"MSE in units of ε": 7.786667, "L1": 0.733333, "Maximum error": 1}
    expected["Mean of the largest output error"] = 0.5
    assert {name: computed[name].value for name in expected} == pytest.approx(expected, abs=1e-6)
    assert "Kullback–Leibler" not in computed


def test_relative_variance_matches_reference_value():
    assert scores.compute_relative_variance(
        np.array([1.0, 2, 3, 4]), np.array([1.5, 2, 2.5, 5])
    ).value == pytest.approx(0.3)
    assert np.isnan(scores.compute_relative_variance(np.full(3, 2.0), np.array([1.0, 2, 3])).value)
