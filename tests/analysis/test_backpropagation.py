"""A traced row against the engine's forward and backward pass, and against finite differences."""

from functools import partial
from itertools import pairwise

import numpy as np
import pytest

from neurosim.analysis.backpropagation import trace_row
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.ensemble import Ensemble, Layer
from neurosim.engine.fit_request import Objective
from neurosim.engine.losses import LOSSES, compute_row_losses
from neurosim.engine.network import ParameterLayout, PropagationBuffers
from neurosim.interpreters import INTERPRETERS

SIZES, STEEPNESS = (3, 4, 5, 3), (0.7, 1.3, 1.6)
TARGETS = np.array([-1.0, 1, -1])
OUTPUT_CASES = [
    *((loss, output) for loss in LOSSES if loss != "kl" for output in ("linear", "tanh", "softmax")),
    *(("kl", output) for output in ("softmax", "tanh", "logistic", "rational")),
]
CASES = [
    *(("tanh", *case) for case in OUTPUT_CASES),
    *((hidden, "mse", "logistic") for hidden in ACTIVATIONS),
]


@pytest.fixture(params=CASES, ids="-".join)
def case(request):
    hidden, loss_key, output = request.param
    rng = np.random.default_rng(1)
    layers = zip(pairwise(SIZES), (hidden, hidden, output), STEEPNESS, strict=True)
    network = Ensemble(
        tuple(
            Layer(0.6 * rng.normal(size=(1, *shape)), 0.3 * rng.normal(size=(1, shape[1])), *rest)
            for shape, *rest in layers
        )
    )
    objective = Objective(
        loss_key, (0.1,) * 3, False, partial(INTERPRETERS["wta"](3).project_outputs, epsilon=1.5)
    )
    features = rng.normal(size=3)
    return network, objective, features, trace_row(network, objective, features, TARGETS)


def test_gradients_equal_finite_differences(case):
    network, objective, features, trace = case

    def compute_loss(parameters):
        outputs = network.with_parameters(parameters).compute_outputs(features[None])
        return compute_row_losses(objective, network.layers[-1].activation, outputs, TARGETS[None])[0]

    parameters = network.flatten_parameters()
    expected = [
        (compute_loss(parameters + step) - compute_loss(parameters - step)) / 2e-6
        for step in 1e-6 * np.eye(len(parameters))
    ]
    actual = np.concatenate(
        [array.ravel() for layer in trace.layers for array in (layer.weight_gradients, layer.deltas)]
    )
    assert np.abs(actual).max() > 1e-3
    assert actual == pytest.approx(expected, abs=1e-6)
    assert trace.loss == pytest.approx(compute_loss(parameters))


def test_values_and_gradients_equal_those_of_training(case):
    network, objective, features, trace = case
    layout = ParameterLayout(SIZES, tuple(layer.activation for layer in network.layers), STEEPNESS)
    parameters = np.zeros((1, layout.parameter_count))
    for view, layer in zip(layout.get_layer_views(parameters), network.layers, strict=True):
        view[:, :, 0], view[:, :, 1:] = layer.biases, layer.weights.mT
    buffers, inputs = PropagationBuffers(layout, parameters, 1), np.append(1, features)[None, :, None]
    outputs = buffers.forward(inputs)
    assert trace.outputs == pytest.approx(outputs.ravel())
    loss = LOSSES[objective.loss_key](objective, layout.activations[-1])
    gradient = loss.gradient_scale * loss.compute_gradient(outputs, TARGETS[None, :, None])
    backward_pass = buffers.backward(inputs, gradient, loss.uses_pre_activation_gradient)
    for (deltas, layer_inputs), traced in zip(backward_pass, reversed(trace.layers), strict=True):
        assert traced.deltas == pytest.approx(deltas.ravel())
        assert traced.inputs == pytest.approx(layer_inputs.ravel()[1:])


def test_worked_example_excludes_gain_from_weighted_sum():
    network = Ensemble((Layer(np.array([[[0.82], [-1.31]]]), np.array([[0.1]]), "tanh", 2.0),))
    (layer,) = trace_row(network, Objective(), np.array([0.4, 0.95]), np.ones(1)).layers
    assert layer.weighted_sums == pytest.approx([-0.8165])
    assert layer.activations == pytest.approx([np.tanh(-1.633)])
