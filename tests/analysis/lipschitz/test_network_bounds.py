from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from neurosim.analysis.lipschitz import branch_and_bound, intervals, lipsdp, norms
from neurosim.analysis.lipschitz.network import compute_jacobians, to_canonical_network
from neurosim.analysis.lipschitz.network_bounds import compute_initial_bounds, tighten_bounds
from neurosim.analysis.lipschitz.radii import compute_certified_radii
from neurosim.analysis.lipschitz.results import NO_PAIRS
from neurosim.core.errors import UserError
from neurosim.core.progress import run_to_completion
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.ensemble import Ensemble, Layer
from neurosim.engine.fit_request import Architecture
from neurosim.interpreters import INTERPRETERS

ACTIVATION_NAMES = list(ACTIVATIONS)
REFERENCE_NAMES = ["iris", "wine", "diabetes", "diabetes_relu", "digits", "sine", "moons", "moons_tanh"]


@pytest.fixture
def low_box_limit(monkeypatch):
    monkeypatch.setattr(branch_and_bound, "_MAX_BOX_COUNT", 400)


def compute_bounds(ensemble, inputs):
    inputs = np.array(inputs, dtype=float)
    return run_to_completion(
        tighten_bounds(
            run_to_completion(compute_initial_bounds(ensemble, inputs)), ensemble, inputs, NO_PAIRS.rows
        )
    )


def make_network(*weights, activation="tanh"):
    arrays = [np.array(matrix, dtype=float)[None] for matrix in weights]
    return Ensemble(tuple(Layer(matrix, np.zeros(matrix.shape[::2]), activation) for matrix in arrays))


def make_random_ensemble(rng, activations, output_count):
    sizes = [rng.choice([1, 2, 3, 9]), *rng.integers(1, 7, len(activations) - 1), output_count]
    member_count = rng.choice([1, 3])
    layers = [
        Layer(
            rng.normal(size=(member_count, *shape)).astype(np.float32),
            rng.normal(0, 0.5, size=(member_count, shape[1])).astype(np.float32),
            activation,
            rng.choice([0.5, 1, 2]),
        )
        for shape, activation in zip(pairwise(sizes), activations, strict=True)
    ]
    return Ensemble(tuple(layers))


def compute_max_secant_slope(ensemble, rng, low, high):
    first, second = rng.uniform(low, high, (2, 3000, ensemble.layer_sizes[0]))
    second = first + (second - first) * rng.choice([1, 1e-3], (3000, 1))
    output_distances = np.linalg.norm(
        ensemble.compute_outputs(first) - ensemble.compute_outputs(second), axis=1
    )
    return np.max(output_distances / np.linalg.norm(first - second, axis=1))


@cache
def load_reference_arrays():
    with np.load(Path(__file__).with_name("reference_networks.npz")) as stored:
        return dict(stored)


@pytest.mark.parametrize("name", REFERENCE_NAMES)
def test_reference_networks_match_the_semidefinite_program(name):
    stored = {
        key.split("/")[1]: value
        for key, value in load_reference_arrays().items()
        if key.startswith(name + "/")
    }
    depth = sum(key.startswith("W") for key in stored)
    activations = [*[str(stored["activation"])] * (depth - 1), "linear"]
    layers = [Layer(stored[f"W{i}"][None], stored[f"b{i}"][None], key) for i, key in enumerate(activations)]
    product, eclipse_fast, lipsdp_neuron, box_lower_bound, global_lower_bound = stored["expected"]
    bounds = compute_bounds(Ensemble(tuple(layers)), stored["box"])
    assert (bounds.norm_product_bound, bounds.closed_form_bound) == pytest.approx((product, eclipse_fast))
    assert global_lower_bound <= bounds.sdp_bound == pytest.approx(lipsdp_neuron, rel=0.005)
    assert 0.85 * box_lower_bound <= bounds.lower_bound <= bounds.upper_bound
    assert box_lower_bound <= bounds.upper_bound
    if stored["box"].shape[1] <= 4:
        assert bounds.upper_bound <= 1.01 * bounds.lower_bound


