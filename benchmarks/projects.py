"""Time saving and loading a project of 20 default runs, and `neurosim predict` on a small project.

The runs are deep copies of one default run, which have the same size as 20 trained runs.
"""

import argparse
import copy
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from neurosim import api
from neurosim.core.files import get_resource_path
from neurosim.project.project import Project

RUN_COUNT = 20


def with_twenty_runs(project: Project) -> Project:
    run, dataset = project.get_run(), project.dataset
    for _ in range(RUN_COUNT - 1):
        project = project.with_run(copy.deepcopy(run, {id(dataset): dataset}))
    return project


def train_large_project(row_count: int) -> Project:
    inputs = np.random.default_rng(0).normal(size=(19, row_count))
    columns = {f"x{index}": values for index, values in enumerate(inputs)}
    return api.train(columns | {"y": np.sin(inputs[0]) + inputs[1] * inputs[2]}, "y")


def measure_median_seconds(function: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return float(np.median(times))


def write_raw_bytes(contents: bytes, path: Path) -> None:
    with path.open("wb") as file:
        file.write(contents)
        os.fsync(file.fileno())


def report_storage_times(name: str, project: Project, path: Path) -> None:
    save_seconds, load_seconds = (
        measure_median_seconds(lambda: api.save(project, path)),
        measure_median_seconds(lambda: api.load(path)),
    )
    contents = path.read_bytes()
    raw_write_seconds = measure_median_seconds(lambda: write_raw_bytes(contents, path.with_suffix(".bytes")))
    print(f"{name}, {len(project.runs)} runs, {len(contents) / 1e6:.0f} MB")
    print(
        f"  save {save_seconds:.2f} s ({save_seconds / raw_write_seconds:.1f}x writing the same bytes), "
        f"open {load_seconds:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    row_count = parser.parse_args().rows
    penguins = get_resource_path("resources", "samples", "penguins.csv")
    small = api.train(penguins, "species")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "project.h5")
        report_storage_times(
            f"{row_count:,} rows x 20 columns", with_twenty_runs(train_large_project(row_count)), path
        )
        report_storage_times("penguins, 10-fold", with_twenty_runs(small), path)
        api.save(small, path)
        predict = [
            sys.executable,
            "-m",
            "neurosim",
            "predict",
            path,
            penguins,
            "--out",
            Path(directory, "out.csv"),
        ]
        seconds = measure_median_seconds(lambda: subprocess.run(predict, check=True, capture_output=True))
        print(f"neurosim predict on penguins, whole process: {seconds:.2f} s")


if __name__ == "__main__":
    main()
