"""python -m benchmarks.speed.defaults DIRECTORY [--memory]: time Train & test with default settings.

DIRECTORY holds a CSV file for each of `DATASET_NAMES`. Missing files are skipped.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from neurosim import api, operations

DATASET_NAMES = ("penguins", "concrete", "heart_disease", "diabetes_progression", "letter")


def _measure_training(data: object, **settings: object) -> str:
    project, first_point_seconds = api.prepare(data, **settings), []

    def on_progress(progress) -> None:
        if (
            not first_point_seconds
            and progress.partial is not None
            and len(progress.partial.history.epochs) > 1
        ):
            first_point_seconds.append(time.perf_counter() - start)

    estimated_seconds = operations.estimate_job_seconds(project)
    start, cpu_start = time.perf_counter(), time.process_time()
    run = api.train(project, watch=on_progress)
    return (
        f"{time.perf_counter() - start:5.1f} s (CPU {time.process_time() - cpu_start:.1f}, estimate "
        f"{estimated_seconds:.1f}), curve after {first_point_seconds[0]:.2f} s, error "
        f"{api.results(run)['test_error']:.4g}"
    )


def _measure_peak_memory(row_count: int, settings: dict) -> str:
    inputs = np.random.default_rng(0).standard_normal((20, row_count))
    table = {f"x{n}": column for n, column in enumerate(inputs)} | {
        "y": np.sin(inputs[0]) + inputs[1] * inputs[2]
    }
    outcome = _measure_training(table, **settings)
    return f"{outcome}, peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--memory", action="store_true", help="measure the two large jobs instead")
    arguments = parser.parse_args()
    if not arguments.memory:
        for name in DATASET_NAMES:
            if (path := arguments.directory / f"{name}.csv").exists():
                print(f"{name:22}{_measure_training(path)}", flush=True)
        return
    # Memory does not depend on the epoch count, and 5,000 full training runs would take an hour.
    jobs = {
        "1,000,000 x 20": (1_000_000, {}),
        "Leave-one-out": (5000, {"test": "loo", "epochs": 1}),
    }
    for name, job in jobs.items():
        with ProcessPoolExecutor(1) as process:
            print(f"{name:22}{process.submit(_measure_peak_memory, *job).result()}", flush=True)


if __name__ == "__main__":
    main()
