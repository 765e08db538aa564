"""Scores of other libraries with default settings on one core, cached on disk."""

import json
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.datasets import Task

CACHE_DIRECTORY = Path(__file__).resolve().parents[1] / "cache"


def compute_test_error(task: Task, predictions: list[np.ndarray]) -> float:
    """Return the RMSE, or the log loss of class probabilities clipped at 1e-6, pooled over the folds."""
    actual = np.concatenate([task.target[test] for _, test in task.folds])
    predicted = np.concatenate(predictions)
    if task.is_classification:
        return float(-np.log(predicted[np.arange(len(actual)), actual].clip(1e-6, 1)).mean())
    return float(np.sqrt(np.mean((predicted.ravel() - actual) ** 2)))


def _predict_rows(model: Any, task: Task, rows: pd.DataFrame) -> np.ndarray:
    if not task.is_classification:
        return model.predict(rows)
    probabilities = np.zeros((len(rows), task.target.max() + 1))
    probabilities[:, model.classes_] = model.predict_proba(rows)
    return probabilities


def _find_categorical_columns(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame if frame[name].dtype.kind not in "if"]


def _predict_with_orange_mlp(
    task: Task, training: pd.DataFrame, target: np.ndarray, test: pd.DataFrame
) -> np.ndarray:
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = ColumnTransformer(
        [("", one_hot, _find_categorical_columns(training))], remainder=SimpleImputer()
    )
    network = (MLPClassifier if task.is_classification else MLPRegressor)(
        random_state=0
    )  # 100 ReLU, 200 epochs
    return _predict_rows(make_pipeline(columns, StandardScaler(), network).fit(training, target), task, test)


def _predict_with_catboost(
    task: Task, training: pd.DataFrame, target: np.ndarray, test: pd.DataFrame
) -> np.ndarray:
    from catboost import CatBoostClassifier, CatBoostRegressor

    estimator_class = CatBoostClassifier if task.is_classification else CatBoostRegressor
    model = estimator_class(
        verbose=0, thread_count=1, allow_writing_files=False, cat_features=_find_categorical_columns(training)
    )
    return _predict_rows(model.fit(training, target), task, test)


def _import_realmlp() -> None:
    import torch

    # PyTorch has dropped this decorator, which pytabkit 1.8 puts on functions that it never calls.
    torch.jit.script = lambda function: function
    import pytabkit.models.training.lightning_modules  # noqa: F401


def _predict_with_realmlp(
    task: Task, training: pd.DataFrame, target: np.ndarray, test: pd.DataFrame
) -> np.ndarray:
    from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

    estimator_class = RealMLP_TD_Classifier if task.is_classification else RealMLP_TD_Regressor
    medians = training.median(numeric_only=True)  # RealMLP rejects missing numeric values
    model = estimator_class(device="cpu", n_threads=1, random_state=0)
    model.fit(training.fillna(medians), target, cat_col_names=_find_categorical_columns(training))
    return _predict_rows(model, task, test.fillna(medians))


PEERS = {
    "Orange MLP": _predict_with_orange_mlp,
    "CatBoost": _predict_with_catboost,
    "RealMLP": _predict_with_realmlp,
}


def score_peer(peer: str, task: Task) -> tuple[float, float]:
    """Return the test error and the CPU seconds over all folds."""
    path = CACHE_DIRECTORY / f"{task.name} {task.fingerprint} {peer} loss.json"
    if not path.exists():
        if peer == "RealMLP":
            _import_realmlp()  # exclude import time from the measurement
        frame = task.inputs.copy()
        for name in _find_categorical_columns(frame):
            frame[name] = frame[name].fillna("blank").astype(str).astype(object)
        start = time.process_time()
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            predictions = [
                PEERS[peer](task, frame.iloc[rows], task.target[rows], frame.iloc[test])
                for rows, test in task.folds
            ]
        seconds = time.process_time() - start
        CACHE_DIRECTORY.mkdir(exist_ok=True)
        path.write_text(json.dumps([compute_test_error(task, predictions), seconds]))
    return tuple(json.loads(path.read_text()))
