"""Invariants of a loaded project beyond its field types. Children are validated before parents."""

from functools import singledispatch
from itertools import pairwise

import numpy as np

from neurosim.analysis.lipschitz.results import EmpiricalLipschitzConstant, ErrorLowerBound, RowPairs
from neurosim.analysis.metrics import METRICS
from neurosim.analysis.smoothing import SmoothingModel
from neurosim.core.arrays import Array
from neurosim.data.dataset import Dataset
from neurosim.data.encoding import CategoricalEncoder, NumericEncoder, TableEncoder, TargetEncoder
from neurosim.data.limits import MAX_ROWS
from neurosim.data.preparation import build_plan
from neurosim.data.splits import WITHHELD, Split
from neurosim.data.table import Column, Table
from neurosim.engine.activations import ACTIVATIONS
from neurosim.engine.ensemble import Ensemble, Layer
from neurosim.engine.fit_request import TrainingHistory
from neurosim.interpreters import INTERPRETERS, NO_CLASS
from neurosim.project.model import Model
from neurosim.project.project import Project
from neurosim.project.results.forecasting import Backtest, LagFeatureSpec, SeriesFit, SeriesModel
from neurosim.project.results.inspection import PermutationImportance, PruningResult
from neurosim.project.results.lipschitz import BoundsHistory, LipschitzAnalysis
from neurosim.project.run import OutOfFoldPredictions, Run
from neurosim.project.targets import ClassificationTarget, RegressionTargets
from neurosim.settings.search import SearchResult
from neurosim.storage.errors import require_valid


@singledispatch
def validate_record(record: object) -> None:
    """Raise `SchemaError` if `record` is invalid. Unregistered classes self-validate or need no check."""


def _is_index_array(values: Array, end: int, start: int = 0) -> bool:
    return values.dtype.kind in "iu" and (not values.size or (start <= values.min() and values.max() < end))


def _has_unique_items(items: tuple[object, ...]) -> bool:
    return len(set(items)) == len(items)


def _has_equal_lengths(*arrays: Array) -> bool:
    return all(array.ndim == 1 and array.shape == arrays[0].shape for array in arrays)


@validate_record.register
def _validate_column(column: Column) -> None:
    values = column.values
    is_valid = _is_index_array(values, len(column.labels), -1) if column.is_labeled else values.dtype == float
    require_valid(is_valid and values.ndim == 1, f'the values of column "{column.name}" do not suit its type')


@validate_record.register
def _validate_table(table: Table) -> None:
    require_valid(
        all(len(column.values) == table.row_count for column in table.columns),
        "a table's columns differ in length",
    )
    require_valid(_has_unique_items(table.names), "two columns have the same name")


@validate_record.register
def _validate_dataset(dataset: Dataset) -> None:
    require_valid(len(dataset.roles) == len(dataset.table.columns), "the roles do not match the columns")
    require_valid(
        all(0 <= row < dataset.table.row_count for row in dataset.excluded_rows),
        "a left-out row does not exist",
    )
    require_valid(set(dataset.filtered_rows) <= set(dataset.excluded_rows), "a filtered row is not left out")
    table, originals = dataset.table, dataset.original_columns
    is_valid = all(
        column.name in table.names and len(column.values) == table.row_count for column in originals
    )
    require_valid(is_valid, "a column from before the steps does not match its table")
    # Compiling raises `UserError` for a step that does not suit the table.
    require_valid(set(build_plan(dataset).formula_names) <= set(table.names), "a formula column is missing")


@validate_record.register
def _validate_split(split: Split) -> None:
    assignment = split.assignment
    is_valid = assignment.ndim == 2 and len(assignment) and 0 <= split.fold_count <= assignment.size
    require_valid(
        is_valid and _is_index_array(assignment, split.fold_count, WITHHELD),
        "a split does not match its folds",
    )


@validate_record.register
def _validate_numeric_encoder(column_encoder: NumericEncoder) -> None:
    edges = np.array(column_encoder.bin_edges)
    require_valid(
        len(edges) != 1 and bool(np.isfinite(edges).all() and (np.diff(edges / 2) > 0).all()),
        f'the bin edges of "{column_encoder.name}" do not increase',
    )


@validate_record.register
def _validate_categorical_encoder(column_encoder: CategoricalEncoder) -> None:
    require_valid(
        len(column_encoder.frequencies) == len(column_encoder.labels),
        f'the labels of "{column_encoder.name}" do not match their shares',
    )


