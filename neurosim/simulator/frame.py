"""Everything that the simulator view shows of one network at one moment."""

from dataclasses import dataclass, replace

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.inspection.response_surface import (
    HIGH_RESOLUTION,
    LOW_RESOLUTION,
    ResponseSurface,
    compute_response_surface,
    encode_surface_grid,
    select_informative_inputs,
)
from neurosim.project.model import Model
from neurosim.simulator.editable_network import EditableNetwork
from neurosim.simulator.measurements import Measurements, measure_model
from neurosim.simulator.neurons import compute_neuron_responses, find_neuron_states, normalize_responses
from neurosim.simulator.sample import SimulatorSample

# Grid points per axis of the neuron responses, while the network changes and when it rests.
_MIN_GRID_SIZE, _MOVING_GRID_SIZE, _RESTING_GRID_SIZE = 6, 20, 56
_MAX_RESPONSE_VALUE_COUNT, _MULTIPLICATION_BUDGET = 400_000, 2e8


@dataclass(frozen=True)
class FrameRequest:
    # `model.ensemble` is `network.ensemble`.
    model: Model
    network: EditableNetwork
    member_index: int
    sample: SimulatorSample
    # An input, and another input or a target; None selects the most informative inputs.
    axis_names: tuple[str, str] | None
    # Whether another frame follows at once, so that a coarse grid is enough.
    is_moving: bool
    includes_bounds: bool = True


@dataclass(frozen=True, eq=False)
class Frame:
    request: FrameRequest
    # The fit of the whole ensemble.
    surface: ResponseSurface
    measurements: Measurements
    # For each layer of the member: (units, y, x) activations, the same scaled to [-1, 1], and `NeuronState`s.
    responses: list[Array]
    normalized_responses: list[Array]
    neuron_states: list[Indices]

    @property
    def axis_names(self) -> tuple[str, str]:
        return self.surface.x_axis.name, (self.surface.y_axis or self.surface.target_axis).name


def compute_frame(request: FrameRequest) -> ProgressGenerator[Frame]:
    yield Progress("")
    model, sample, member_index = request.model, request.sample, request.member_index
    table, rows, layers = sample.table, sample.plotted_rows, model.ensemble.layers
    x_name, y_name, *_ = request.axis_names or (
        *select_informative_inputs(model, table, rows),
        *model.target.names,
    )
    resolution = LOW_RESOLUTION if request.is_moving else HIGH_RESOLUTION
    surface = yield from compute_response_surface(model, table, rows, x_name, y_name, resolution)
    max_point_count = min(
        _MAX_RESPONSE_VALUE_COUNT / sum(model.ensemble.layer_sizes),
        _MULTIPLICATION_BUDGET / sum(layer.weights[0].size for layer in layers),
    )
    max_grid_size = _MOVING_GRID_SIZE if request.is_moving else _RESTING_GRID_SIZE
    grid_size = int(np.clip(np.sqrt(max_point_count), _MIN_GRID_SIZE, max_grid_size))
    grid_features = encode_surface_grid(model, surface, grid_size if surface.y_axis else 3 * grid_size)
    with np.errstate(all="ignore"):
        responses = compute_neuron_responses(request.network, member_index, grid_features)
        normalized = [
            normalize_responses(values, layer.activation)
            for values, layer in zip(responses, layers, strict=True)
        ]
        neuron_states = find_neuron_states(request.network, member_index, sample.features)
    return Frame(
        request,
        replace(surface, validation_mask=np.isin(rows, sample.validation_rows[member_index])),
        (yield from measure_model(model, sample, request.includes_bounds)),
        responses,
        normalized,
        neuron_states,
    )
