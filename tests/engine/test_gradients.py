"""Compare the training loop's gradient with finite differences of the `Ensemble` loss."""

from itertools import product

import numpy as np
import pytest

from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.data_loaders import FullBatchLoader, SampleBuffer
from neurosim.engine.ensemble import Ensemble, Layer
from neurosim.engine.fit_request import Objective, Samples
from neurosim.engine.losses import LOSSES, compute_row_losses
from neurosim.engine.network import ParameterLayout
from neurosim.engine.objective_function import ObjectiveFunction

ROW_COUNT, DECAY = 7, 0.03


def _project_onto_signs(outputs, targets):
    signs = np.sign(targets)
    return outputs + signs * np.maximum(0, 0.5 - signs * outputs)


def _compute_directional_derivatives(layout, objective):
    rng = np.random.default_rng(1)
    inputs = np.float32(rng.standard_normal((ROW_COUNT, layout.layer_sizes[0])))
    targets = np.float32(rng.choice([-1, 0, 0.5, 1], (ROW_COUNT, layout.layer_sizes[-1])))
    weights = rng.choice([0.25, 0.5, 1], ROW_COUNT)
    parameters = 0.6 * rng.standard_normal((1, layout.parameter_count))

    def compute_penalized_loss(flat_parameters):
        layer_specs = zip(
            layout.get_layer_views(flat_parameters), layout.activations, layout.steepness, strict=True
        )
        network = Ensemble(tuple(Layer(x[:, :, 1:].mT, x[:, :, 0], *rest) for x, *rest in layer_specs))
        losses = compute_row_losses(
            objective, layout.activations[-1], network.compute_outputs(np.float64(inputs)), targets
        )
        return np.average(losses, weights=weights) + DECAY * sum((x.weights**2).sum() for x in network.layers)

    loader = FullBatchLoader(
        SampleBuffer([Samples(inputs, targets, (), weights)]),
        [np.arange(ROW_COUNT)],
        layout,
        np.float64,
        chunk_size=4,
    )
    objective_function = ObjectiveFunction(
        layout, objective, loader, parameters.copy(), np.array([[DECAY]]), None
    )
    list(objective_function.compute_gradient())
    directions = rng.standard_normal((3, layout.parameter_count))
    numerical = [
        (compute_penalized_loss(parameters + d) - compute_penalized_loss(parameters - d)) / 2e-6
        for d in 1e-6 * directions
    ]
    return directions @ objective_function.gradient[0], numerical


@pytest.mark.parametrize("measure", LOSSES)
@pytest.mark.parametrize("output", ACTIVATIONS)
def test_gradient_matches_finite_differences(measure, output):
    if measure == "kl" and np.isinf(ACTIVATIONS[output].value_range[1]):
        measure = "mse"
    for hidden, outputs, skip in product([None, *ACTIVATIONS], [1, 3], [False, True]):
        layout = ParameterLayout((2, outputs), (output,), (0.7,))
        if hidden:
            layout = ParameterLayout((2, 4, 3, outputs), (hidden, hidden, output), (1.5, 1, 0.7))
        analytical, numerical = _compute_directional_derivatives(
            layout, Objective(measure, (0.1,) * outputs, skip, _project_onto_signs)
        )
        assert analytical == pytest.approx(numerical, rel=1e-4, abs=1e-6), (hidden, outputs, skip)
