import numpy as np
import pytest
from scipy.optimize import minimize

from neurosim import UserError
from neurosim.interpreters import INTERPRETERS, NO_CLASS, Interpreter, compute_memberships

ALL_INTERPRETERS = pytest.mark.parametrize("key", INTERPRETERS)


def project_single_row(interpreter, outputs, class_index, epsilon):
    column = np.asarray(outputs, dtype=float)[:, None]
    return interpreter.project_outputs(column, interpreter.targets[class_index][:, None], epsilon)[:, 0]


def build_constraint_matrix(interpreter, class_index):
    """Return the matrix A of the constraints A·y ≥ ε for `class_index`."""
    basis_vectors = {None: np.zeros(interpreter.output_count)} | dict(
        enumerate(np.eye(interpreter.output_count))
    )
    return np.array(
        [basis_vectors[c.above] - basis_vectors[c.below] for c in interpreter.get_conditions(class_index)]
    )


@pytest.mark.parametrize(
    ("key", "counts"),
    [
        ("wta", [2, 3, 5, 10]),
        ("fuzzy", [2, 3, 5, 10]),
        ("sign", [1, 2, 3, 4]),
        ("order", [2, 3, 3, 4]),
        ("pairwise", [1, 3, 10, 45]),
    ],
)
def test_output_counts(key, counts):
    assert [INTERPRETERS[key](class_count).output_count for class_count in (2, 3, 5, 10)] == counts


@pytest.mark.parametrize(
    ("key", "code"),
    [
        ("sign", [[-1, -1, -1], [-1, -1, 1], [-1, 1, -1], [-1, 1, 1], [1, -1, -1]]),
        ("order", [[-1, 0, 1], [-1, 1, 0], [0, -1, 1], [0, 1, -1]]),
        ("pairwise", [[1, 1, 0], [-1, 0, 1], [0, -1, -1]]),
    ],
)
def test_codes_match_reference_values(key, code):
    assert INTERPRETERS[key](len(code)).targets.tolist() == code


@pytest.mark.parametrize(
    ("key", "class_count", "outputs", "class_index", "nearest_class", "confidence"),
    [
        ("wta", 3, [0.2, 0.7, 0.5], 1, 1, 0.4),
        ("wta", 3, [0.5, 0.5, -1.0], 0, 0, 0),
        ("fuzzy", 3, [0.2, 0.7, 0.5], 1, 1, 0.1),
        ("sign", 5, [-0.8, 0.3, 0.6], 3, 3, 0.6),
        ("sign", 5, [0.9, 0.2, -0.6], NO_CLASS, 4, 0),
        ("sign", 4, [0.0, 0.6], 1, 1, 0),
        ("order", 6, [0.1, 0.9, -0.2], 3, 3, 0.6),
        ("order", 4, [0.6, -0.5, 0.1], NO_CLASS, 2, 0),
        ("order", 6, [0.3, 0.3, -0.2], 3, 3, 0),
        ("pairwise", 3, [-0.6, 0.1, 0.4], 1, 1, 0.8),
        ("pairwise", 3, [0.5, -0.2, 0.4], NO_CLASS, 0, 0),
    ],
)
def test_decoding_matches_reference_values(key, class_count, outputs, class_index, nearest_class, confidence):
    predictions = INTERPRETERS[key](class_count).decode_outputs(np.array([outputs]), 0.5)
    assert (predictions.classes[0], predictions.nearest_classes[0]) == (class_index, nearest_class)
    assert predictions.confidences[0] == pytest.approx(confidence)


def test_memberships_match_reference_values():
    assert compute_memberships(np.array([0.2, 0.7, 0.5, 3])) == pytest.approx([0.6, 0.85, 0.75, 1])


