"""The two target types, which share one interface: encoding, row errors and the naive baseline."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np

from neurosim.analysis.calibration import Calibration, OutputCode, build_output_code, build_prior_calibration
from neurosim.core.arrays import Array, Indices, Mask
from neurosim.data.dataset import Task
from neurosim.data.encoding import (
    compute_column_statistics,
    find_label_indices,
    get_numeric_values,
    is_constant_range,
)
from neurosim.data.splits import Split
from neurosim.data.table import Table
from neurosim.engine.activations import ACTIVATIONS
from neurosim.interpreters import INTERPRETERS, Interpreter
from neurosim.project.experiment import Experiment

# Bounded activations reach their limits only with infinite weights, so targets are scaled to lie inside.
_BOUNDED_TARGET_LIMIT = 0.8


@dataclass(frozen=True)
class ClassificationTarget:
    """Maps the class labels of column `name` to the output code of an interpreter."""

    name: str
    labels: tuple[str, ...]
    interpreter_key: str
    calibration: Calibration = field(default=Calibration(), compare=False)

    @property
    def task(self) -> Task:
        return Task.CLASSIFICATION

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    @cached_property
    def interpreter(self) -> Interpreter:
        return INTERPRETERS[self.interpreter_key](len(self.labels))

    @property
    def output_count(self) -> int:
        return self.interpreter.output_count

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.interpreter.get_output_names(self.labels)

    @property
    def score_names(self) -> tuple[str, ...]:
        """The name of each column of `compute_scores`."""
        return self.labels

    def get_target_index(self, score_index: int) -> int:
        """Return the index in `names` of the target that column `score_index` of `compute_scores` is for."""
        return 0

    @property
    def centers(self) -> tuple[float, ...]:
        return (0.0,) * self.output_count

    @property
    def scales(self) -> tuple[float, ...]:
        return (1.0,) * self.output_count

    @property
    def offset_column(self) -> None:
        return None

    @property
    def scale_column(self) -> None:
        return None

    def get_actual(self, table: Table, rows: Indices | slice = slice(None)) -> Indices:
        """Return the class index of `rows`: len(labels) for an unseen class, and -1 if missing."""
        return find_label_indices(table[self.name].take(rows), self.labels)

    def encode(self, table: Table, rows: Indices) -> Array:
        return self.interpreter.targets.astype(np.float32)[self.get_actual(table, rows)]

    def decode(self, outputs: Array, table: Table, rows: Indices) -> Array:
        return outputs

    @cached_property
    def probability_code(self) -> OutputCode:
        if self.interpreter.has_output_per_class:
            return OutputCode()
        return build_output_code(self.interpreter.targets, self.interpreter.skips_zero_targets)

    def compute_scores(self, predictions: Array) -> Array:
        """Return the (rows, classes) probabilities. Only those of a run's final model are calibrated."""
        return self.calibration.compute_probabilities(predictions, self.probability_code)

    def compute_score_range(self, table: Table, rows: Indices) -> Array:
        """Return the (2, scores) minimum and maximum that a score is expected to have on `rows`."""
        return np.outer([0.0, 1.0], np.ones(len(self.labels)))

    def sort_by_scores(self, scores: Array) -> Indices:
        """Return the row indices of `scores`, ordered by the most probable class and then its probability."""
        return np.lexsort([scores.max(axis=1), scores.argmax(axis=1)])

    def find_known_rows(self, actual: Array) -> Mask:
        """Return a mask of the rows of `actual` whose target is not missing."""
        return actual >= 0

    def compute_row_errors(self, predictions: Array, actual: Array) -> Array:
        """Return each row's 0/1 loss."""
        return (self.interpreter.decode_outputs(predictions, 1.0).classes != actual).astype(float)

    def compute_target_errors(self, predictions: Array, actual: Array) -> Array:
        """Return the 0/1 loss with shape (rows, 1)."""
        return self.compute_row_errors(predictions, actual)[:, None]

    def aggregate_errors(self, row_errors: Array) -> float:
        """Return the misclassification rate."""
        return float(row_errors.mean())

    def round_error(self, error: float, row_count: int) -> float:
        """Round `error` to a whole number of `row_count` rows, plus a margin for floating-point error."""
        return round(error * row_count) / row_count + 1e-12

    def predict_naive_baseline(self, table: Table, split: Split, folds: Sequence[int]) -> Array:
        """Return the majority class for each of `folds`."""
        # Use one class for all folds: a fold's own majority class is the one most underrepresented in its
        # test rows.
        return np.full(len(folds), np.bincount(self.get_actual(table)[split.final_rows]).argmax())


