"""python -m benchmarks.speed [PEER ...]: the engine's speedup over each other library."""

import sys
import time
from dataclasses import replace

from benchmarks.speed.matmul import count_row_operations, measure_matmul_flops
from benchmarks.speed.peers import train_jax, train_scikit_learn, train_torch
from benchmarks.speed.workloads import WORKLOADS, Workload, train_neurosim

PEERS = {"scikit-learn": train_scikit_learn, "torch": train_torch, "jax": train_jax}
# Libraries that train networks sequentially are timed on this many, and the time is extrapolated.
SAMPLED_NETWORKS = {"Size search": 20, "Leave-one-out": 50}


def _measure_training(train, workload: Workload, datasets: list, repeats: int) -> tuple[float, float]:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        error = train(workload, datasets)
        seconds.append(time.perf_counter() - start)
    return min(seconds), error


def _measure_peer(peer: str, workload: Workload, datasets: list) -> tuple[float, float]:
    sample = datasets if peer == "jax" else datasets[: SAMPLED_NETWORKS.get(workload.name)]
    # Warm up, to exclude imports and worker process startup from the measurement.
    PEERS[peer](
        replace(WORKLOADS[0], epochs=1), WORKLOADS[0].generate_datasets() * min(4, workload.network_count)
    )
    seconds, error = _measure_training(
        PEERS[peer], workload, sample, repeats=2 if peer == "scikit-learn" else 1
    )
    return seconds * len(datasets) / len(sample), error


def main() -> None:
    print("Speedup over each library; in brackets, the first network's final error.")
    for workload in WORKLOADS:
        datasets = workload.generate_datasets()
        seconds, error = _measure_training(train_neurosim, workload, datasets, repeats=3)
        line = f"{workload.name:18} {seconds:6.3f} s [{error:.3f}]"
        for peer in sys.argv[1:] or PEERS:
            peer_seconds, error = _measure_peer(peer, workload, datasets)
            line += f"   {peer} {peer_seconds / seconds:5.1f}x [{error:.3f}]"
        print(line, flush=True)
    rate, layer_sizes = measure_matmul_flops(), (workload.input_count, *workload.hidden, 1)
    operation_count = workload.row_count * workload.epochs * count_row_operations(layer_sizes)
    print(f"The large network runs at {operation_count / seconds / rate:.0%} of {rate / 1e9:.0f} GFLOP/s.")


if __name__ == "__main__":
    main()
