"""Six workloads, identical for every library: ReLU, MSE, Adam at 0.001, float32, no validation."""

from dataclasses import dataclass

import numpy as np

from neurosim.core.progress import run_to_completion
from neurosim.engine.fit_request import Architecture, FitRequest, Objective, Samples, TrainingConfig
from neurosim.engine.training import train_ensembles

LEARNING_RATE = 0.001


@dataclass(frozen=True)
class Workload:
    name: str
    network_count: int
    row_count: int  # training rows per network
    input_count: int
    hidden: tuple[int, ...]
    batch_size: int
    epochs: int
    networks_per_fold: int = 1  # networks that share each fold's rows

    def generate_datasets(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the (inputs, targets) of each network."""
        rng = np.random.default_rng(0)
        inputs = rng.standard_normal(
            (self.network_count // self.networks_per_fold, self.row_count, self.input_count), np.float32
        )
        return (
            list(zip(inputs, np.sin(inputs[..., 0]) + inputs[..., 1] * inputs[..., 2], strict=True))
            * self.networks_per_fold
        )


WORKLOADS = [
    Workload("One small network", 1, 500, 10, (16,), 32, 200),
    Workload("Its 10-fold", 10, 500, 10, (16,), 32, 200),
    Workload("Size search", 190, 500, 10, (10,), 32, 100, networks_per_fold=19),
    Workload("Leave-one-out", 150, 149, 4, (8,), 149, 200),
    Workload("Medium 10-fold", 10, 5000, 20, (64, 64), 200, 30),
    Workload("One large network", 1, 100_000, 50, (256, 256), 256, 3),
]


def train_neurosim(workload: Workload, datasets: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """Train `workload` and return the first network's final training error, like the other trainers."""
    hidden_layer_count = len(workload.hidden)
    architecture = Architecture(
        workload.hidden, ("relu",) * hidden_layer_count + ("linear",), (1.0,) * (hidden_layer_count + 1)
    )
    loaders = [
        lambda x=x, y=y: Samples(x, y[:, None], ())
        for x, y in datasets[: workload.network_count // workload.networks_per_fold]
    ]
    # As in neurosim's hyperparameter search, the networks of one fold share a seed.
    requests = [
        FitRequest(loader, workload.row_count, workload.input_count, 1, architecture, seed)
        for seed, loader in enumerate(loaders)
    ] * workload.networks_per_fold
    config = TrainingConfig(
        "adam", LEARNING_RATE, batch_size=workload.batch_size, epochs=workload.epochs, early_stopping="off"
    )
    first_result = run_to_completion(train_ensembles(requests, Objective(), config))[0]
    return compute_training_error(first_result.ensemble.compute_outputs, datasets)


def compute_training_error(predict, datasets: list[tuple[np.ndarray, np.ndarray]]) -> float:
    inputs, targets = datasets[0]
    return float(np.mean((np.ravel(predict(inputs[:500])) - targets[:500]) ** 2))