@validate_record.register
def _validate_target_encoder(column_encoder: TargetEncoder) -> None:
    _validate_categorical_encoder(column_encoder)
    effects, label_count = column_encoder.effects, len(column_encoder.labels)
    is_valid = len(effects) == label_count and len(set(map(len, effects))) == 1
    require_valid(
        is_valid and all(0 <= index < label_count for index in column_encoder.indicator_indices),
        f'the labels of "{column_encoder.name}" do not match their effects',
    )


@validate_record.register
def _validate_encoder(encoder: TableEncoder) -> None:
    require_valid(
        _has_unique_items(tuple(column_encoder.name for column_encoder in encoder.inputs)),
        "a model has an input twice",
    )


@validate_record.register
def _validate_layer(layer: Layer) -> None:
    weights, biases = layer.weights, layer.biases
    require_valid(layer.activation in ACTIVATIONS, f'the activation "{layer.activation[:40]}" is unknown')
    require_valid(0 < layer.steepness < np.inf, "a layer's steepness is not a positive number")
    is_valid = weights.ndim == 3 and weights.size and biases.shape == weights.shape[::2]
    require_valid(
        is_valid and weights.dtype.kind == biases.dtype.kind == "f", "a layer's weights and biases do not fit"
    )
    require_valid(np.isfinite(weights).all() and np.isfinite(biases).all(), "a weight is not a finite number")


@validate_record.register
def _validate_ensemble(ensemble: Ensemble) -> None:
    shapes_match = (b.weights.shape[:2] == a.biases.shape for a, b in pairwise(ensemble.layers))
    require_valid(ensemble.layers and all(shapes_match), "a network's layers do not fit together")


@validate_record.register
def _validate_classification_target(target: ClassificationTarget) -> None:
    key = target.interpreter_key
    require_valid(key in INTERPRETERS, f'the interpreter "{key[:40]}" is unknown')
    require_valid(_has_unique_items(target.labels), "a model has a class twice")
    weights, biases = target.calibration.weights, target.calibration.biases
    is_valid = len(weights) == 3 and len(biases) in (0, len(target.labels))
    require_valid(
        is_valid and np.isfinite(weights + biases).all(), "a calibration does not match its classes"
    )


@validate_record.register
def _validate_regression_targets(target: RegressionTargets) -> None:
    require_valid(set(target.non_negative_names) <= set(target.names), "a model clips an unknown target")
    is_valid = len(target.names) == len(target.centers) == len(target.scales)
    require_valid(is_valid and all(target.scales), "a model's targets do not match their scales")


@validate_record.register
def _validate_model(model: Model) -> None:
    sizes = model.ensemble.layer_sizes
    require_valid(sizes[0] == len(model.encoder.feature_names), "a network does not match its inputs")
    require_valid(sizes[-1] == model.target.output_count, "a network does not match its targets")


@validate_record.register
def _validate_training_history(history: TrainingHistory) -> None:
    require_valid(
        _has_equal_lengths(history.epochs, history.training_losses, history.validation_losses),
        "the training curves differ in length",
    )
    is_valid = history.snapshots.ndim == 2 and history.snapshot_epochs.shape == history.snapshots.shape[:1]
    require_valid(is_valid, "the snapshots do not match their epochs")


@validate_record.register
def _validate_run(run: Run) -> None:
    table, model, snapshots = run.effective_experiment.dataset.table, run.model, run.history.snapshots
    require_valid(run.split.assignment.shape[1] == table.row_count, "a split does not match its table")
    required_columns = {
        *model.target.names,
        *(column_encoder.name for column_encoder in model.encoder.inputs),
    }
    require_valid(required_columns <= set(table.names), "a model uses a column that its table lacks")
    require_valid(
        model.target.task is run.effective_experiment.dataset.task,
        "a model does not suit its task",
    )
    is_valid = not len(snapshots) or snapshots.shape[1] == model.ensemble.flatten_parameters().size
    require_valid(is_valid, "the snapshots do not match their network")
    if (pairs := run.validation_pairs) is not None:
        require_valid(pairs.shape[1:] == (2, len(model.target.names)), "the validation values do not fit")
        if (rows := run.validation_rows) is not None:
            is_valid = rows.shape == pairs.shape[:1] and _is_index_array(rows, table.row_count)
            require_valid(is_valid, "the validation rows do not fit")
    if run.out_of_fold is not None:
        _validate_out_of_fold_predictions(run.out_of_fold, run)
    if (edits := run.edit_provenance) is not None:
        is_valid = (
            edits.frozen_indices.ndim == 1
            and edits.removed_values.shape == edits.frozen_indices.shape
            and _is_index_array(edits.frozen_indices, model.ensemble.flatten_parameters().size)
            and np.isfinite(edits.removed_values).all()
        )
        require_valid(is_valid, "the frozen weights do not match their network")
    if run.lipschitz is not None:
        _validate_lipschitz_analysis(run.lipschitz, run)
    if run.series is not None:
        _validate_series_run(run.series, run)


