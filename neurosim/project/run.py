"""The immutable result of training and testing."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.data.splits import Split
from neurosim.engine.fit_request import StopReason, TrainingHistory
from neurosim.interpreters import ClassPredictions
from neurosim.project.experiment import Experiment
from neurosim.project.model import Model
from neurosim.project.results.editing import EditProvenance
from neurosim.project.results.forecasting import Backtest, SeriesFit, compute_default_horizon
from neurosim.project.results.inspection import PermutationImportance, PruningProvenance, PruningResult
from neurosim.project.results.lipschitz import LipschitzAnalysis
from neurosim.project.targets import ClassificationTarget
from neurosim.settings.search import SearchResult


@dataclass(frozen=True, eq=False)
class OutOfFoldPredictions:
    """Predictions for each fold's test rows. In repeated hold-out a row can occur more than once."""

    rows: Indices  # (predictions,) row indices into the table
    folds: Indices  # (predictions,)
    predictions: Array  # (predictions, outputs), as returned by `Model.predict`
    naive_predictions: Array  # (predictions,) classes or (predictions, targets) values
    # The linear baseline, with one output per class; None if the test was stopped before it was fitted.
    linear_predictions: Array | None
    # The models of the finished folds, in order; empty above `MAX_STORED_FOLD_MODELS` folds.
    models: tuple[Model, ...] = ()
    diverged_fold_count: int = 0
    # Kept for project files. The displayed name depends on the metric: see `get_predictor_label`.
    naive_baseline: str = "guessing"


@dataclass(frozen=True, eq=False)
class Run:
    # The dataset and settings that the user submitted.
    requested_experiment: Experiment
    # What the network was trained and tested on: `requested_experiment`, or one derived from it, such as lag
    # features.
    effective_experiment: Experiment
    split: Split
    model: Model
    history: TrainingHistory
    stop_reason: StopReason
    # The final model's misclassification rate or RMSE on its training rows.
    training_error: float
    out_of_fold: OutOfFoldPredictions | None = None
    is_complete: bool = True
    # Without a test: (rows, 2, targets) predicted and actual validation values, to calibrate conformal
    # intervals.
    validation_pairs: Array | None = None
    seconds: float = 0.0
    number: int = 0  # assigned by `Project.with_run`
    title: str = ""
    # The search that selected this network; `out_of_fold` then comes from the outer folds.
    search_result: SearchResult | None = None
    # Whether the test rows influenced the size or the inputs, which makes `out_of_fold` optimistic.
    has_selection_bias: bool = False
    lipschitz: LipschitzAnalysis | None = None
    importance: PermutationImportance | None = None
    # The pruned candidates derived from this run.
    pruning_result: PruningResult | None = None
    # Set if this run is a pruned network; `requested_experiment` is then its parent's.
    pruning_provenance: PruningProvenance | None = None
    series: SeriesFit | None = None
    # Set if the weights were edited by hand or trained further; the run then has no test.
    edit_provenance: EditProvenance | None = None
    # The table row of each of `validation_pairs`.
    validation_rows: Indices | None = None

    @property
    def name(self) -> str:
        return f"Run {self.number}" + (f": {self.title}" if self.title else "")

    @property
    def epsilon(self) -> float:
        assert isinstance(self.model.target, ClassificationTarget)
        return self.effective_experiment.resolve_epsilon(self.model.target.interpreter)

    def decode_classes(self, predictions: Array) -> ClassPredictions:
        """Decode the `predictions` of `Model.predict` into classes and confidences."""
        assert isinstance(self.model.target, ClassificationTarget)
        return self.model.target.interpreter.decode_outputs(predictions, self.epsilon)

    @property
    def has_nested_input_selection(self) -> bool:
        """Whether each fold chose its own inputs. The folds of a search or a pruning do not."""
        is_plain = self.search_result is None and self.pruning_provenance is None and self.series is None
        return is_plain and bool(self.requested_experiment.deselected_inputs)

    @cached_property
    def groups(self) -> Indices | None:
        """Each table row's group of dependent rows, or None if the rows count as independent."""
        experiment = self.effective_experiment
        groups = experiment.splitter.groups
        row_groups = (
            None if groups is None or experiment.settings.group_column else experiment.dataset.row_groups
        )
        # A split that separates inferred entities measures the error on further rows of the same entities.
        if row_groups and row_groups.is_inferred and not self.split.preserves_groups(groups):
            duplicates = experiment.dataset.duplicate_groups
            return duplicates.groups if duplicates else None
        return groups

    @cached_property
    def test_targets(self) -> Array:
        assert self.out_of_fold is not None
        return self.model.target.get_actual(self.effective_experiment.dataset.table, self.out_of_fold.rows)

    @cached_property
    def test_class_predictions(self) -> ClassPredictions:
        assert self.out_of_fold is not None
        return self.decode_classes(self.out_of_fold.predictions)

    @cached_property
    def test_errors(self) -> Array:
        """The 0/1 loss or squared error of each out-of-fold prediction."""
        assert self.out_of_fold is not None
        return self.model.target.compute_row_errors(self.out_of_fold.predictions, self.test_targets)

    @cached_property
    def unseen_class_counts(self) -> dict[str, int]:
        """The number of test rows of each class that the training rows lack."""
        experiment, labels = self.effective_experiment, self.model.target.labels
        if self.out_of_fold is None or not experiment.is_classification:
            return {}
        rows = np.unique(self.out_of_fold.rows[self.test_targets == len(labels)])
        class_indices, counts = np.unique(experiment.class_indices[rows], return_counts=True)
        return {
            experiment.labels[index]: int(count) for index, count in zip(class_indices, counts, strict=True)
        }

    @cached_property
    def horizon(self) -> int:
        """The number of steps that a forecast covers, and that its verdict describes."""
        assert self.series is not None
        step_count = len(np.unique(self.effective_experiment.dataset.table.columns[0].values))
        default = compute_default_horizon(self.series.season, step_count)
        return self.effective_experiment.settings.horizon or default

    @cached_property
    def at_horizon(self) -> Run:
        """A view whose `out_of_fold` holds the rolling-origin forecasts up to `horizon`; else this run."""
        fit = self.series
        if fit is None or fit.backtest is None or self.out_of_fold is None:
            return self
        if self.horizon == 1 and len(fit.models) == 1:
            return self
        backtest = fit.backtest.select_entries(fit.backtest.lead_times <= self.horizon)
        out_of_fold = replace(
            self.out_of_fold,
            rows=backtest.rows,
            folds=backtest.folds,
            predictions=backtest.predictions[:, None],
            naive_predictions=backtest.last_value_predictions[:, None],
            linear_predictions=None,
        )
        return replace(self, out_of_fold=out_of_fold, series=replace(fit, backtest=backtest))

    @property
    def out_of_fold_backtest(self) -> Backtest | None:
        """The backtest whose entries are those of `out_of_fold`, if this run is an `at_horizon` view."""
        backtest = self.series.backtest if self.series else None
        return backtest if backtest and self.out_of_fold and backtest.rows is self.out_of_fold.rows else None

    def get_fold_models(self) -> list[tuple[Model, Indices]]:
        """Return each stored fold model with the indices of its test rows."""
        if self.out_of_fold is None:
            return []
        out_of_fold = self.out_of_fold
        pairs = zip(out_of_fold.models, np.unique(out_of_fold.folds), strict=False)
        return [(model, out_of_fold.rows[out_of_fold.folds == fold]) for model, fold in pairs]
