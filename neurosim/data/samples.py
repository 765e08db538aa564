"""Example datasets: bundled real data and synthetic generators."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.files import get_resource_path
from neurosim.data.dataset import Dataset
from neurosim.data.editing import build_dataset


@dataclass(frozen=True)
class SampleDataset:
    key: str
    title: str
    description: str

    @property
    def path(self) -> Path:
        return get_resource_path("resources", "samples", f"{self.key}.csv")


SAMPLES = (
    SampleDataset("penguins", "Penguins", "Tell three species apart by their measurements."),
    SampleDataset("heart_disease", "Heart disease", "Predict narrowed arteries from a check-up."),
    SampleDataset(
        "diabetes_progression", "Diabetes", "Predict a number: how far the disease goes in a year."
    ),
    SampleDataset("iris", "Iris flowers", "Three species, four measurements."),
    SampleDataset("wine", "Wine", "Recognize the cultivar from a chemical analysis."),
    SampleDataset("breast_cancer", "Breast cancer", "Benign or malignant, from images of cell nuclei."),
    SampleDataset("digits", "Handwritten digits", "Read a digit from 8 × 8 pixels."),
    SampleDataset("sunspots", "Sunspots", "A yearly series to forecast."),
)


def _build_class_columns(points: Array, is_class_b: Array) -> dict[str, Array]:
    return {"x": points[:, 0].round(4), "y": points[:, 1].round(4), "class": np.where(is_class_b, "B", "A")}


def _generate_xor(row_count: int, noise: float, rng: np.random.Generator) -> dict[str, Array]:
    points = rng.uniform(-1, 1, (row_count, 2))
    return _build_class_columns(points + rng.normal(0, noise, points.shape), points.prod(axis=1) < 0)


def _generate_spirals(row_count: int, noise: float, rng: np.random.Generator) -> dict[str, Array]:
    arm = np.arange(row_count) % 2
    radius = np.sqrt(rng.uniform(0.01, 1, row_count))
    angle = 3 * np.pi * radius + np.pi * arm
    points = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return _build_class_columns(points + rng.normal(0, noise / 2, points.shape), arm == 1)


def _generate_sine(row_count: int, noise: float, rng: np.random.Generator) -> dict[str, Array]:
    x = rng.uniform(-np.pi, np.pi, row_count).round(4)
    return {"x": x, "y": (np.sin(x) + rng.normal(0, 2 * noise, row_count)).round(4)}


@dataclass(frozen=True)
class SyntheticDataset:
    title: str
    generate_columns: Callable[[int, float, np.random.Generator], dict[str, Array]]


SYNTHETIC_DATASETS = {
    "xor": SyntheticDataset("XOR", _generate_xor),
    "spirals": SyntheticDataset("Spirals", _generate_spirals),
    "sine": SyntheticDataset("Noisy sine", _generate_sine),
}


def generate_dataset(key: str, row_count: int = 300, noise: float = 0.05, seed: int = 0) -> Dataset:
    """Generate the dataset `SYNTHETIC_DATASETS[key]`.

    `noise` ranges from 0 (none) to about 0.5 (the pattern is barely visible).
    """
    columns = SYNTHETIC_DATASETS[key].generate_columns(row_count, noise, np.random.default_rng(seed))
    return build_dataset(columns, SYNTHETIC_DATASETS[key].title)
