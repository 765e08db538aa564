"""The Lipschitz analysis against SciPy's pdist and cvxpy: `python -m benchmarks.lipschitz`.

Times are CPU seconds on one thread. pdist needs about 3.5 GB of memory.
"""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import cvxpy
import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_limits

from neurosim import api
from neurosim.analysis.lipschitz.empirical_constant import compute_empirical_constant
from neurosim.analysis.lipschitz.lipsdp import build_output_chain, iter_sdp_bounds
from neurosim.analysis.lipschitz.network import to_canonical_network
from neurosim.analysis.lipschitz.target_space import RegressionTargetSpace
from neurosim.core.arrays import Array
from neurosim.core.files import get_resource_path
from neurosim.core.progress import run_to_completion
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.ensemble import Ensemble
from neurosim.lipschitz.analysis import analyze_run
from neurosim.project.run import Run

ROW_COUNT = 20_000
PEER_TIMEOUT_SECONDS = 40


def measure_call[T](function: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return function(), time.process_time() - start


def compute_constant_with_pdist(inputs: Array, targets: Array) -> float:
    ratios = pdist(targets)
    ratios /= pdist(inputs)
    return float(ratios.max())


def compare_with_pdist(column_count: int) -> None:
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-1, 1, (ROW_COUNT, column_count))
    targets = np.sin(inputs.sum(axis=1, keepdims=True)) + rng.normal(0, 0.1, (ROW_COUNT, 1))
    neurosim_value, seconds = measure_call(
        lambda: run_to_completion(compute_empirical_constant(inputs, RegressionTargetSpace(targets))).value
    )
    peer_value, peer_seconds = measure_call(lambda: compute_constant_with_pdist(inputs, targets))
    tracemalloc.start()
    run_to_completion(compute_empirical_constant(inputs, RegressionTargetSpace(targets)))
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(
        f"{column_count:4} inputs: {seconds:.3f} s in {megabytes:.0f} MB, pdist {peer_seconds:.2f} s, "
        f"{peer_seconds / seconds:.0f}x as fast; constants differ by "
        f"{abs(neurosim_value / peer_value - 1):.0e}"
    )


def solve_lipsdp_neuron(network: Ensemble, tolerance: float) -> float:
    """Solve LipSDP-Neuron (Fazlyab et al.) for one `network` with a linear output.

    A loose `tolerance` makes SCS many times faster, but the result is then too low to be a valid bound.
    """
    *hidden, last = (layer.weights[0].T for layer in network.layers)
    low, high = ACTIVATIONS[network.layers[0].activation].derivative_range
    input_count, neuron_count = hidden[0].shape[1], sum(map(len, hidden))
    pre_activations = np.hstack([block_diag(*hidden), np.zeros((neuron_count, last.shape[1]))])
    activations = np.eye(neuron_count, input_count + neuron_count, input_count)
    squared_bound, multipliers = cvxpy.Variable(), cvxpy.Variable(neuron_count, nonneg=True)
    sector = (
        (activations - low * pre_activations).T
        @ cvxpy.diag(multipliers)
        @ (high * pre_activations - activations)
    )
    output = np.hstack([np.zeros((len(last), input_count + neuron_count - last.shape[1])), last])
    form = (
        sector
        + sector.T
        + output.T @ output
        - squared_bound * np.diag(np.arange(input_count + neuron_count) < input_count)
    )
    cvxpy.Problem(cvxpy.Minimize(squared_bound), [form << 0]).solve(
        solver=cvxpy.SCS, eps=tolerance, time_limit_secs=PEER_TIMEOUT_SECONDS
    )
    return float(np.sqrt(squared_bound.value))


def compare_with_cvxpy(network: Ensemble) -> None:
    neurosim_value, seconds = measure_call(lambda: list(iter_sdp_bounds(build_output_chain(network)))[-1][0])
    print(f"64-64: {neurosim_value:.4f} in {seconds:.3f} s")
    for tolerance in (1e-3, 1e-4, 1e-5):
        peer_value, peer_seconds = measure_call(partial(solve_lipsdp_neuron, network, tolerance))
        print(
            f"  cvxpy with SCS at tolerance {tolerance:g}: {peer_value:.4f} in {peer_seconds:.2f} s, "
            f"{peer_seconds / seconds:.0f}x as fast"
            + (" (SCS reached its time limit)" if peer_seconds > PEER_TIMEOUT_SECONDS else "")
        )


def measure_default_ensemble(run: Run) -> None:
    start, steps = time.process_time(), analyze_run(run)
    next(progress for progress in steps if progress.partial and progress.partial.sample.is_complete)
    first_result_seconds = time.process_time() - start
    analysis = run_to_completion(steps)
    print(
        f"Default committee on {run.effective_experiment.dataset.name}: first figures in "
        f"{first_result_seconds:.3f} s, "
        f"everything in {time.process_time() - start:.1f} s; found {analysis.network.lower_bound:.3g}, "
        f"proven {analysis.network.upper_bound:.3g}, product of norms "
        f"{analysis.network.norm_product_bound:.3g}"
    )


def main() -> None:
    with threadpool_limits(1):
        for column_count in (2, 5, 10, 30, 100):
            compare_with_pdist(column_count)
        for name in ("heart_disease", "diabetes_progression"):
            run = api.train(get_resource_path("resources", "samples", f"{name}.csv"), test="none").get_run()
            measure_default_ensemble(run)
        two_layers = api.train(
            run.requested_experiment.dataset, hidden=(64, 64), members=1, test="none"
        ).get_run()
        compare_with_cvxpy(to_canonical_network(two_layers.model.ensemble))


if __name__ == "__main__":
    main()
