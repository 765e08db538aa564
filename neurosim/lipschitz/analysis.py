"""Lipschitz analysis of an untrained experiment or a trained run.

Progress records carry the partial `LipschitzAnalysis`, and stopping returns it, marked incomplete.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from neurosim.analysis.lipschitz import norms
from neurosim.analysis.lipschitz.empirical_constant import (
    compute_empirical_constant,
    compute_error_lower_bound,
)
from neurosim.analysis.lipschitz.network import has_safe_weight_norms
from neurosim.analysis.lipschitz.network_bounds import compute_initial_bounds, tighten_bounds
from neurosim.analysis.lipschitz.radii import compute_certified_radii
from neurosim.analysis.lipschitz.results import EmpiricalLipschitzConstant, ErrorLowerBound, LipschitzBounds
from neurosim.core.arrays import Array, Indices
from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, ProgressGenerator, StopRequested, map_progress, scale_progress
from neurosim.core.threads import limit_blas_threads
from neurosim.data.encoding import NumericEncoder
from neurosim.data.splits import SplitMethod
from neurosim.engine.fit_request import Architecture
from neurosim.lipschitz.training_sample import TrainingSample, build_training_sample
from neurosim.model_selection.cross_validation import get_training_labels
from neurosim.model_selection.fitting import TrainingSubset
from neurosim.model_selection.splitting import select_split
from neurosim.project.experiment import Experiment
from neurosim.project.results.lipschitz import BoundsHistory, LipschitzAnalysis
from neurosim.project.run import Run
from neurosim.project.targets import ClassificationTarget
from neurosim.project.validation import validate_experiment
from neurosim.settings.automatic_values import uses_automatic_bins
from neurosim.settings.spec import Artifact

# Rows times parameters: limits the rows certified individually, unless `refine_all_rows` is set.
_RADIUS_BUDGET = 100_000_000
# Rows squared times features and outputs: limits the pairwise search of `analyze_run_quickly`.
_QUICK_PAIR_BUDGET = 2e10
_DATA_FIELDS = ("sample", "before_recoding")
_NETWORK_FIELDS = ("network", "bounds_history", "radii", "radius_rows")
_MAX_HISTORY_POINT_COUNT = 16


def get_training_sample(run: Run) -> TrainingSample:
    return build_training_sample(
        run.effective_experiment, run.split.final_rows, run.model.encoder, run.model.target
    )


def build_planned_sample(
    requested_experiment: Experiment, previous_runs: Iterable[Run] = ()
) -> TrainingSample:
    """Return the sample that training would use: test rows must not influence recoding or size."""
    validate_experiment(requested_experiment)
    try:
        experiment, split = select_split(requested_experiment, previous_runs)
    except UserError:
        # A table too small for a test split still has an empirical constant.
        experiment, split = select_split(
            requested_experiment.with_settings(replace(requested_experiment.settings, test=SplitMethod.NONE))
        )
    rows = split.final_rows
    subset = TrainingSubset(experiment, lambda: rows, get_training_labels(experiment, split))
    return build_training_sample(experiment, rows, subset.encoder, subset.target)


def has_current_analysis(run: Run) -> bool:
    """Return whether `run` has an analysis that was computed with its current target tolerance."""
    return (
        run.lipschitz is not None
        and run.lipschitz.target_tolerance == get_training_sample(run).target_tolerance
    )


def has_same_sample(old: Experiment, new: Experiment) -> bool:
    """Return whether `old` and `new` are guaranteed to have the same empirical constant."""
    return (
        old.dataset is new.dataset
        and old.test_table is new.test_table
        and uses_automatic_bins(old) == uses_automatic_bins(new)
        and Artifact.SAMPLE not in old.settings.find_invalidated_artifacts(new.settings)
    )


def analyze_planned_sample(
    sample: TrainingSample, cached_analysis: LipschitzAnalysis | None = None
) -> ProgressGenerator[LipschitzAnalysis]:
    """Compute the empirical constant and the architecture bound, which need no training.

    `cached_analysis` must come from an experiment for which `has_same_sample` is true.
    """
    analyzer = _Analyzer(
        sample,
        (yield from sample.encode_inputs()),
        sample.experiment.resolve_architecture(len(sample.rows), sample.target.output_count),
    )
    analyzer.reuse_fields(cached_analysis, _DATA_FIELDS)
    return (yield from analyzer.run_stages(analyzer.analyze_untrained()))


def analyze_run(run: Run, refine_all_rows: bool = False) -> ProgressGenerator[LipschitzAnalysis]:
    """Analyze `run`, reusing completed stages. `refine_all_rows` certifies every row individually."""
    sample = get_training_sample(run)
    analyzer = _Analyzer(sample, (yield from sample.encode_inputs()), run.model.architecture)
    analyzer.reuse_fields(run.lipschitz, _NETWORK_FIELDS + _DATA_FIELDS * has_current_analysis(run))
    return (yield from analyzer.run_stages(analyzer.analyze_trained(run, refine_all_rows)))


def analyze_run_quickly(run: Run) -> ProgressGenerator[LipschitzAnalysis | None]:
    """Return the analysis of `run` if it is current, else only the sample constant and the initial bounds.

    Return None if the sample is too large for that to be quick. A stop request propagates.
    """
    if has_current_analysis(run):
        return run.lipschitz
    sample, ensemble = get_training_sample(run), run.model.ensemble
    if len(sample.rows) ** 2 * (ensemble.layer_sizes[0] + ensemble.layer_sizes[-1]) > _QUICK_PAIR_BUDGET:
        return None
    analyzer = _Analyzer(sample, (yield from sample.encode_inputs()), run.model.architecture)
    analyzer.reuse_fields(run.lipschitz, _NETWORK_FIELDS)
    with limit_blas_threads():
        yield from analyzer.compute_initial_stages(run)
    return analyzer.build_analysis()


def compute_certified_deltas(run: Run, row: int, radius: float) -> dict[str, float]:
    """Return, by column, the ± change of one unrecoded numeric input that stays within `radius`."""
    deltas = {}
    for column_encoder in run.model.encoder.inputs:
        # Each feature is monotonic in its input, so checking both endpoints covers the interval.
        if (
            not isinstance(column_encoder, NumericEncoder)
            or column_encoder.is_date
            or column_encoder.recoding
            or not column_encoder.scale_factor
        ):
            continue
        value = run.effective_experiment.dataset.table[column_encoder.name].values[row]
        if (
            np.isnan(value)
            or len(column_encoder.feature_names)
            > 1 + column_encoder.has_missing_indicator + column_encoder.bin_count
        ):
            continue
        trial_deltas = np.append(0, np.geomspace(1e-9, 100, 2000) / column_encoder.scale_factor)
        values = value + np.outer([-1, 1], trial_deltas)
        features = np.array(column_encoder.compute_features(np, values, np.zeros_like(values)))
        distances = np.linalg.norm(features - features[:, :1, :1], axis=0)
        deltas[column_encoder.name] = float(trial_deltas[distances.max(axis=0) <= radius].max())
    return deltas


class _Analyzer:
    def __init__(self, sample: TrainingSample, inputs: Array, architecture: Architecture) -> None:
        self._sample, self._inputs, self._targets = sample, inputs, sample.build_target_space()
        self._architecture_args = (
            architecture,
            inputs.shape[1],
            sample.target.output_count,
            sample.experiment.settings.weight_limit,
        )
        self._fields: dict[str, Any] = {
            "target_tolerance": sample.target_tolerance,
            "architecture_bound": norms.compute_architecture_bound(*self._architecture_args),
            "target_unit": sample.target_unit,
        }

    def reuse_fields(self, previous_analysis: LipschitzAnalysis | None, names: tuple[str, ...]) -> None:
        self._fields |= {
            name: value for name in names if (value := getattr(previous_analysis, name, None)) is not None
        }

    def run_stages(self, stages: ProgressGenerator[None]) -> ProgressGenerator[LipschitzAnalysis]:
        with limit_blas_threads(), suppress(StopRequested):
            yield from stages
            self._fields["is_complete"] = True
        if (analysis := self.build_analysis()) is None:
            raise StopRequested
        return analysis

    def analyze_untrained(self) -> ProgressGenerator[None]:
        yield from scale_progress(self._compute_empirical_constants(), 0, 0.8)
        yield from scale_progress(self._compute_error_bound(self._fields["architecture_bound"]), 0.8, 1)

    def compute_initial_stages(self, run: Run) -> ProgressGenerator[None]:
        if "network" not in self._fields:
            self._fields["network"] = yield from self._attach_partial_analysis(
                compute_initial_bounds(run.model.ensemble, self._inputs)
            )
        yield from self._compute_empirical_constants()

    def analyze_trained(self, run: Run, refine_all_rows: bool) -> ProgressGenerator[None]:
        ensemble = run.model.ensemble
        yield from scale_progress(self.compute_initial_stages(run), 0, 0.15)
        steep_pairs = np.searchsorted(self._sample.rows, self._fields["sample"].steepest_pairs.rows)
        if not self._is_stage_complete("network"):
            refinement = tighten_bounds(self._fields["network"], ensemble, self._inputs, steep_pairs)
            yield from scale_progress(self._run_stage("network", refinement), 0.15, 0.5)
        yield from scale_progress(self._compute_error_bound(self._fields["network"].upper_bound), 0.5, 0.55)
        if not self._is_stage_complete("bounds_history"):
            yield from scale_progress(
                self._run_stage("bounds_history", _compute_bounds_history(run, self._inputs, steep_pairs)),
                0.55,
                0.7,
            )
        if isinstance(run.model.target, ClassificationTarget):
            yield from scale_progress(self._compute_radii(run, run.model.target, refine_all_rows), 0.7, 1)

    def _compute_empirical_constants(self) -> ProgressGenerator[None]:
        sample, settings = self._sample, self._sample.experiment.settings
        if not self._is_stage_complete("sample"):
            yield from self._run_stage(
                "sample", compute_empirical_constant(self._inputs, self._targets), self._map_to_table_rows
            )
        is_recoded = any(
            getattr(column_encoder, "recoding", None) for column_encoder in sample.encoder.inputs
        )
        if is_recoded and not self._is_stage_complete("before_recoding"):
            experiment = sample.experiment.with_settings(replace(settings, recodings=()))
            encoder = TrainingSubset(experiment, lambda: sample.rows, sample.target.labels).encoder
            inputs = yield from self._attach_partial_analysis(
                replace(sample, encoder=encoder).encode_inputs()
            )
            yield from self._run_stage(
                "before_recoding", compute_empirical_constant(inputs, self._targets), self._map_to_table_rows
            )

    def _compute_error_bound(self, slope: float) -> ProgressGenerator[None]:
        sample_indices = np.zeros(self._sample.experiment.dataset.table.row_count, dtype=np.intp)
        sample_indices[self._sample.rows] = np.arange(len(self._sample.rows))
        constant = _map_constant_rows(self._fields["sample"], sample_indices)

        def map_to_table_rows(error: ErrorLowerBound) -> ErrorLowerBound:
            return replace(error, pairs=error.pairs.map_rows(self._sample.rows))

        yield from self._run_stage(
            "error_lower_bound",
            compute_error_lower_bound(self._inputs, self._targets, constant, slope),
            map_to_table_rows,
        )

    def _compute_radii(
        self, run: Run, target: ClassificationTarget, refine_all_rows: bool
    ) -> ProgressGenerator[None]:
        ensemble, rows = run.model.ensemble, run.split.row_indices
        max_refined_count = (
            len(rows) if refine_all_rows else max(20, _RADIUS_BUDGET // len(ensemble.flatten_parameters()))
        )
        inputs = yield from self._attach_partial_analysis(replace(self._sample, rows=rows).encode_inputs())
        self._fields["radius_rows"] = rows
        bounds, previous_radii = self._fields["network"], self._fields.get("radii")
        yield from self._run_stage(
            "radii",
            compute_certified_radii(
                ensemble, bounds, target.interpreter, inputs, max_refined_count, previous_radii
            ),
        )

    def _map_to_table_rows(self, constant: EmpiricalLipschitzConstant) -> EmpiricalLipschitzConstant:
        return _map_constant_rows(constant, self._sample.rows)

    def _is_stage_complete(self, name: str) -> bool:
        return name in self._fields and self._fields[name].is_complete

    def build_analysis(self) -> LipschitzAnalysis | None:
        if "sample" not in self._fields:
            return None
        width = norms.compute_min_width(*self._architecture_args, self._fields["sample"].value)
        return LipschitzAnalysis(**self._fields, min_width=width)

    def _run_stage[T](
        self, name: str, steps: ProgressGenerator[T], convert: Callable[[T], T] = lambda part: part
    ) -> ProgressGenerator[None]:
        """Store the partial results of `steps`, then its final result, in the field `name`."""

        def store_result(result: Any) -> None:
            if result is not None:
                self._fields[name] = convert(result)

        store_result((yield from self._attach_partial_analysis(steps, store_result)))
        # A stopped stage returns its partial result, so this yield is where a stop ends the analysis.
        yield Progress("Analysing", 1.0, self.build_analysis())

    def _attach_partial_analysis[T](
        self, steps: ProgressGenerator[T], on_partial: Callable[[Any], None] = lambda part: None
    ) -> ProgressGenerator[T]:
        def convert_progress(progress: Progress) -> Progress:
            on_partial(progress.partial)
            return replace(progress, partial=self.build_analysis())

        return map_progress(steps, convert_progress)


def _map_constant_rows(
    constant: EmpiricalLipschitzConstant, row_mapping: Indices
) -> EmpiricalLipschitzConstant:
    steepest_pairs, conflicts = (
        constant.steepest_pairs.map_rows(row_mapping),
        constant.conflicts.map_rows(row_mapping),
    )
    return replace(constant, steepest_pairs=steepest_pairs, conflicts=conflicts)


def _compute_bounds_history(
    run: Run, inputs: Array, steep_pairs: Indices
) -> ProgressGenerator[BoundsHistory]:
    history = run.history
    ensembles = [run.model.ensemble.with_parameters(snapshot) for snapshot in history.snapshots]
    snapshot_indices = np.flatnonzero([has_safe_weight_norms(ensemble) for ensemble in ensembles])
    positions = np.linspace(
        0, len(snapshot_indices) - 1, min(len(snapshot_indices), _MAX_HISTORY_POINT_COUNT)
    )
    snapshot_indices = snapshot_indices[positions.round().astype(int)]
    snapshot_bounds: list[LipschitzBounds] = []

    def build_history() -> BoundsHistory:
        lower_bounds, upper_bounds = np.array(
            [[b.lower_bound for b in snapshot_bounds], [b.upper_bound for b in snapshot_bounds]]
        )
        return BoundsHistory(
            history.snapshot_epochs[snapshot_indices[: len(snapshot_bounds)]],
            lower_bounds,
            upper_bounds,
            len(snapshot_bounds) == len(snapshot_indices),
        )

    def convert_progress(_: Progress) -> Progress:
        return Progress(
            "Following it through training", len(snapshot_bounds) / len(snapshot_indices), build_history()
        )

    for index in snapshot_indices:
        ensemble = ensembles[index]
        initial_bounds = yield from map_progress(compute_initial_bounds(ensemble, inputs), convert_progress)
        bounds = yield from map_progress(
            tighten_bounds(initial_bounds, ensemble, inputs, steep_pairs, is_fast=True), convert_progress
        )
        if not bounds.is_complete:
            break
        snapshot_bounds.append(bounds)
    return build_history()
