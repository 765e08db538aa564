"""Knowledge distillation: students fit a blend of the teacher's outputs and the true targets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from neurosim.analysis.pruning import SparseNetwork
from neurosim.analysis.saliency import LayerSaliency, compute_layer_saliencies
from neurosim.core.arrays import Array, Indices
from neurosim.core.progress import Progress, ProgressGenerator, StopRequested
from neurosim.engine.fit_request import (
    Architecture,
    EarlyStoppingMode,
    FitRequest,
    Samples,
    StopReason,
    TrainingConfig,
)
from neurosim.engine.losses import compute_row_losses
from neurosim.engine.training import train_ensembles
from neurosim.model_selection.fitting import compute_sample_weights
from neurosim.project.experiment import Experiment
from neurosim.project.model import Model
from neurosim.project.results.inspection import PrunedCandidate, PruningResult
from neurosim.project.targets import RegressionTargets
from neurosim.pruning.units import SIGNIFICANT_DIGITS, UnitConverter, round_target_scales, simplify_encoder
from neurosim.pruning.validation_scorers import build_validation_scorer
from neurosim.settings.pruning import PruningConfig
from neurosim.settings.settings import PRESETS

_TEACHER_WEIGHT = 0.5
_VALIDATION_FRACTION = 0.3
# Networks this small gain little from more rows.
_MAX_PRUNING_ROW_COUNT, _MAX_ROW_COUNT = 1000, 4000
# The cell limit reduces the rows of a very wide table, down to `_MIN_ROW_COUNT`.
_MAX_CELL_COUNT, _MIN_ROW_COUNT = 2_000_000, 400
# Divided by the row count to give the L2 penalty.
_WEIGHT_DECAY = 0.01


def build_student_experiment(experiment: Experiment, hidden: tuple[int, ...]) -> Experiment:
    """Return `experiment` with the settings of a student network with layer sizes `hidden`."""
    settings = replace(PRESETS["linear"].apply_to(experiment.settings), hidden=hidden, activation=("tanh",))
    return experiment.with_settings(settings)


class DistillationTask:
    """The data for distilling `teacher`. Uses only `rows`; `teacher` must have trained on no others."""

    def __init__(self, experiment: Experiment, teacher: Model, rows: Indices, config: PruningConfig) -> None:
        self.teacher, self.config, self.experiment = teacher, config, build_student_experiment(experiment, ())
        self.encoder, self.target = simplify_encoder(teacher.encoder), round_target_scales(teacher.target)
        self.units = UnitConverter(self.encoder, self.target)
        self.feature_columns = np.array(
            [
                column_index
                for column_index, column_encoder in enumerate(self.encoder.inputs)
                for _ in column_encoder.feature_names
            ]
        )
        self.objective = self.experiment.build_objective(self.target.interpreter)
        rows, self._training_row_count = _split_rows(experiment, rows, len(self.feature_columns))
        self._table, self._rows = experiment.dataset.table, rows
        self._validation_slice = slice(self._training_row_count, None)
        self.inputs = self.encoder.encode(self._table, rows, np.float32)
        self._true_targets = self.target.encode(self._table, rows)
        self.targets, self._weights = (
            self._compute_soft_targets(self._true_targets),
            compute_sample_weights(experiment, rows),
        )
        self._scorer = build_validation_scorer(
            self.experiment, self.target, self.target.get_actual(self._table, rows), self._validation_slice
        )

    def _compute_soft_targets(self, true_targets: Array) -> Array:
        teacher_outputs = self.teacher.ensemble.compute_outputs(
            self.teacher.encoder.encode(self._table, self._rows)
        )
        if isinstance(self.target, RegressionTargets) and isinstance(self.teacher.target, RegressionTargets):
            teacher_outputs *= np.divide(self.teacher.target.scales, self.target.scales)
        else:
            teacher_outputs = teacher_outputs.clip(-1, 1) * (
                (true_targets != 0) | (not self.objective.skip_zero_targets)
            )
        return (_TEACHER_WEIGHT * teacher_outputs + (1 - _TEACHER_WEIGHT) * true_targets).astype(np.float32)

    def get_samples(self, feature_indices: Indices, include_validation: bool = False) -> Samples:
        rows = slice(None if include_validation else self._training_row_count)
        weights = None if self._weights is None or not self._weights[rows].any() else self._weights[rows]
        return Samples(self.inputs[rows, feature_indices], self.targets[rows], (np.empty(0, int),), weights)

    def build_fit_request(self, start: SparseNetwork | int, include_validation: bool = False) -> FitRequest:
        """Build a request that continues from the network `start`, or initializes `start` hidden neurons."""
        feature_indices = np.arange(self.inputs.shape[1]) if isinstance(start, int) else start.feature_indices
        hidden = (start,) * bool(start) if isinstance(start, int) else start.network.layer_sizes[1:-1]
        activations = (*["tanh"] * len(hidden), self.experiment.output_activation)
        architecture = Architecture(hidden, activations, (1.0,) * len(activations))
        row_count, load = (
            len(self._rows) if include_validation else self._training_row_count,
            partial(self.get_samples, feature_indices, include_validation),
        )
        request = FitRequest(
            load,
            row_count,
            len(feature_indices),
            self.targets.shape[1],
            architecture,
            self.experiment.settings.seed,
            _WEIGHT_DECAY / row_count,
        )
        return (
            request
            if isinstance(start, int)
            else replace(request, initial_ensemble=start.network, frozen_mask=start.frozen_mask)
        )

    def compute_saliencies(self, sparse: SparseNetwork) -> list[LayerSaliency]:
        samples = self.get_samples(sparse.feature_indices)
        return compute_layer_saliencies(
            sparse.network, samples.inputs, samples.targets, self.objective.skip_zero_targets
        )

    def compute_training_loss(self, sparse: SparseNetwork) -> float:
        """Return the loss of `sparse` on the training rows."""
        samples = self.get_samples(sparse.feature_indices)
        outputs = sparse.network.compute_outputs(samples.inputs)
        losses = compute_row_losses(
            self.objective, self.experiment.output_activation, outputs, samples.targets
        )
        return float(np.average(losses, weights=samples.weights))

    def evaluate_candidate(self, sparse: SparseNetwork) -> PrunedCandidate:
        """Round `sparse` to its formula's precision, and return it with its validation error."""
        digits = SIGNIFICANT_DIGITS if self.config.rounding == "none" else SIGNIFICANT_DIGITS - 1
        network = self.units.round_network(sparse.network, sparse.feature_indices, digits)
        outputs = network.compute_outputs(self.inputs[:, sparse.feature_indices]).astype(float)
        predictions = self.target.decode(
            outputs[self._validation_slice], self._table, self._rows[self._validation_slice]
        )
        return PrunedCandidate(
            network,
            sparse.feature_indices,
            *self._scorer.compute_errors(predictions, outputs, self._true_targets, self.objective),
        )

    def build_result(self, candidates: Sequence[PrunedCandidate], is_complete: bool) -> PruningResult:
        ordered = tuple(sorted(candidates, key=lambda candidate: -candidate.parameter_count))
        validation_row_count = len(self._rows[self._validation_slice])
        return PruningResult(
            self.config,
            self.encoder,
            self.target,
            ordered,
            validation_row_count,
            self._scorer.error_scale,
            self._scorer.tolerance_scale,
            is_complete,
        )