@pytest.mark.parametrize("hidden", ACTIVATION_NAMES)
@pytest.mark.parametrize("output", ACTIVATION_NAMES)
def test_bounds_hold_for_every_activation_pair(hidden, output, low_box_limit):
    rng = np.random.default_rng([ACTIVATION_NAMES.index(hidden), ACTIVATION_NAMES.index(output)])
    activations = [hidden, *rng.choice(ACTIVATION_NAMES, rng.integers(3)), output]
    ensemble = make_random_ensemble(rng, activations, rng.integers(1, 5))
    bounds = compute_bounds(ensemble, np.outer([-1, 1], np.ones(ensemble.layer_sizes[0])))
    architecture = Architecture(
        ensemble.layer_sizes[1:-1], tuple(activations), tuple(x.steepness for x in ensemble.layers)
    )
    limit = max(np.abs(layer.weights).max() for layer in ensemble.layers)
    tolerance = 1e-9
    assert bounds.lower_bound <= bounds.upper_bound + tolerance
    assert (
        compute_max_secant_slope(ensemble, rng, -1, 1)
        <= min(bounds.upper_bound, 1.1 * bounds.lower_bound) + tolerance
    )
    assert compute_max_secant_slope(ensemble, rng, -6, 6) <= bounds.global_bound + tolerance
    assert bounds.norm_product_bound <= norms.compute_architecture_bound(
        architecture, ensemble.layer_sizes[0], ensemble.layer_sizes[-1], limit
    ) * (1 + 1e-6)


@pytest.mark.parametrize("kind", ACTIVATION_NAMES)
def test_box_bound_exceeds_jacobian_norms_inside_box(kind):
    rng = np.random.default_rng(ACTIVATION_NAMES.index(kind))
    network = to_canonical_network(make_random_ensemble(rng, [kind, "silu", kind], 3))
    centers = rng.normal(size=(100, network.layer_sizes[0]))
    half_widths = rng.random(centers.shape) * rng.choice([0.003, 0.05, 0.5], (100, 1))
    bounds = branch_and_bound._bound_jacobian_norms(network, centers, half_widths)
    for _ in range(20):
        corners = centers + half_widths * rng.uniform(-2, 2, half_widths.shape).clip(-1, 1)
        assert np.all(np.linalg.norm(compute_jacobians(network, corners), 2, axis=(1, 2)) <= bounds + 1e-12)


@pytest.mark.parametrize("kind", ACTIVATION_NAMES)
def test_jacobians_match_finite_differences(kind):
    rng = np.random.default_rng(1)
    ensemble = make_random_ensemble(rng, [kind, "tanh", kind], 3)
    point, steps = rng.normal(size=(1, ensemble.layer_sizes[0])), 1e-6 * np.eye(ensemble.layer_sizes[0])
    expected = (ensemble.compute_outputs(point + steps) - ensemble.compute_outputs(point - steps)).T / 2e-6
    assert compute_jacobians(to_canonical_network(ensemble), point)[0] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("activation", ACTIVATIONS.values(), ids=ACTIVATION_NAMES)
def test_enclosures_hold_for_every_activation(activation):
    """Fail for an activation whose declared derivative range or inflection points are wrong."""
    rng = np.random.default_rng(0)
    center, radius = rng.normal(0, 3, (300, 3)), rng.exponential(1.5, (300, 3))
    perturbations = radius * rng.uniform(-1, 1, (50, 300, 3))
    values = activation.compute_activations(center + perturbations)
    minimum, maximum = intervals.bound_activation(activation, center - radius, center + radius)
    assert np.all((minimum - 1e-12 <= values) & (values <= maximum + 1e-12))
    slope, value, error = intervals.compute_linear_relaxation(activation, center, radius)
    assert np.all(np.abs(values - value - slope * perturbations) <= error + 1e-12)
    if activation.formula is not None:
        secants = (values - activation.compute_activations(center)) / perturbations
        for low, high in (
            activation.derivative_range,
            intervals.bound_derivative(activation, center - radius, center + radius),
        ):
            assert np.all((low - 1e-8 <= secants) & (secants <= high + 1e-8))


def test_lipsdp_gradient_matches_finite_differences():
    rng = np.random.default_rng(3)
    network = to_canonical_network(make_random_ensemble(rng, ["silu", "softmax", "relu", "tanh"], 2))
    program = lipsdp._SdpObjective(lipsdp.build_output_chain(network))
    point, direction = rng.normal(0, 0.3, (2, *program.initial_point.shape))
    forward_value, backward_value = (
        program.compute_value_and_gradient(16, point + step * direction)[0][0] for step in (1e-6, -1e-6)
    )
    assert np.vdot(program.compute_value_and_gradient(16, point)[1], direction) == pytest.approx(
        (forward_value - backward_value) / 2e-6, rel=1e-4
    )


def test_bounds_match_reference_values():
    bounds = compute_bounds(make_network([[1, -0.5], [0.5, 1]], [[1], [-1]]), [[-1, -1], [1, 1]])
    assert (bounds.norm_product_bound, bounds.lower_bound, bounds.upper_bound) == pytest.approx(
        [1.581138830084] * 3
    )
    architecture = Architecture((2,), ("rational", "rational"), (1, 1))
    assert norms.compute_architecture_bound(architecture, 2, 1, 1) == pytest.approx(2.828427124746)
    assert norms.compute_architecture_bound(
        replace(architecture, steepness=(0.5, 0.5)), 2, 1, 1
    ) == pytest.approx(11.313708498985)
    assert norms.compute_architecture_bound(architecture, 2, 1, None) == np.inf
    assert norms.compute_min_width(architecture, 2, 1, 1, 6.3246) == 5
    assert norms.compute_min_width(Architecture((), ("linear",), (1,)), 2, 1, 1, 6.3246) is None


