"""Time and memory estimates of fit requests, before their samples are loaded."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neurosim.core.threads import count_worker_threads, limit_blas_threads
from neurosim.engine import cost
from neurosim.engine.adaptive_schedule import STEP_LIMIT_FACTOR, TYPICAL_STEP_FACTOR
from neurosim.engine.data_loaders import SampleBuffer
from neurosim.engine.defaults import Schedule, build_schedule
from neurosim.engine.fit_request import EarlyStoppingMode, FitRequest, Objective, Samples, TrainingConfig
from neurosim.engine.fit_state import FitState, MemberRef, build_parameter_layout, supports_adaptive_training
from neurosim.engine.network_batch import NetworkBatch
from neurosim.engine.optimizers import OPTIMIZERS

# The speedup from a second thread, and the time of evaluations and adaptive updates relative to plain steps.
_THREAD_SPEEDUP, _EVALUATION_FACTOR, _ADAPTIVE_FACTOR = 1.4, 1.1, 1.3
# The calibration run is limited to these sizes.
_MAX_CALIBRATION_ROW_COUNT, _MAX_CALIBRATION_WIDTH, _MAX_CALIBRATION_NETWORK_COUNT = 512, 128, 16
_MAX_CALIBRATION_STEP_SECONDS = 0.002
# It lasts this fraction of the modelled time, within the range.
_CALIBRATION_FRACTION, _CALIBRATION_SECONDS_RANGE = 0.01, (0.015, 0.3)


def estimate_training_seconds(
    requests: Sequence[FitRequest], objective: Objective, config: TrainingConfig
) -> float:
    """Estimate the duration of `train_ensembles` on this machine, by timing a few steps on random data."""
    if not requests:
        return 0.0
    compute_seconds = sum(estimate_request_seconds(request, config) for request in requests)
    overhead_seconds = _estimate_step_count(requests[0], config) * cost.STEP_OVERHEAD_SECONDS
    if compute_seconds > 10 * overhead_seconds and count_worker_threads() > 1:
        compute_seconds /= _THREAD_SPEEDUP
    factor = _ADAPTIVE_FACTOR if supports_adaptive_training(requests[0], config) else _EVALUATION_FACTOR
    network_count = sum(request.architecture.member_count for request in requests)
    duration = float(np.clip(_CALIBRATION_FRACTION * compute_seconds, *_CALIBRATION_SECONDS_RANGE))
    slowdown = _measure_slowdown(requests[0], network_count, objective, config, duration)
    return factor * slowdown * (overhead_seconds + compute_seconds)


def estimate_request_seconds(request: FitRequest, config: TrainingConfig) -> float:
    """Return the cost model's CPU time of `request`. It is deterministic, so it may decide the batching."""
    step_seconds = _estimate_step_seconds(request, config)
    return (
        cost.REQUEST_OVERHEAD_SECONDS
        + request.row_count * request.input_count * cost.ENCODING_SECONDS
        + request.architecture.member_count * step_seconds * _estimate_step_count(request, config)
    )


def estimate_request_bytes(request: FitRequest, config: TrainingConfig) -> int:
    """Estimate the memory of the networks of `request` during training, excluding the samples."""
    network_bytes = OPTIMIZERS[config.optimizer].estimate_working_bytes(
        build_parameter_layout(request, request.input_count, request.output_count),
        _estimate_schedule(request, config).batch_size or request.row_count,
    )
    return request.architecture.member_count * (3 * network_bytes + 16 * request.row_count)


def _estimate_schedule(request: FitRequest, config: TrainingConfig) -> Schedule:
    """Approximate the schedule that `request` will get once its validation rows are known."""
    return build_schedule(config, request.architecture, max(1, request.row_count * 7 // 8), 0, False)[0]


def _estimate_step_seconds(request: FitRequest, config: TrainingConfig) -> float:
    return OPTIMIZERS[config.optimizer].estimate_step_seconds(
        build_parameter_layout(request, request.input_count, request.output_count),
        _estimate_schedule(request, config).batch_size or request.row_count,
    )


def _estimate_step_count(request: FitRequest, config: TrainingConfig) -> float:
    step_count = _estimate_schedule(request, config).step_count
    if config.stops_adaptively and supports_adaptive_training(request, config):
        return step_count * TYPICAL_STEP_FACTOR / STEP_LIMIT_FACTOR
    layout = build_parameter_layout(request, request.input_count, request.output_count)
    return OPTIMIZERS[config.optimizer].estimate_step_count(layout, step_count)


def _measure_slowdown(
    request: FitRequest, network_count: int, objective: Objective, config: TrainingConfig, duration: float
) -> float:
    """Train networks like `request`'s for `duration` seconds, and return measured / modelled time."""
    batch_size = _estimate_schedule(request, config).batch_size or request.row_count
    row_count = min(batch_size, _MAX_CALIBRATION_ROW_COUNT) + 1
    config = replace(
        config,
        batch_size=row_count - 1,
        epochs=None,
        early_stopping=EarlyStoppingMode.OFF,
    )
    probe = _build_calibration_request(request, row_count, _MAX_CALIBRATION_WIDTH)
    if _estimate_step_seconds(probe, config) > _MAX_CALIBRATION_STEP_SECONDS:
        probe = _build_calibration_request(request, row_count, _MAX_CALIBRATION_WIDTH // 8)
    step_seconds = _estimate_step_seconds(probe, config)
    network_count = min(
        network_count, _MAX_CALIBRATION_NETWORK_COUNT, 1 + int(_MAX_CALIBRATION_STEP_SECONDS / step_seconds)
    )
    # The tolerances and the projection of `objective` depend on the output count, which may have changed.
    objective = Objective("kl" if objective.loss_key == "kl" else "mse")
    fit_state = FitState(probe, probe.load_samples(), objective, config)
    batch = NetworkBatch(
        [MemberRef(0, fit_state, 0)] * network_count, SampleBuffer([fit_state.samples]), objective, config
    )
    with limit_blas_threads():
        elapsed_seconds, step_count = batch.measure_steps(duration)
    batch.close()
    return elapsed_seconds / step_count / (cost.STEP_OVERHEAD_SECONDS + network_count * step_seconds)


def _build_calibration_request(request: FitRequest, row_count: int, max_width: int) -> FitRequest:
    """Return a request for one network like `request`'s on random rows, with no layer above `max_width`."""
    input_count, output_count = min(request.input_count, max_width), min(request.output_count, max_width)
    rng = np.random.default_rng(0)
    samples = Samples(
        rng.standard_normal((row_count, input_count), np.float32),
        np.sign(rng.standard_normal((row_count, output_count), np.float32)),
        (np.empty(0, int),),
    )
    hidden_sizes = tuple(min(size, max_width) for size in request.architecture.hidden_sizes)
    architecture = replace(request.architecture, hidden_sizes=hidden_sizes, member_count=1)
    return FitRequest(lambda: samples, row_count, input_count, output_count, architecture, 0, request.decay)