def _validate_series_run(fit: SeriesFit, run: Run) -> None:
    layout = fit.layout
    required_columns = {layout.target, *layout.inputs, *layout.time_source_columns, *layout.series_columns}
    for lag_spec in filter(None, (model.lag_spec for model in fit.models)):
        required_columns |= {lag_spec.target, *(feature.name for feature in lag_spec.exogenous_features)}
    require_valid(
        required_columns <= set(run.requested_experiment.dataset.table.names),
        "a forecast uses a column that its table lacks",
    )
    if (backtest := fit.backtest) is not None:
        is_valid = (
            len({getattr(backtest, name).shape for name in Backtest.__dataclass_fields__}) == 1
            and _is_index_array(backtest.rows, run.effective_experiment.dataset.table.row_count)
            and _is_index_array(backtest.series_indices, len(fit.models))
            and backtest.lead_times.min() == 1
            and backtest.horizon <= MAX_ROWS
        )
        require_valid(is_valid, "a forecast's test has the wrong shape")


def _validate_out_of_fold_predictions(out_of_fold: OutOfFoldPredictions, run: Run) -> None:
    rows, target = out_of_fold.rows, run.model.target
    is_valid = (
        rows.ndim == 1
        and len(rows)
        and _is_index_array(rows, run.effective_experiment.dataset.table.row_count)
    )
    require_valid(is_valid, "a test names rows that do not exist")
    is_valid = out_of_fold.folds.shape == rows.shape and _is_index_array(
        out_of_fold.folds, run.split.fold_count
    )
    require_valid(is_valid, "a test names folds that do not exist")
    shape = (len(rows), run.model.ensemble.layer_sizes[-1])
    require_valid(out_of_fold.predictions.shape == shape, "a test's answers do not match its rows")
    naive_predictions, linear = out_of_fold.naive_predictions, out_of_fold.linear_predictions
    if isinstance(target, ClassificationTarget):
        is_valid = naive_predictions.shape == rows.shape and _is_index_array(
            naive_predictions, len(target.labels)
        )
        linear_shape = (len(rows), len(target.labels))
    else:
        is_valid, linear_shape = naive_predictions.shape == shape, shape
    require_valid(
        is_valid and (linear is None or linear.shape == linear_shape), "a baseline does not match its test"
    )
    models_match = (
        type(m.target) is type(target) and m.ensemble.layer_sizes[-1] == shape[1] for m in out_of_fold.models
    )
    require_valid(all(models_match), "a fold's model does not match its run")


def _validate_lipschitz_analysis(analysis: LipschitzAnalysis, run: Run) -> None:
    constants = filter(None, (analysis.sample, analysis.before_recoding))
    pairs = [
        row_pairs for constant in constants for row_pairs in (constant.steepest_pairs, constant.conflicts)
    ]
    pairs += [analysis.error_lower_bound.pairs] if analysis.error_lower_bound else []
    index_arrays = [row_pairs.rows for row_pairs in pairs] + [
        rows for rows in [analysis.radius_rows] if rows is not None
    ]
    rows_exist = all(
        _is_index_array(rows, run.effective_experiment.dataset.table.row_count) for rows in index_arrays
    )
    require_valid(rows_exist, "an analysis names rows that do not exist")
    if (bounds := analysis.network) is not None:
        shape = run.model.ensemble.member_count, len(run.model.ensemble.layers)
        is_valid = (
            bounds.layer_norms.shape == shape
            and bounds.max_derivatives.shape == shape[1:]
            and bounds.logit_bounds.ndim == 3
        )
        require_valid(is_valid, "an analysis does not match its network")
    if (radii := analysis.radii) is not None:
        is_valid = analysis.radius_rows is not None and _has_equal_lengths(
            analysis.radius_rows, radii.predicted_classes, radii.values, radii.is_refined
        )
        class_count = len(run.model.target.labels)
        require_valid(
            is_valid and _is_index_array(radii.predicted_classes, class_count, NO_CLASS),
            "the radii do not match their rows",
        )