def test_bounds_hold_for_lipsdp_network_counterexample():
    first = Layer(np.ones((1, 1, 2)), np.array([[1.0, -1]]), "tanh")
    ensemble = Ensemble((first, Layer(np.array([[[1.0], [-1]]]), np.zeros((1, 1)), "linear")))
    bounds = compute_bounds(ensemble, [[-3], [3]])
    assert bounds.lower_bound == pytest.approx(0.933, abs=1e-3)
    assert bounds.lower_bound <= bounds.upper_bound <= bounds.global_bound == pytest.approx(1, rel=0.005)


def test_bounds_are_exact_for_linear_ensemble():
    weights = np.random.default_rng(0).normal(size=(4, 6, 2))
    bounds = compute_bounds(Ensemble((Layer(weights, np.zeros((4, 2)), "linear"),)), np.eye(6))
    assert (bounds.lower_bound, bounds.upper_bound) == pytest.approx(
        [np.linalg.norm(weights.mean(axis=0), 2)] * 2
    )


@pytest.mark.parametrize("zero_layer", range(3))
def test_zero_weights_give_zero(zero_layer):
    bounds = compute_bounds(
        make_network(*[np.ones((2, 2)) * (index != zero_layer) for index in range(3)]), np.eye(2)
    )
    assert (bounds.lower_bound, bounds.upper_bound) == (0, 0)


@pytest.mark.parametrize("scale", [0, 1e-12, 1e6])
def test_bounds_are_finite_with_one_extreme_member(scale, low_box_limit):
    weights = np.random.default_rng(0).normal(size=(3, 2, 2, 2)) * np.array([scale, 1])[:, None, None]
    bounds = compute_bounds(Ensemble(tuple(Layer(w, np.zeros((2, 2)), "silu") for w in weights)), np.eye(2))
    assert 0 < bounds.lower_bound <= bounds.upper_bound < np.inf


def test_overflowing_weights_are_rejected():
    with pytest.raises(UserError, match="too large"):
        compute_bounds(make_network([[1e38]], [[1e38]]), [[0], [1]])


def test_single_row_bounds_equal_local_derivative():
    bounds = compute_bounds(make_network([[2]]), [[0.5]])
    assert (bounds.lower_bound, bounds.upper_bound) == pytest.approx([2 / np.cosh(1) ** 2] * 2)


@pytest.mark.parametrize("key", INTERPRETERS)
@pytest.mark.parametrize("output", ACTIVATION_NAMES)
def test_perturbations_within_radius_preserve_class(key, output, low_box_limit):
    rng = np.random.default_rng([list(INTERPRETERS).index(key), ACTIVATION_NAMES.index(output)])
    interpreter = INTERPRETERS[key](int(rng.integers(2, 6)))
    ensemble = make_random_ensemble(
        rng, [*rng.choice(ACTIVATION_NAMES, rng.integers(3)), output], interpreter.output_count
    )
    inputs = rng.normal(size=(30, ensemble.layer_sizes[0]))
    radii = run_to_completion(
        compute_certified_radii(ensemble, compute_bounds(ensemble, inputs), interpreter, inputs)
    )
    assert np.array_equal(
        radii.predicted_classes, interpreter.decode_outputs(ensemble.compute_outputs(inputs), 1).classes
    )
    perturbations = rng.normal(size=(200, *inputs.shape))
    perturbations *= np.minimum(radii.values, 1e3)[:, None] / np.linalg.norm(
        perturbations, axis=-1, keepdims=True
    )
    perturbed_classes = interpreter.decode_outputs(
        ensemble.compute_outputs((inputs + perturbations).reshape(-1, inputs.shape[1])), 1
    ).classes
    assert np.all(perturbed_classes.reshape(200, -1) == radii.predicted_classes)


def test_linear_classifier_radius_is_distance_to_decision_boundary():
    ensemble, inputs = (
        make_network([[3, 0], [4, 0]], activation="softmax"),
        np.array([[3.0, 4], [-0.3, -0.4]]),
    )
    radii = run_to_completion(
        compute_certified_radii(ensemble, compute_bounds(ensemble, inputs), INTERPRETERS["wta"](2), inputs)
    )
    assert np.all(radii.values <= [5, 0.5])
    assert radii.values == pytest.approx([5, 0.5], rel=0.04)
