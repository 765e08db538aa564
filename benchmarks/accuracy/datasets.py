"""Datasets of the accuracy benchmark: real ones from a directory, and synthetic ones."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

TEST_ROW_COUNT = 4000


@dataclass(frozen=True)
class Task:
    name: str
    inputs: pd.DataFrame
    target: np.ndarray
    is_classification: bool
    folds: list[tuple[np.ndarray, np.ndarray]]  # training rows, test rows

    @property
    def fingerprint(self) -> str:
        text = self.inputs.to_csv(float_format="%.5g") + str(self.target[:50]) + str(self.folds)
        return f"{zlib.crc32(text.encode()):08x}"


def load_real_tasks(directory: Path) -> Iterator[Task]:
    """Yield a task per CSV file in `directory`, with the last column as the target and three folds.

    A directory called "classification" or "regression" names the task. Elsewhere a text target, or one with
    at most ten distinct integers, means classification.
    """
    for path in sorted(directory.glob("*.csv")):
        frame = pd.read_csv(path, keep_default_na=False, na_values=[""]).dropna(axis=1, how="all")
        if frame.shape[1] < 3:  # a time series
            continue
        frame = frame.dropna(subset=frame.columns[-1]).reset_index(drop=True)
        target = frame.pop(frame.columns[-1])
        has_labels = target.dtype.kind != "f" and (target.dtype.kind != "i" or target.nunique() <= 10)
        is_classification = {"classification": True, "regression": False}.get(directory.name, has_labels)
        values = pd.factorize(target, sort=True)[0] if is_classification else target.to_numpy(float)
        rows = np.arange(len(frame))
        folds = [(rows[rows % 3 != fold], rows[rows % 3 == fold]) for fold in range(3)]
        yield Task(path.stem, frame, values, is_classification, folds)


def _generate_friedman(rng, row_count, columns=10, noise=1.0):
    x = rng.random((row_count, columns))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return x, y + noise * rng.standard_normal(row_count)


def _generate_linear(rng, row_count, columns, used, noise):
    x = rng.standard_normal((row_count, columns)) + 0.5 * rng.standard_normal((row_count, 1))
    coefficients = rng.standard_normal(used) / np.sqrt(used)
    return x, x[:, :used] @ coefficients + noise * rng.standard_normal(row_count)


def _generate_prices(rng, row_count):
    x = rng.standard_normal((row_count, 8))
    log = 0.6 * x[:, 0] + 0.4 * np.tanh(2 * x[:, 1]) + 0.2 * x[:, 2] * x[:, 3] - 0.2 * x[:, 4]
    x[:, [0, 4, 5]] = np.exp(x[:, [0, 4, 5]])
    return x, 1000 * np.exp(log + 0.2 * rng.standard_normal(row_count))


def _generate_steps(rng, row_count):
    x = rng.uniform(-1, 1, (row_count, 8))
    y = np.floor(2 * x[:, 0]) + 2 * (x[:, 1] > 0.3) * (x[:, 2] < 0) - (x[:, 3] > -0.4)
    return x, y + 0.3 * rng.standard_normal(row_count)


def _generate_robot_arm(rng, row_count):
    x = rng.uniform(-1.3, 1.3, (row_count, 8))
    angles = np.cumsum(x[:, :5], axis=1)
    distance = np.hypot(np.cos(angles).sum(axis=1) - 1, np.sin(angles).sum(axis=1) - 1)
    return x, distance + 0.1 * rng.standard_normal(row_count)


def _generate_impedance(rng, row_count):
    x = rng.uniform([0, 125, 0, 1], [100, 1760, 1, 11], (row_count, 4))
    return x, np.hypot(x[:, 0], x[:, 1] * x[:, 2] - 1 / (x[:, 1] * x[:, 3]))


def _generate_sinusoids(rng, row_count):
    x = rng.uniform(-1, 1, (row_count, 5))
    return x, np.sin(9 * x[:, 0]) + x[:, 1] * np.cos(6 * x[:, 2]) + 0.2 * rng.standard_normal(row_count)


def _generate_counts(rng, row_count):
    hour, weather = rng.integers(24, size=row_count), rng.standard_normal((row_count, 3))
    shop = rng.integers(12, size=row_count)
    rush = np.exp(-((hour - 8) ** 2) / 3) + np.exp(-((hour - 17) ** 2) / 5)
    rate = np.exp(1.5 + 1.5 * rush + 0.3 * weather[:, 0] + rng.normal(0, 0.4, 12)[shop])
    frame = pd.DataFrame(weather).assign(hour=hour, shop=[f"shop {number}" for number in shop])
    return frame, rng.poisson(rate).astype(float)


def _generate_clusters(rng, row_count, **settings):
    return make_classification(row_count, random_state=int(rng.integers(1 << 30)), **settings)


def _generate_rules(rng, row_count):
    x = rng.standard_normal((row_count, 10))
    y = np.where(x[:, 0] > 0.3, (x[:, 1] > -0.5) * 1, np.where(x[:, 2] * x[:, 3] > 0, 2, x[:, 4] > 0.8))
    x[:, :3] = np.exp(x[:, :3])
    return x, np.where(rng.random(row_count) < 0.05, rng.integers(3, size=row_count), y)


def _generate_survey(rng, row_count):
    responses, x = rng.integers(5, size=(row_count, 8)), rng.standard_normal((row_count, 4))
    odds = rng.normal(0, 0.8, (5, 5))[np.arange(5), responses[:, :5]].sum(axis=1) + x[:, 0] + x[:, 1] ** 2 - 1
    x[rng.random(x.shape) < 0.1] = np.nan
    frame = pd.concat([pd.DataFrame(responses).map("answer {}".format), pd.DataFrame(x)], axis=1)
    return frame, (odds + rng.logistic(size=row_count) > 0).astype(int)


def _generate_linear_classes(rng, row_count, **settings):
    x, y = _generate_linear(rng, row_count, **settings)
    return x, (y > 0).astype(int)


def _generate_rings(rng, row_count):
    x = rng.standard_normal((row_count, 6))
    radius = np.linalg.norm(x[:, :3], axis=1) + 0.1 * rng.standard_normal(row_count)
    return x, np.digitize(radius, [1, 1.5, 2]) % 3


def _generate_sine(rng, row_count, frequency):
    x = rng.uniform(-3, 3, (row_count, 1))
    return x, np.sin(frequency * x[:, 0]) + 0.1 * rng.standard_normal(row_count)


def _generate_product(rng, row_count):
    x = rng.uniform(-1, 1, (row_count, 5))
    return x, x[:, :3].prod(axis=1) + 0.03 * rng.standard_normal(row_count)


def _generate_pattern(rng, row_count, columns, inside, flipped):
    x = rng.uniform(-1, 1, (row_count, columns))
    return x, (inside(x) ^ (rng.random(row_count) < flipped)).astype(int)


def _generate_spirals(rng, row_count):
    arm, radius = rng.integers(2, size=row_count), np.sqrt(rng.uniform(0.02, 1, row_count))
    points = radius * np.exp(1j * np.pi * (3.5 * radius + arm))
    return np.c_[points.real, points.imag] + 0.04 * rng.standard_normal((row_count, 2)), arm


_DISC = {"columns": 2, "inside": lambda x: (x**2).sum(axis=1) < 0.5, "flipped": 0.11}
_CHECKERBOARD = {"columns": 2, "inside": lambda x: np.floor(2 * x).sum(axis=1) % 2 == 0, "flipped": 0.01}
_PARITY = {"columns": 6, "inside": lambda x: x[:, :3].prod(axis=1) > 0, "flipped": 0.02}
_IMBALANCED = {"n_informative": 6, "n_classes": 4, "weights": [0.85, 0.1, 0.035], "n_clusters_per_class": 1}

# name: (training row count, generator, generator keywords)
_SYNTHETIC_TASKS: dict[str, tuple[int, Callable, dict]] = {
    "smooth, tiny": (100, _generate_friedman, {}),
    "smooth, noise-free": (1000, _generate_friedman, {"columns": 5, "noise": 0}),
    "useless inputs": (800, _generate_friedman, {"columns": 80}),
    "linear, noisy": (200, _generate_linear, {"columns": 15, "used": 15, "noise": 1}),
    "wide, sparse": (120, _generate_linear, {"columns": 300, "used": 8, "noise": 0.3}),
    "wide, dense": (150, _generate_linear, {"columns": 200, "used": 200, "noise": 0.3}),
    "skewed prices": (1500, _generate_prices, {}),
    "steps": (1500, _generate_steps, {}),
    "robot arm": (5000, _generate_robot_arm, {}),
    "impedance, noise-free": (400, _generate_impedance, {}),
    "waves": (2000, _generate_sinusoids, {}),
    "counts": (2500, _generate_counts, {}),
    "clusters": (1000, _generate_clusters, {"n_informative": 8, "n_classes": 3, "flip_y": 0.05}),
    "clusters, useless inputs": (1000, _generate_clusters, {"n_features": 100, "n_informative": 5}),
    "clusters, large": (46_000, _generate_clusters, {"n_informative": 12, "n_clusters_per_class": 16}),
    "rare classes": (2000, _generate_clusters, _IMBALANCED),
    "rules": (2000, _generate_rules, {}),
    "survey with blanks": (800, _generate_survey, {}),
    "wide classes": (100, _generate_linear_classes, {"columns": 400, "used": 20, "noise": 0.2}),
    "rings": (600, _generate_rings, {}),
    "sine": (100, _generate_sine, {"frequency": 2.5}),
    "sine, fast": (400, _generate_sine, {"frequency": 6}),
    "product": (400, _generate_product, {}),
    "disc": (700, _generate_pattern, _DISC),
    "checkerboard": (800, _generate_pattern, _CHECKERBOARD),
    "parity": (600, _generate_pattern, _PARITY),
    "spirals": (300, _generate_spirals, {}),
}


def generate_synthetic_tasks() -> Iterator[Task]:
    """Yield the synthetic tasks. Each has `TEST_ROW_COUNT` test rows, so one fold is enough."""
    for name, (row_count, generate, settings) in _SYNTHETIC_TASKS.items():
        inputs, target = generate(
            np.random.default_rng(zlib.crc32(name.encode())), row_count + TEST_ROW_COUNT, **settings
        )
        frame = pd.DataFrame(inputs)
        frame.columns = [f"x{index + 1}" for index in range(frame.shape[1])]
        folds = [(np.arange(row_count), np.arange(row_count, row_count + TEST_ROW_COUNT))]
        yield Task(name, frame, target, target.dtype.kind == "i", folds)
