import numpy as np
import pytest
from scipy.spatial.distance import pdist

from neurosim.analysis.lipschitz.empirical_constant import (
    compute_empirical_constant,
    compute_error_lower_bound,
)
from neurosim.analysis.lipschitz.pairs import PairSearch
from neurosim.analysis.lipschitz.target_space import ClassTargetSpace, RegressionTargetSpace
from neurosim.core.errors import UserError
from neurosim.core.progress import StopRequested, run_to_completion
from neurosim.data.recoding import Recoding, recode_values
from neurosim.interpreters import INTERPRETERS

INPUTS = np.array([[0, 0], [1, 0], [0, 0.5], [0.3, 0.4]])
TARGETS = np.array([[-1.0], [1], [-1], [1]])


def compute_constant(inputs, targets):
    return run_to_completion(compute_empirical_constant(np.array(inputs, dtype=float), targets))


def make_random_case(seed):
    """Return inputs, targets and the pairwise target distances in `pdist` order."""
    rng = np.random.default_rng(seed)
    row_count, column_count = rng.choice([3, 40, 300, 700]), rng.choice([1, 2, 7, 40])
    inputs = rng.normal(size=(row_count, column_count))
    if seed % 4 == 1:
        inputs[row_count // 2 :] = inputs[: row_count - row_count // 2] + 1e-9 * rng.normal(
            size=(row_count - row_count // 2, column_count)
        )
    elif seed % 4 == 2:
        inputs = inputs.round()
    elif seed % 4 == 3:
        inputs = 1e4 * np.sign(inputs[:, :1]) + 1e-3 * inputs
    first, second = np.triu_indices(row_count, 1)
    if seed % 3 == 0:
        classes, distances = (
            rng.integers(5, size=row_count),
            INTERPRETERS["sign"](5).compute_target_distances(),
        )
        return (
            inputs,
            ClassTargetSpace(classes[:, None], distances),
            distances[classes[first], classes[second]],
        )
    output_count = rng.choice([1, 3])
    values = np.sin(inputs @ rng.normal(size=(column_count, output_count)))
    values += rng.choice([0, 0.1]) * rng.normal(size=values.shape)
    tolerance = rng.choice([0, 0.2]) * rng.random(output_count)
    target_distances = np.linalg.norm(
        np.maximum(np.abs(values[first] - values[second]) - 2 * tolerance, 0), axis=1
    )
    return inputs, RegressionTargetSpace(values, tolerance), target_distances


def test_constant_matches_reference_values():
    result = compute_constant(INPUTS, RegressionTargetSpace(TARGETS))
    assert result.value == pytest.approx(6.324555320337)
    assert result.steepest_pairs.rows[0].tolist() == [2, 3]
    with_margin = ClassTargetSpace(
        (TARGETS > 0).astype(int), INTERPRETERS["sign"](2).compute_region_distances(0.5)
    )
    assert compute_constant(INPUTS, with_margin).value == pytest.approx(3.162277660168)


def test_conflicts_are_reported_separately():
    result = compute_constant(
        [[0.0], [-0.0], [1], [1]], RegressionTargetSpace(np.array([[-1.0], [1], [1], [1]]))
    )
    assert (result.value, result.conflicts.rows.tolist(), result.conflict_sizes.tolist()) == (
        2,
        [[0, 1]],
        [2],
    )


def test_difference_within_tolerance_is_not_a_conflict():
    assert (
        len(compute_constant([[0], [0]], RegressionTargetSpace(np.array([[0], [0.3]]), 0.15)).conflicts) == 0
    )


@pytest.mark.parametrize("rows", [1, 5])
def test_undefined_without_two_different_inputs(rows):
    result = compute_constant(np.ones((rows, 2)), RegressionTargetSpace(np.ones((rows, 1))))
    assert np.isnan(result.value)
    assert result.is_complete


def test_equal_targets_give_zero():
    assert compute_constant(INPUTS, RegressionTargetSpace(np.ones((4, 1)))).value == 0


@pytest.mark.parametrize("seed", range(60))
def test_equals_brute_force(seed):
    inputs, targets, target_distances = make_random_case(seed)
    distances, result = pdist(inputs), compute_constant(inputs, targets)
    ratios = np.sort(target_distances[distances > 0] / distances[distances > 0])[::-1]
    assert result.value == pytest.approx(ratios[0], rel=1e-10)
    if distances.all():
        assert result.steepest_pairs.ratios == pytest.approx(ratios[ratios > 0][:20], rel=1e-10)
    in_conflict = np.triu_indices(len(inputs), 1)[0][(distances == 0) & (target_distances > 0)]
    assert len(result.conflicts) == len(np.unique(inputs[in_conflict], axis=0))
    first, second = result.steepest_pairs.rows.T
    assert result.steepest_pairs.input_distances == pytest.approx(
        np.linalg.norm(inputs[first] - inputs[second], axis=1)
    )


@pytest.mark.parametrize("seed", range(24))
def test_largest_violations_equal_brute_force(seed):
    inputs, targets, target_distances = make_random_case(seed)
    distances = pdist(inputs)
    slope = 0.3 / distances.mean()
    search = PairSearch(inputs, targets, 50, slope)
    list(search.run())
    expected = np.sort((target_distances - slope * distances)[distances > 0])[::-1][:50]
    assert search.best_pairs.compute_violations(slope) == pytest.approx(expected[expected > 0])


def test_linear_data_where_every_pair_ties():
    inputs = np.random.default_rng(0).random((1500, 1))
    assert compute_constant(inputs, RegressionTargetSpace(2 * inputs)).value == pytest.approx(2)


def test_stopping_gives_a_lower_bound():
    inputs, targets, _ = make_random_case(4)
    steps = compute_empirical_constant(inputs, targets)
    assert not next(steps).partial.is_complete
    with pytest.raises(StopIteration) as stop:
        steps.throw(StopRequested())
    assert not stop.value.value.is_complete
    assert stop.value.value.value <= compute_constant(inputs, targets).value


def test_error_lower_bound_of_step_function():
    inputs, targets = (
        np.array([[0], [0.5], [9], [9]]),
        RegressionTargetSpace(np.array([[0.0], [3], [1], [2]])),
    )
    error = run_to_completion(
        compute_error_lower_bound(inputs, targets, compute_constant(inputs, targets), 2.0)
    )
    assert error.pairs.rows.tolist() == [[0, 1], [2, 3]]
    assert error.min_residuals.tolist() == [1, 0.5]
    assert error.rmse == pytest.approx(np.sqrt((1 + 1 + 0.25 + 0.25) / 4))


@pytest.mark.parametrize("seed", range(5))
def test_error_lower_bound_is_below_actual_error(seed):
    rng = np.random.default_rng(seed)
    inputs = rng.uniform(-3, 3, (300, 1))
    targets = RegressionTargetSpace(np.sin(inputs) + 0.3 * rng.normal(size=inputs.shape))
    error = run_to_completion(
        compute_error_lower_bound(inputs, targets, compute_constant(inputs, targets), 1.0)
    )
    residuals = np.abs(np.sin(inputs) - targets.values)[:, 0]
    assert 0.5 * np.sqrt(np.mean(residuals**2)) < error.rmse <= np.sqrt(np.mean(residuals**2))
    assert np.all(residuals[error.pairs.rows].max(axis=1) >= error.min_residuals)


@pytest.mark.parametrize(
    ("recoding", "expected_features", "expected"),
    [
        (Recoding("x", "ranges", ranges=4), [1, 1, 0, -1], 2),
        (Recoding("x", "modular", periods=(3, 4)), [1 / 3, -0.5], 3),
        (Recoding("x", "functional", functions=("identity", "sin")), [0.25, 0.5**0.5], 8 / 3),
        (Recoding("x", "positional", base=3, digits=2), [0, 1], 2),
    ],
)
def test_recodings_lower_the_constant(recoding, expected_features, expected):
    features = np.column_stack(recode_values(np, recoding, np.array([0.0, 4, 5, 8]), 0, 8))
    assert features[2] == pytest.approx(expected_features)
    assert compute_constant(
        features, RegressionTargetSpace(np.array([[-1.0], [-1], [1], [1]]))
    ).value == pytest.approx(expected)
    outside = np.column_stack(recode_values(np, recoding, np.array([-50.5, 1e6]), 0, 8))
    assert outside.shape[1] == len(recoding.feature_names)
    assert np.abs(outside).max() <= 1


def test_decimal_periods_merge_values_exactly():
    (feature,) = recode_values(
        np, Recoding("x", "modular", periods=(0.1,)), np.array([0, 0.3, 0.7, 0.25, 1.15]), 0, 2
    )
    assert feature.tolist() == [-1, -1, -1, 0, 0]


@pytest.mark.parametrize(
    "parameters",
    [
        {"method": "gray"},
        {"method": "ranges", "ranges": 1},
        {"method": "modular", "periods": (0,)},
        {"method": "functional", "functions": ()},
        {"method": "positional", "base": 10, "digits": 9},
    ],
)
def test_invalid_recodings_are_rejected(parameters):
    with pytest.raises(UserError, match="cannot be recoded"):
        Recoding("x", **parameters)
