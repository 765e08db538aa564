"""CPU time of a PDF report, by number of classes."""

import tempfile
import time
from pathlib import Path

import numpy as np

import neurosim

ROW_COUNT, INPUT_COUNT = 3_000, 20


def main() -> None:
    rng = np.random.default_rng(0)
    for class_count in (2, 10, 100):
        classes = np.arange(ROW_COUNT) % class_count
        inputs = rng.normal(size=(class_count, INPUT_COUNT))[classes] + rng.normal(
            size=(ROW_COUNT, INPUT_COUNT)
        )
        table = {f"x{index}": values for index, values in enumerate(inputs.T)}
        table["kind"] = [f"class {index}" for index in classes]
        project = neurosim.train(table, "kind", task="classes", test="holdout", epochs=15)
        with tempfile.TemporaryDirectory() as directory:
            start = time.process_time()
            neurosim.export(project, Path(directory) / "report.pdf")
            print(f"{class_count} classes: report {time.process_time() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main()
