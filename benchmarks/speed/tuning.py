"""python -m benchmarks.speed.tuning: hidden size search against GridSearchCV, as whole processes.

Both search one tanh layer of 2 to 20 neurons by 10-fold cross-validation on 1,000 rows, and predict 5,000
test rows. scikit-learn gets a tuned learning rate, and the smallest epoch count in a doubling series that
matches neurosim's error.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from neurosim import api

LEARNING_RATE = 0.01
# Error rates within this tolerance count as equal.
ERROR_TOLERANCE = 0.005
GRID_SEARCH = """
import sys, pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
rows, fresh = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2])
epochs, rate = int(sys.argv[3]), float(sys.argv[4])
network = MLPClassifier(activation="tanh", max_iter=epochs, learning_rate_init=rate, random_state=0)
sizes = {"mlpclassifier__hidden_layer_sizes": range(2, 21)}
search = GridSearchCV(make_pipeline(StandardScaler(), network), sizes, cv=10, n_jobs=2)
search.fit(rows.iloc[:, :-1], rows["kind"])
print(1 - search.score(fresh.iloc[:, :-1], fresh["kind"]))
"""


def _measure_command(*command: object) -> tuple[float, str]:
    start = time.perf_counter()
    process = subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True, text=True)
    return time.perf_counter() - start, process.stdout


def _find_epoch_count(target_error: float, training_rows: pd.DataFrame, test_rows: pd.DataFrame) -> int:
    for epochs in (25, 50, 100, 200, 400):
        errors = []
        for size in (12, 16, 20):
            network = MLPClassifier(
                (size,), "tanh", max_iter=epochs, learning_rate_init=LEARNING_RATE, random_state=0
            )
            model = make_pipeline(StandardScaler(), network).fit(
                training_rows.iloc[:, :-1], training_rows["kind"]
            )
            errors.append(1 - model.score(test_rows.iloc[:, :-1], test_rows["kind"]))
        if np.mean(errors) <= target_error + ERROR_TOLERANCE:
            break
    return epochs


def main() -> None:
    inputs, classes = make_classification(6000, 10, n_informative=6, n_classes=3, random_state=0)
    table = pd.DataFrame(inputs).add_prefix("x").assign(kind=np.array(list("abc"))[classes])
    training_rows, test_rows = table[:1000], table[1000:]
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        training_path, test_path, project = (
            Path(directory, name) for name in ("rows.csv", "fresh.csv", "tuned.h5")
        )
        training_rows.to_csv(training_path, index=False)
        test_rows.to_csv(test_path, index=False)
        options = ["--sizes", "2-20", "--members", "1", "--activation", "tanh", "--test", "none"]
        neurosim_seconds, _ = _measure_command("main.py", "tune", training_path, *options, "--out", project)
        model = api.load(project).get_run().model
        predictions = np.array(model.target.labels)[model.predict(api.read(test_path).table).argmax(axis=1)]
        error = np.mean(predictions != test_rows["kind"])
        epochs = _find_epoch_count(error, training_rows, test_rows)
        peer_seconds, stdout = _measure_command(
            "-c", GRID_SEARCH, training_path, test_path, epochs, LEARNING_RATE
        )
    print(f"neurosim {neurosim_seconds:.1f} s, {error:.1%} wrong")
    print(f"GridSearchCV {peer_seconds:.1f} s, {float(stdout):.1%} wrong, up to {epochs} epochs")
    print(f"{peer_seconds / neurosim_seconds:.1f} times as fast")


if __name__ == "__main__":
    main()
