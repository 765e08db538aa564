import numpy as np
import pytest
from sklearn import metrics as reference

from neurosim.analysis import metrics
from neurosim.analysis.metrics import Outcomes


@pytest.mark.parametrize("class_count", [2, 4])
def test_classification_scores_match_scikit_learn(class_count):
    rng = np.random.default_rng(0)
    actual = rng.binomial(class_count - 1, 0.3, 300)
    weights = rng.integers(1, 5, (300, class_count)) + 2 * np.eye(class_count)[actual]
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    predicted, costs = probabilities.argmax(axis=1), rng.uniform(0, 9, (class_count + 1,) * 2)
    outcomes = Outcomes(actual, predicted, lambda: probabilities, costs)
    auc_scores = probabilities[:, 1] if class_count == 2 else probabilities
    expected_errors = {
        metrics.ACCURACY: 1 - reference.accuracy_score(actual, predicted),
        metrics.BALANCED_ACCURACY: 1 - reference.balanced_accuracy_score(actual, predicted),
        metrics.AUC: 1 - reference.roc_auc_score(actual, auc_scores, multi_class="ovr"),
        metrics.LOG_LOSS: reference.log_loss(actual, probabilities),
        metrics.COST: (reference.confusion_matrix(actual, predicted) * costs[:-1, :-1]).sum() / 300,
    }
    for metric, expected in expected_errors.items():
        error = metric.estimate_error(outcomes)
        assert (metric.compute_error(outcomes), error.value) == pytest.approx((expected, expected), abs=1e-4)
        assert error.low < error.value < error.high


def test_regression_scores_match_scikit_learn():
    actual, predicted = np.random.default_rng(0).lognormal(size=(2, 50, 1))
    for metric, compute_expected in (
        (metrics.RMSE, reference.root_mean_squared_error),
        (metrics.MAE, reference.mean_absolute_error),
        (metrics.MAPE, reference.mean_absolute_percentage_error),
    ):
        assert metric.compute_error(Outcomes(actual, predicted)) == pytest.approx(
            compute_expected(actual, predicted)
        )


def test_percentage_error_skips_rows_whose_actual_value_is_zero():
    outcomes = Outcomes(np.array([[0.0], [10], [-20]]), np.array([[5.0], [11], [-14]]))
    assert metrics.MAPE.compute_error(outcomes) == pytest.approx(0.2)
