"""The encoded training rows that a Lipschitz analysis measures, with one class per task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from neurosim.analysis.lipschitz.target_space import ClassTargetSpace, RegressionTargetSpace, TargetSpace
from neurosim.core.arrays import Array, Indices
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.encoding import TableEncoder
from neurosim.project.experiment import Experiment
from neurosim.project.results.lipschitz import TargetTolerance
from neurosim.project.targets import ClassificationTarget, RegressionTargets, Target

_BLOCK_CELL_COUNT = 2_000_000


@dataclass(frozen=True, eq=False)
class TrainingSample(ABC):
    """The training rows of a final model, with their input and target encodings."""

    experiment: Experiment
    rows: Indices
    encoder: TableEncoder
    target: Target

    @property
    @abstractmethod
    def target_tolerance(self) -> TargetTolerance: ...

    @property
    def target_unit(self) -> float | None:
        """The factor from network outputs to target units, or None if there is no single factor."""
        return None

    @abstractmethod
    def build_target_space(self) -> TargetSpace: ...

    def encode_inputs(self) -> ProgressGenerator[Array]:
        inputs = np.empty((len(self.rows), len(self.encoder.feature_names)))
        block_size = max(1, _BLOCK_CELL_COUNT // inputs.shape[1])
        for start in range(0, len(inputs), block_size):
            yield Progress("Preparing", 0.0)
            rows = self.rows[start : start + block_size]
            inputs[start : start + block_size] = self.encoder.encode(self.experiment.dataset.table, rows)
        return inputs


class _ClassificationSample(TrainingSample):
    target: ClassificationTarget

    @property
    def target_tolerance(self) -> TargetTolerance:
        settings = self.experiment.settings
        trains_on_margin = settings.right_answers == "auto" and self.experiment.measure == "reliability"
        has_margin = trains_on_margin or settings.right_answers == "margin"
        return TargetTolerance(
            margin=self.experiment.resolve_epsilon(self.target.interpreter) if has_margin else None
        )

    def build_target_space(self) -> TargetSpace:
        interpreter, margin = self.target.interpreter, self.target_tolerance.margin
        distances = (
            interpreter.compute_target_distances()
            if margin is None
            else interpreter.compute_region_distances(margin)
        )
        return ClassTargetSpace(
            self.target.get_actual(self.experiment.dataset.table, self.rows)[:, None], distances
        )


class _RegressionSample(TrainingSample):
    target: RegressionTargets

    @property
    def target_tolerance(self) -> TargetTolerance:
        return TargetTolerance(0.0 if self.target.is_log else self.experiment.settings.tolerance)

    @property
    def target_unit(self) -> float | None:
        is_linear = not (self.target.is_log or self.target.scale_column)
        return self.target.scales[0] if len(self.target.names) == 1 and is_linear else None

    def build_target_space(self) -> TargetSpace:
        return RegressionTargetSpace(
            self.target.encode(self.experiment.dataset.table, self.rows),
            self.target_tolerance.tolerance / np.array(self.target.scales),
        )


def build_training_sample(
    experiment: Experiment, rows: Indices, encoder: TableEncoder, target: Target
) -> TrainingSample:
    sample_class = _ClassificationSample if isinstance(target, ClassificationTarget) else _RegressionSample
    return sample_class(experiment, rows, encoder, target)