def train_students(
    students: Sequence[tuple[DistillationTask, SparseNetwork | int]],
    step_count: int,
    include_validation: bool = False,
) -> ProgressGenerator[list[SparseNetwork]]:
    """Train all `students` in one batch for `step_count` L-BFGS steps."""
    # Very short fits yield no progress, and many run in sequence, so yield here to allow stopping.
    yield Progress("Training", 0.0)
    requests = [task.build_fit_request(start, include_validation) for task, start in students]
    training_config = TrainingConfig(
        "lbfgs", epochs=step_count, early_stopping=EarlyStoppingMode.OFF, check_every=step_count
    )
    fit_results = (
        (yield from train_ensembles(requests, students[0][0].objective, training_config)) if students else []
    )
    trained = []
    for (_, start), fit_result in zip(students, fit_results, strict=True):
        if fit_result is None or fit_result.stop_reason is StopReason.STOPPED:
            raise StopRequested
        network = fit_result.ensemble
        trained.append(
            SparseNetwork(network, np.arange(network.layer_sizes[0]))
            if isinstance(start, int)
            else replace(start, network=network)
        )
    return trained


def _split_rows(experiment: Experiment, rows: Indices, feature_count: int) -> tuple[Indices, int]:
    """Return the training rows followed by the validation rows, and the training row count."""
    rng = np.random.default_rng(experiment.settings.seed)
    if len(rows) > (
        max_row_count := int(np.clip(_MAX_CELL_COUNT // feature_count, _MIN_ROW_COUNT, _MAX_ROW_COUNT))
    ):
        rows = np.sort(rng.choice(rows, max_row_count, replace=False))
    validation_fraction = max(_VALIDATION_FRACTION, 1 - _MAX_PRUNING_ROW_COUNT / len(rows))
    is_validation = replace(experiment.splitter, row_indices=rows).sample_holdout(validation_fraction, rng)
    return np.concatenate([rows[~is_validation], rows[is_validation]]), int((~is_validation).sum())