@pytest.mark.parametrize(
    ("key", "class_count", "class_index", "outputs", "epsilon", "projection"),
    [
        ("sign", 8, 5, [0.8, 0.3, 0.2], 0.5, [0.8, -0.5, 0.5]),
        ("pairwise", 3, 0, [0.2, -0.1, -0.9], 0.5, [0.5, 0.5, -0.9]),
        ("wta", 4, 0, [0.1, 0.6, 0.5, -0.8], 0.3, [0.6, 0.3, 0.3, -0.8]),
        ("wta", 3, 1, [0.2, 0.9, 0.5], 0.3, [0.2, 0.9, 0.5]),
        ("wta", 3, 2, [0, 0, 0], 0.3, [-0.1, -0.1, 0.2]),
        ("order", 6, 3, [0.5, 0.2, -0.6], 0.5, [0.1, 0.6, -0.6]),
        ("order", 6, 0, [0.4, 0.0, -0.4], 0.5, [-0.5, 0.0, 0.5]),
    ],
)
def test_projections_match_reference_values(key, class_count, class_index, outputs, epsilon, projection):
    assert project_single_row(INTERPRETERS[key](class_count), outputs, class_index, epsilon) == pytest.approx(
        projection
    )


@ALL_INTERPRETERS
@pytest.mark.parametrize("class_count", [2, 3, 7, 26])
def test_each_code_decodes_to_its_class_with_full_confidence(key, class_count):
    interpreter = INTERPRETERS[key](class_count)
    predictions = interpreter.decode_outputs(interpreter.targets, interpreter.max_epsilon)
    assert predictions.classes.tolist() == list(range(class_count))
    assert predictions.confidences == pytest.approx(1)


@ALL_INTERPRETERS
def test_projection_matches_scipy_solver(key):
    rng = np.random.default_rng(1)
    for class_count in (2, 4, 7, 7, 9):
        interpreter = INTERPRETERS[key](class_count)
        outputs, class_index = rng.uniform(-1, 1, interpreter.output_count), rng.integers(class_count)
        epsilon, matrix = (
            rng.uniform(0.1, 1) * interpreter.max_epsilon,
            build_constraint_matrix(interpreter, class_index),
        )
        solution = minimize(
            lambda z, y=outputs: ((z - y) ** 2).sum(),
            outputs,
            constraints={"type": "ineq", "fun": lambda z, a=matrix, e=epsilon: a @ z - e},
            tol=1e-12,
        )
        assert project_single_row(interpreter, outputs, class_index, epsilon) == pytest.approx(
            solution.x, abs=1e-5
        )


@ALL_INTERPRETERS
def test_prediction_is_invariant_within_stability_radius(key):
    rng, interpreter = np.random.default_rng(2), INTERPRETERS[key](6)
    epsilon, class_indices = interpreter.max_epsilon / 2, rng.integers(6, size=500)
    start = rng.uniform(-1, 1, (interpreter.output_count, 500))
    projected = interpreter.project_outputs(start, interpreter.targets[class_indices].T, epsilon).T
    perturbations = rng.choice([-1, 1], projected.shape) * epsilon * interpreter.stability_factor
    assert (
        interpreter.decode_outputs(projected + 0.999 * perturbations, epsilon).classes == class_indices
    ).all()
    assert (
        interpreter.decode_outputs(projected + 1.01 * perturbations, epsilon).classes != class_indices
    ).any()


@ALL_INTERPRETERS
def test_region_distances_are_lower_bounds(key):
    rng, interpreter = np.random.default_rng(3), INTERPRETERS[key](5)
    epsilon, start = interpreter.max_epsilon / 2, rng.normal(0, 0.2, (interpreter.output_count, 400))
    first, second = rng.integers(5, size=(2, 400))
    a, b = (interpreter.project_outputs(start, interpreter.targets[c].T, epsilon) for c in (first, second))
    assert (
        np.linalg.norm(a - b, axis=0) >= interpreter.compute_region_distances(epsilon)[first, second] - 1e-9
    ).all()


def test_argmax_decoding_matches_conditions_on_ties():
    interpreter = INTERPRETERS["wta"](4)
    outputs = np.random.default_rng(4).integers(-2, 3, (300, 4)) / 2
    for optimized, general in zip(
        interpreter._select_classes(outputs), Interpreter._select_classes(interpreter, outputs), strict=True
    ):
        assert optimized.tolist() == general.tolist()


def test_pairwise_codes_differ_only_in_their_shared_output():
    assert INTERPRETERS["pairwise"](4).compute_target_distances() == pytest.approx(2 * (1 - np.eye(4)))


def test_invalid_class_counts_are_rejected():
    with pytest.raises(UserError, match="two classes"):
        INTERPRETERS["sign"](1)
    with pytest.raises(UserError, match="up to 64 classes"):
        INTERPRETERS["pairwise"](65)
