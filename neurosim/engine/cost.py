"""Cost model of training time and memory, for partitioning and progress. Time estimates calibrate it."""

from neurosim.engine.network import ParameterLayout

# Seconds on one core of a recent desktop processor.
MULTIPLY_ADD_SECONDS = 2e-11
ACTIVATION_SECONDS = 1.2e-9
_INPUT_SECONDS = 0.5e-9
PARAMETER_SECONDS = 1.2e-9
_LAYER_SECONDS = 4e-7
# Call overhead of one step of a `NetworkBatch`, independent of its network count.
STEP_OVERHEAD_SECONDS = 4e-5
REQUEST_OVERHEAD_SECONDS = 2e-3
# Fitting the encoder and encoding, per feature value.
ENCODING_SECONDS = 1.5e-8

_CHUNK_VALUE_COUNT = 1 << 16


def compute_chunk_size(layout: ParameterLayout) -> int:
    """Return the maximum number of rows to propagate through a network at once."""
    return max(256, min(4096, _CHUNK_VALUE_COUNT // sum(layout.layer_sizes)))


def estimate_row_seconds(layout: ParameterLayout) -> float:
    """Estimate the time of the forward and backward pass of one row."""
    return (
        3 * layout.parameter_count * MULTIPLY_ADD_SECONDS
        + sum(layout.layer_sizes[1:]) * ACTIVATION_SECONDS
        + layout.layer_sizes[0] * _INPUT_SECONDS
    )


def estimate_gradient_step_seconds(layout: ParameterLayout, row_count: int) -> float:
    """Estimate the time of one gradient and one elementwise update of one network on `row_count` rows."""
    return (
        row_count * estimate_row_seconds(layout)
        + layout.parameter_count * PARAMETER_SECONDS
        + len(layout.activations) * _LAYER_SECONDS
    )


def count_activations(layout: ParameterLayout, row_count: int) -> int:
    """Return the number of values that the forward and backward pass of `row_count` rows hold at once."""
    chunk_size = min(row_count, compute_chunk_size(layout))
    return chunk_size * (layout.layer_sizes[0] + 4 * sum(layout.layer_sizes[1:]))
