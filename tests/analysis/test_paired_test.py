from itertools import product

import numpy as np
import pytest

from neurosim.analysis import metrics
from neurosim.analysis.metrics import Outcomes
from neurosim.analysis.paired_test import Comparison, Dependence, compare_losses, compute_sign_flip_p_value


def test_p_value_matches_full_enumeration():
    differences = np.random.default_rng(0).standard_t(2, 12) + 1
    sums = np.array(list(product([-1, 1], repeat=12))) @ differences
    expected = (np.abs(sums) >= abs(differences.sum()) - 1e-12).mean()
    assert compute_sign_flip_p_value(differences) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("wins", "expected"), [(5, Comparison.SIMILAR), (6, Comparison.BETTER)])
def test_count_comparison_agrees_with_the_exact_sign_test(wins, expected):
    errors, reference_errors = np.zeros(344), (np.arange(344) < wins).astype(float)
    assert (2 * 0.5**wins < 0.05) == (expected is Comparison.BETTER)
    assert compare_losses(metrics.ACCURACY, errors, reference_errors, Dependence()) is expected
    assert compare_losses(metrics.ACCURACY, reference_errors, errors, Dependence()) == -expected


@pytest.mark.parametrize(
    ("row_count", "expected"), [(4, Comparison.POSSIBLY_BETTER), (10, Comparison.BETTER)]
)
def test_one_huge_reference_error_does_not_hide_a_gain(row_count, expected):
    reference_losses = np.append(np.full(row_count - 1, 4.0), 1e4)
    assert compare_losses(metrics.RMSE, np.ones(row_count), reference_losses, Dependence()) is expected


@pytest.mark.parametrize("kind", ["groups", "times"])
def test_dependent_rows_are_rarely_significant_by_chance(kind):
    rng, indices = np.random.default_rng(0), np.arange(200)
    dependence = Dependence(clusters=indices // 10) if kind == "groups" else Dependence(times=indices)

    def generate_losses():
        if kind == "groups":
            return 20 + rng.normal(0, 3, 20).repeat(10)
        return 20 + np.convolve(rng.normal(size=209), np.ones(10), "valid")

    pairs = [(generate_losses(), generate_losses()) for _ in range(200)]
    rate, naive_rate = (
        np.mean([compare_losses(metrics.MAE, *pair, assumed) is Comparison.BETTER for pair in pairs])
        for assumed in (dependence, Dependence())
    )
    assert rate <= 0.05 < 0.15 < naive_rate


def test_one_positive_row_cannot_make_an_auc_significant():
    actual, ranks = (np.arange(500) == 400).astype(int), np.linspace(0, 1, 500)
    losses = metrics.AUC.compute_losses(Outcomes(actual, actual, lambda: np.column_stack([1 - ranks, ranks])))
    assert (
        compare_losses(metrics.AUC, losses, np.where(actual, 250, 0), Dependence())
        is Comparison.POSSIBLY_BETTER
    )