@validate_record.register
def _validate_row_pairs(pairs: RowPairs) -> None:
    is_valid = _has_equal_lengths(pairs.target_distances, pairs.input_distances) and pairs.rows.shape == (
        len(pairs.target_distances),
        2,
    )
    require_valid(is_valid, "pairs of rows do not match their distances")


@validate_record.register
def _validate_empirical_constant(sample: EmpiricalLipschitzConstant) -> None:
    require_valid(
        _has_equal_lengths(sample.conflicts.target_distances, sample.conflict_sizes),
        "conflicts do not match their sizes",
    )


@validate_record.register
def _validate_error_lower_bound(error: ErrorLowerBound) -> None:
    require_valid(
        _has_equal_lengths(error.pairs.target_distances, error.min_residuals),
        "pairs of rows do not match their misses",
    )


@validate_record.register
def _validate_bounds_history(history: BoundsHistory) -> None:
    require_valid(
        _has_equal_lengths(history.epochs, history.lower_bounds, history.upper_bounds),
        "steepness curves differ in length",
    )


@validate_record.register
def _validate_importance(importance: PermutationImportance) -> None:
    shape = len(importance.targets), len(importance.columns)
    is_valid = importance.error_increases.shape == importance.low.shape == importance.high.shape == shape
    require_valid(
        is_valid and importance.baseline_errors.shape == shape[:1], "importances do not match their columns"
    )
    require_valid(importance.metric_key in (None, *METRICS), "importances have an unknown metric")


@validate_record.register
def _validate_search_metric(result: SearchResult) -> None:
    require_valid(result.metric_key in (None, *METRICS), "a search has an unknown metric")


@validate_record.register
def _validate_pruning_result(result: PruningResult) -> None:
    feature_count = len(result.encoder.feature_names)
    require_valid(result.candidates and result.validation_row_count > 0, "a simplification is empty")
    for candidate in result.candidates:
        is_valid = candidate.feature_indices.shape == candidate.network.layer_sizes[:1] and _is_index_array(
            candidate.feature_indices, feature_count
        )
        require_valid(
            is_valid and candidate.network.layer_sizes[-1] == result.target.output_count,
            "a simplified network does not fit",
        )


@validate_record.register
def _validate_lag_feature_spec(lag_spec: LagFeatureSpec) -> None:
    lags = [lag_spec.lag_count, lag_spec.linear_model.season, *lag_spec.network_lags]
    exogenous_lags = [lag for exogenous in lag_spec.exogenous_features for lag in exogenous.lags]
    is_valid = (
        min(lags) >= 1 and min(exogenous_lags, default=0) >= 0 and max(lags + exogenous_lags) <= MAX_ROWS
    )
    require_valid(
        is_valid and lag_spec.linear_model.weights.ndim == 1, "a forecast's past values are out of range"
    )


@validate_record.register
def _validate_series_fit(fit: SeriesFit) -> None:
    require_valid(any(model.lag_spec for model in fit.models), "a forecast has no past values")


@validate_record.register
def _validate_series_model(model: SeriesModel) -> None:
    require_valid(
        model.backtest_errors is None or model.backtest_errors.ndim == 2,
        "a forecast's test has the wrong shape",
    )
    # A component that is absent must have no weight.
    is_valid = (model.smoothing is None) <= model.network_weight <= (model.lag_spec is not None)
    require_valid(is_valid, "a forecast's weights are out of range")
    for known in model.effects.inputs:
        require_valid(known.coefficients.shape in ((len(known.labels),), (1,)), "a known input does not fit")


@validate_record.register
def _validate_smoothing_model(model: SmoothingModel) -> None:
    profiles = (*model.adjustment.additive_profiles, *model.adjustment.multiplicative_profiles)
    is_valid = all(x.period >= 1 and x.effects.shape == (round(x.period),) for x in profiles)
    is_valid &= bool(model.members) and 1 <= model.state_period <= MAX_ROWS and model.observation_count > 0
    require_valid(is_valid, "a forecast's seasons are out of range")


@validate_record.register
def _validate_project(project: Project) -> None:
    numbers = tuple(run.number for run in project.runs)
    is_valid = _has_unique_items(numbers) and all(number < project.next_number for number in numbers)
    require_valid(is_valid and project.current_number in (None, *numbers), "the runs are wrongly numbered")
