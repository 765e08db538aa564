"""Time reading a 1,000,000 x 20 CSV file against pandas.read_csv, and writing it back.

Each measurement runs in a new process to isolate its peak memory. Read times are the best of three.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

COLUMN_COUNT = 20
TABLES = {
    "numbers": "Numbers",
    "mixed": "Numbers, categories, days and blanks",
    "unique": "Numbers, with a text ID and a timestamp that differ in every row",
}


def write_file(path: Path, row_count: int, contents: str) -> None:
    import pyarrow as pa
    import pyarrow.csv

    rng = np.random.default_rng(0)
    columns = {f"x{index}": pa.array(rng.normal(50, 20, row_count).round(5)) for index in range(COLUMN_COUNT)}
    if contents == "unique":
        columns["x0"] = pa.array([f"C{row:07}" for row in range(row_count)])
        columns["x1"] = pa.array(
            np.datetime64("2020-01-01T00:00:00") + np.arange(row_count) * np.timedelta64(61, "s")
        )
    if contents == "mixed":
        columns["x0"] = pa.array(np.arange(row_count))
        columns["x1"] = pa.array(
            np.datetime64("2020-01-01") + rng.integers(0, 1500, row_count).astype("timedelta64[D]")
        )
        for index in range(2, 6):
            columns[f"x{index}"] = pa.array([f"kind_{n}" for n in range(12)]).take(
                rng.integers(0, 12, row_count)
            )
        for index in range(6, 10):
            columns[f"x{index}"] = pa.array(
                rng.integers(0, 900, row_count), mask=rng.random(row_count) < 0.05
            )
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def measure_job(job: str, path: Path) -> dict[str, float]:
    """Return the seconds excluding imports, the peak memory, and the longest gap between progress reports."""
    import pyarrow.compute  # noqa: F401

    from neurosim.core.progress import run_to_completion
    from neurosim.data.reading import read_file
    from neurosim.exports.tables.writers import write_table

    if job == "pandas":
        import pandas as pd
    table = run_to_completion(read_file(path)).table if job.startswith(".") else None
    ticks = [time.perf_counter()]
    if job == "pandas":
        pd.read_csv(path)
    else:
        steps = read_file(path) if table is None else write_table(table, path.with_name(f"out{job}"))
        run_to_completion(steps, lambda _: ticks.append(time.perf_counter()))
    ticks.append(time.perf_counter())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return {"seconds": ticks[-1] - ticks[0], "megabytes": peak, "gap": float(np.diff(ticks).max())}


def run_in_subprocess(*arguments: object) -> dict[str, float]:
    command = [sys.executable, __file__, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout or "{}")


def compare_with_pandas(directory: Path, contents: str) -> None:
    small, large = directory / "small.csv", directory / "large.csv"
    for path, row_count in ((small, 100_000), (large, 1_000_000)):
        run_in_subprocess(contents, path, row_count)
    neurosim_measurement, pandas = (
        min((run_in_subprocess(job, large) for _ in range(3)), key=lambda measurement: measurement["seconds"])
        for job in ("read", "pandas")
    )
    seconds, tenth_seconds = neurosim_measurement["seconds"], run_in_subprocess("read", small)["seconds"]
    print(
        f"{TABLES[contents]}, {large.stat().st_size / 1e6:.0f} MB: "
        f"{seconds:.2f} s, {seconds / pandas['seconds']:.2f}x the time of pandas; "
        f"{neurosim_measurement['megabytes']:.0f} MB; progress at least every "
        f"{neurosim_measurement['gap']:.2f} s; "
        f"{seconds / tenth_seconds:.1f}x the time of a tenth of the rows"
    )
    for suffix in (".csv", ".xlsx") if contents == "mixed" else ():
        written = run_in_subprocess(suffix, large)
        print(f"Writing {suffix}: {written['seconds']:.1f} s, {written['megabytes']:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, argument_type in (("job", str), ("path", Path), ("rows", int)):
        parser.add_argument(name, nargs="?", type=argument_type, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.rows:
        write_file(arguments.path, arguments.rows, arguments.job)
    elif arguments.job:
        print(json.dumps(measure_job(arguments.job, arguments.path)))
    else:
        with tempfile.TemporaryDirectory() as directory:
            for contents in TABLES:
                compare_with_pandas(Path(directory), contents)


if __name__ == "__main__":
    main()