@dataclass(frozen=True)
class RegressionTargets:
    """Target transform (f(y) - f(offset) - centre) / scale, where f is the logarithm or identity."""

    names: tuple[str, ...]
    centers: tuple[float, ...]
    scales: tuple[float, ...]
    is_log: bool = False
    offset_column: str | None = None
    # A column that divides each row's f(y) - f(offset), so that series of different sizes can share a model.
    scale_column: str | None = None
    # The targets without a negative training value, whose predictions are clipped at 0.
    non_negative_names: tuple[str, ...] = ()

    @property
    def task(self) -> Task:
        return Task.REGRESSION

    @property
    def labels(self) -> tuple[str, ...]:
        return ()

    @property
    def interpreter(self) -> None:
        return None

    @property
    def output_count(self) -> int:
        return len(self.names)

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.names

    @property
    def score_names(self) -> tuple[str, ...]:
        return self.names

    def get_target_index(self, score_index: int) -> int:
        return score_index

    def get_actual(self, table: Table, rows: Indices | slice = slice(None)) -> Array:
        return np.column_stack([get_numeric_values(table[name], rows) for name in self.names])

    def encode(self, table: Table, rows: Indices) -> Array:
        values = self.get_actual(table, rows)
        residuals = (np.log(values) if self.is_log else values) - self._compute_shift(table, rows)
        return residuals / self._get_row_scales(table, rows) / self.scales

    def decode(self, outputs: Array, table: Table, rows: Indices) -> Array:
        with np.errstate(all="ignore"):
            values = outputs * self.scales * self._get_row_scales(table, rows) + self._compute_shift(
                table, rows
            )
            values = np.exp(values) if self.is_log else values
        return np.maximum(values, [0 if name in self.non_negative_names else -np.inf for name in self.names])

    def compute_scores(self, predictions: Array) -> Array:
        return predictions

    def compute_score_range(self, table: Table, rows: Indices) -> Array:
        actual = self.get_actual(table, rows)
        return np.array([actual.min(axis=0), actual.max(axis=0)])

    def sort_by_scores(self, scores: Array) -> Indices:
        """Return the row indices of `scores`, ordered by the first target."""
        return np.argsort(scores[:, 0], kind="stable")

    def find_known_rows(self, actual: Array) -> Mask:
        """Return a mask of the rows of `actual` in which no target is missing."""
        return np.all(np.isfinite(actual), axis=1)

    def compute_row_errors(self, predictions: Array, actual: Array) -> Array:
        """Return each row's squared error in target units, summed over the targets."""
        with np.errstate(over="ignore"):
            return self.compute_target_errors(predictions, actual).sum(axis=1)

    def compute_target_errors(self, predictions: Array, actual: Array) -> Array:
        """Return the squared errors with shape (rows, targets)."""
        with np.errstate(over="ignore"):
            return np.square(predictions - actual)

    def aggregate_errors(self, row_errors: Array) -> float:
        """Return the RMSE."""
        return math.sqrt(row_errors.mean())

    def round_error(self, error: float, row_count: int) -> float:
        return error

    def predict_naive_baseline(self, table: Table, split: Split, folds: Sequence[int]) -> Array:
        """Return the training mean of each of `folds`, with shape (folds, targets)."""
        actual = self.get_actual(table)
        return np.array([actual[split.get_training_rows(fold)].mean(axis=0) for fold in folds])

    def _compute_shift(self, table: Table, rows: Indices) -> Array:
        if self.offset_column is None:
            return np.array(self.centers)
        offset = get_numeric_values(table[self.offset_column], rows)[:, None]
        centers = np.multiply(self.centers, self._get_row_scales(table, rows))
        return (np.log(offset) if self.is_log else offset) + centers

    def _get_row_scales(self, table: Table, rows: Indices) -> Array | float:
        return 1.0 if self.scale_column is None else table[self.scale_column].values[rows, None]


Target = ClassificationTarget | RegressionTargets


def fit_target(experiment: Experiment, rows: Indices, labels: tuple[str, ...]) -> Target:
    """Fit the target of `experiment` on `rows`. `labels` are the classes to encode; empty for regression."""
    if experiment.is_classification:
        return fit_classification_target(experiment, rows, labels)
    return _fit_regression_targets(experiment, rows)


def fit_classification_target(
    experiment: Experiment, rows: Indices, labels: tuple[str, ...]
) -> ClassificationTarget:
    """Return the target with the network's own probabilities, corrected for class balancing on `rows`."""
    target = ClassificationTarget(experiment.dataset.targets[0].name, labels, experiment.settings.interpreter)
    class_counts = []
    if experiment.settings.balance_classes:
        actual = target.get_actual(experiment.dataset.table, rows)
        class_counts = np.bincount(actual, minlength=len(labels))[: len(labels)].tolist()
    prior = build_prior_calibration(experiment.output_activation == "softmax", class_counts)
    return replace(target, calibration=prior)


def _fit_regression_targets(experiment: Experiment, rows: Indices) -> RegressionTargets:
    """Fit the centre and scale of each regression target on `rows`."""
    settings, names = experiment.settings, tuple(column.name for column in experiment.dataset.targets)
    transform_options = (
        settings.log_target,
        settings.offset_column and experiment.dataset.table[settings.offset_column].name,
        experiment.scale_column,
    )
    unscaled = RegressionTargets(names, (0.0,) * len(names), (1.0,) * len(names), *transform_options)
    low, high, _, centers, scales, _ = compute_column_statistics(
        unscaled.encode(experiment.dataset.table, rows).T
    ).T
    if settings.scaling == "range" or ACTIVATIONS[experiment.output_activation].is_bounded:
        half_width = 1.0 if settings.scaling == "range" else _BOUNDED_TARGET_LIMIT
        centers, scales = low / 2 + high / 2, (high / 2 - low / 2) / half_width
    scales[[is_constant_range(*bounds) for bounds in zip(low, high, strict=True)]] = 1.0
    is_non_negative = unscaled.get_actual(experiment.dataset.table, rows).min(axis=0) >= 0
    # A logarithmic model is positive anyway, and a forecast has its own lower limit.
    non_negative_names = () if settings.log_target or settings.forecast else compress(names, is_non_negative)
    return replace(
        unscaled,
        centers=tuple(centers.tolist()),
        scales=tuple(scales.tolist()),
        non_negative_names=tuple(non_negative_names),
    )
