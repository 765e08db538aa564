"""Time and peak memory of `neurosim predict`, on in-range rows and on rows that all get warnings.

Usage: python benchmarks/predict.py [ROWS]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import neurosim

COLUMN_COUNT = 20
# ru_maxrss is in bytes on macOS and in kilobytes elsewhere.
MEMORY_UNIT = 1 if sys.platform == "darwin" else 1024


def generate_inputs(row_count: int, shift: float = 0.0) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(row_count)
    return {f"input {index}": (rng.random(row_count) + shift).round(6) for index in range(COLUMN_COUNT)}


def write_rows(path: str, row_count: str, shift: str) -> None:
    pyarrow.csv.write_csv(pa.table(generate_inputs(int(row_count), float(shift))), path)


def measure_prediction(directory: Path, row_count: int, shift: float) -> tuple[float, float]:
    """Return the CPU seconds and peak gigabytes of one prediction process.

    A child inherits its parent's peak memory, so the data is generated in another process.
    """
    data = directory / "rows.csv"
    subprocess.run([sys.executable, __file__, str(data), str(row_count), str(shift)], check=True)
    arguments = ["predict", directory / "project.h5", data, "--out", directory / "out.csv"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen([sys.executable, "-m", "neurosim", *arguments], **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit("neurosim predict failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * MEMORY_UNIT / 1e9


def main(row_count: int) -> None:
    training = generate_inputs(1000)
    project = neurosim.train(training | {"y": training["input 0"] * training["input 1"]}, test="holdout")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        neurosim.save(project, directory / "project.h5")
        print(f"5 rows: {min(measure_prediction(directory, 5, 0)[0] for _ in range(3)):.2f} s")
        for label, shift in (("ordinary", 0), ("every cell flagged", 100)):
            tenth_seconds, _ = measure_prediction(directory, row_count // 10, shift)
            seconds, memory = measure_prediction(directory, row_count, shift)
            print(
                f"{row_count:,} x {COLUMN_COUNT}, {label}: {seconds:.1f} s, {memory:.2f} GB; "
                f"{seconds / tenth_seconds:.1f} times the time of a tenth of the rows"
            )


if __name__ == "__main__":
    if len(sys.argv) == 4:
        write_rows(*sys.argv[1:])
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
