"""Results of permutation importance and pruning that are stored on a run."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurosim.analysis.metrics import BALANCED_ACCURACY, METRICS, Metric, get_default_metric
from neurosim.core.arrays import Array, Indices, Mask
from neurosim.data.dataset import Task
from neurosim.data.encoding import TableEncoder
from neurosim.engine.ensemble import Ensemble
from neurosim.project.targets import Target
from neurosim.settings.pruning import PruningConfig

# A column below this fraction of the largest importance is negligible.
_MIN_RELATIVE_IMPORTANCE = 0.01
# With fewer validation rows, the misclassification count alone is too coarse for model selection.
_SMALL_VALIDATION_ROW_COUNT = 100
# A network with at most this many parameters per validation row cannot memorize its training rows.
_SAFE_PARAMETERS_PER_ROW = 0.22


@dataclass(frozen=True, eq=False)
class PermutationImportance:
    """The increase in the error of `metric`, for each target, when each column is permuted."""

    columns: tuple[str, ...]  # In descending order of importance.
    targets: tuple[str, ...]
    # Each has shape (targets, columns); `low` and `high` bound a 95% confidence interval.
    error_increases: Array
    low: Array
    high: Array
    baseline_errors: Array  # (targets,): errors without permutation
    is_classification: bool
    row_count: int
    repeat_count: int
    # Whether rows were weighted so that all classes have equal total weight.
    is_balanced: bool = False
    # Whether fold models were refitted, because the run stored none with held-out rows.
    uses_refitted_models: bool = False
    # The column that is added to the network's output, so that the network predicts only the residual.
    offset_column: str | None = None
    # A key of `METRICS`; None in format 1, where the task and `is_balanced` determine it.
    metric_key: str | None = None

    @property
    def metric(self) -> Metric:
        if self.metric_key is not None:
            return METRICS[self.metric_key]
        return BALANCED_ACCURACY if self.is_balanced else get_default_metric(self.is_classification)

    @property
    def task(self) -> Task:
        return Task.CLASSIFICATION if self.is_classification else Task.REGRESSION

    @property
    def is_significant(self) -> Mask:
        """Mask (targets, columns) of the effects that are statistically significant and not negligible."""
        return (self.low > 0) & (
            self.error_increases >= _MIN_RELATIVE_IMPORTANCE * self.error_increases.max(axis=1, keepdims=True)
        )

    @property
    def insignificant_columns(self) -> tuple[str, ...]:
        """The columns with no significant effect on any target, excluding `offset_column`."""
        insignificant = (
            name
            for name, significance in zip(self.columns, self.is_significant.T, strict=True)
            if not significance.any()
        )
        return tuple(name for name in insignificant if name != self.offset_column)


@dataclass(frozen=True, eq=False)
class PrunedCandidate:
    """One pruned network. Pruned weights are 0."""

    network: Ensemble
    feature_indices: Indices  # Indices of the encoded features that the network reads.
    # Validation error: the misclassification rate, or the RMSE divided by the target's scale.
    error: float
    # Classification only: squared error on the training and validation rows, scaled so that a fully confident
    # misclassification counts 1.
    normalized_squared_error: float = 0.0

    @cached_property
    def parameter_count(self) -> int:
        """The number of nonzero weights and biases."""
        return int(np.count_nonzero(self.network.flatten_parameters()))

    @property
    def neuron_count(self) -> int:
        return sum(self.network.layer_sizes[1:-1])


@dataclass(frozen=True, eq=False)
class PruningResult:
    """Successively smaller networks pruned from one run. Also the partial result in progress updates."""

    config: PruningConfig
    encoder: TableEncoder
    target: Target
    candidates: tuple[PrunedCandidate, ...]  # In descending order of size.
    validation_row_count: int
    # Converts a candidate's error to target units; 1 for classification and for multiple targets.
    error_scale: float = 1.0
    # Multiplier of the tolerance: below 1 if the majority-class baseline has a low error.
    tolerance_scale: float = 1.0
    is_complete: bool = True

    @property
    def allowed_error_increase(self) -> float:
        """The scaled tolerance. For classification it is rounded to a whole number of validation rows."""
        return self.target.round_error(
            self.tolerance_scale * self.config.tolerance, self.validation_row_count
        )

    @property
    def error_limit(self) -> float:
        """The maximum error within the tolerance."""
        return min(candidate.error for candidate in self.candidates) + self.allowed_error_increase

    @property
    def suggested_index(self) -> int:
        """The index of the smallest candidate within the tolerance.

        With few validation rows, a candidate is skipped if its `normalized_squared_error` suggests that it
        qualified by chance.
        """
        error_limit, row_count = self.error_limit, self.validation_row_count
        within_tolerance = sorted(
            (p for p in self.candidates if p.error <= error_limit),
            key=lambda p: (p.parameter_count, p.neuron_count, p.error),
        )
        safe_parameter_count = (
            _SAFE_PARAMETERS_PER_ROW * row_count if row_count < _SMALL_VALIDATION_ROW_COUNT else 0
        )
        eligible = [
            p
            for p in within_tolerance
            if p.parameter_count <= max(safe_parameter_count, within_tolerance[0].parameter_count)
        ]
        squared_error_limit = min(p.normalized_squared_error for p in eligible) + self.config.tolerance / 2
        return self.candidates.index(
            next(p for p in eligible if p.normalized_squared_error <= squared_error_limit)
        )


@dataclass(frozen=True)
class PruningProvenance:
    """Marks a run that was produced by pruning another run, not by training with its own settings."""

    parent_run_number: int
    parameter_count: int
    # Whether the user selected the size, a choice that the test cannot repeat independently of the test rows.
    is_user_selected: bool = False
