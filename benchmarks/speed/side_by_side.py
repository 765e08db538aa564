"""python -m benchmarks.speed.side_by_side CHECKOUT FILE...: `neurosim train FILE` here and in CHECKOUT.

Both are timed as whole processes with default settings and cached bytecode. The target is the last column.
The share of the matrix-product rate counts only the forward and backward passes of the training steps.
"""

import argparse
import csv
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.speed.matmul import count_row_operations, measure_matmul_flops
from neurosim import api, operations
from neurosim.engine.fit_group import FitGroup

_THIS_CHECKOUT = Path(__file__).resolve().parents[2]


def _measure_process(checkout: Path, cache_directory: str, *arguments: str) -> tuple[float, float]:
    """Return the wall and CPU seconds of the command `neurosim ARGUMENTS` in `checkout`."""
    environment = os.environ | {
        "PYTHONPATH": str(checkout),
        "PYTHONPYCACHEPREFIX": cache_directory,
        "PYTHONDONTWRITEBYTECODE": "",
    }
    start, cpu_start = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "neurosim", *arguments]
    subprocess.run(command, cwd=checkout, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_start


def _profile_training(path: Path, target: str) -> tuple[int, float, float]:
    """Train in this process, and return the row count, the operation count and the estimated seconds."""
    operation_counts, finalize_request = [], FitGroup._finalize_request

    def count_operations(group: FitGroup, request_index: int, stop_reason: object) -> None:
        state = group._fit_states[request_index]
        if state.adaptive_schedule:
            row_count = state.last_step * (state.schedule.batch_size or state.training_row_count)
            operation_counts.append(
                state.member_count * row_count * count_row_operations(state.layout.layer_sizes)
            )
        finalize_request(group, request_index, stop_reason)

    project = api.prepare(path, target)
    estimated_seconds = operations.estimate_job_seconds(project)
    with patch.object(FitGroup, "_finalize_request", count_operations):
        api.train(project)
    return project.dataset.table.row_count, sum(operation_counts), estimated_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("paths", metavar="FILE", nargs="+", type=lambda text: Path(text).resolve())
    arguments = parser.parse_args()
    checkouts, rate, speedups = (_THIS_CHECKOUT, arguments.checkout.resolve()), measure_matmul_flops(), []
    with tempfile.TemporaryDirectory() as cache_directory:
        for checkout in checkouts:
            _measure_process(checkout, cache_directory, "train", str(arguments.paths[0]), "--epochs", "1")
        for path in arguments.paths:
            with path.open(encoding="utf-8-sig", newline="") as file:
                target = next(csv.reader(file))[-1]
            ours, theirs = (
                np.array(_measure_process(checkout, cache_directory, "train", str(path), "--target", target))
                for checkout in checkouts
            )
            speedups.append(theirs / ours)
            row_count, operation_count, estimated_seconds = _profile_training(path, target)
            print(
                f"{path.stem:28}{row_count:7,} rows  {ours[0]:5.1f} s (CPU {ours[1]:.1f}, estimate "
                f"{estimated_seconds:.1f}) against {theirs[0]:5.1f} s (CPU {theirs[1]:.1f})  "
                f"{speedups[-1][0]:4.1f}x  {operation_count / ours[0] / rate:.0%} "
                f"of {rate / 1e9:.0f} GFLOP/s",
                flush=True,
            )
    wall_speedup, cpu_speedup = np.exp(np.log(speedups).mean(axis=0))
    print(f"Geometric mean speedup: {wall_speedup:.1f} in wall time, {cpu_speedup:.1f} in CPU time")


if __name__ == "__main__":
    main()
