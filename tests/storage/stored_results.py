"""Reads every stored result of a project through its Python attributes, under keys that never change.

The keys are not taken from `stored_names`, so that exchanging two names there fails a test.
"""

import numpy as np

from neurosim import api

# These sentences may be reworded, and these codes follow the current diagnosis.
DERIVED_TEXT_KEYS = ("verdict", "units", "findings")


def collect_stored_results(project):
    """Return {path: scalar or list of numbers} for every run of `project`."""
    tree = {
        "notes": project.notes,
        "current": project.current_number,
        "next": project.next_number,
        "last_search": project.last_search and read_search(project.last_search.search_result),
        "runs": {
            run.number: read_run(run) | {"summary": api.results(project, run.number)} for run in project.runs
        },
    }
    return dict(iter_leaves(tree, ""))


def iter_leaves(node, path):
    if isinstance(node, list | tuple):
        node = dict(enumerate(node))
    if isinstance(node, dict):
        for key, child in node.items():
            if key not in DERIVED_TEXT_KEYS:
                yield from iter_leaves(child, f"{path}/{key}")
    elif isinstance(node, np.ndarray):
        yield path, compute_fingerprint(node)
    else:
        yield path, node.item() if isinstance(node, np.generic) else node


def compute_fingerprint(array):
    """Return the element count and an order-sensitive weighted sum of the finite elements."""
    values = np.nan_to_num(array.astype(float).ravel(), posinf=0, neginf=0)
    return [values.size, float(values @ np.cos(np.arange(values.size)))]


def read_run(run):
    history, predictions, provenance = run.history, run.out_of_fold, run.pruning_provenance
    return {
        "title": run.title,
        "seconds": run.seconds,
        "stop_reason": run.stop_reason.value,
        "flags": [run.is_complete, run.has_selection_bias],
        "rows": [
            run.requested_experiment.dataset.table.row_count,
            run.effective_experiment.dataset.table.row_count,
        ],
        "excluded_rows": run.requested_experiment.dataset.excluded_rows,
        "split": [run.split.assignment, run.split.fold_count, run.split.is_time_ordered],
        "validation_pairs": run.validation_pairs,
        "network": read_ensemble(run.model.ensemble),
        "history": [
            history.epochs,
            history.training_losses,
            history.validation_losses,
            history.restored_epoch,
        ],
        "snapshots": [history.snapshot_epochs, history.snapshots],
        "out_of_fold": predictions
        and {
            "rows": [predictions.rows, predictions.folds, predictions.diverged_fold_count],
            "predictions": [
                predictions.predictions,
                predictions.naive_predictions,
                predictions.linear_predictions,
                predictions.naive_baseline,
            ],
            "networks": [read_ensemble(model.ensemble) for model in predictions.models],
        },
        "search": run.search_result and read_search(run.search_result),
        "importance": run.importance and read_importance(run.importance),
        "lipschitz": run.lipschitz and read_lipschitz(run.lipschitz),
        "pruning": run.pruning_result and read_pruning(run.pruning_result),
        "provenance": provenance
        and [provenance.parent_run_number, provenance.parameter_count, provenance.is_user_selected],
        "series": run.series and read_series(run.series),
    }


def read_ensemble(ensemble):
    return [[layer.weights, layer.biases, layer.activation, layer.steepness] for layer in ensemble.layers]


def read_search(search):
    candidates = [
        [
            candidate.hidden,
            candidate.decay,
            candidate.error,
            candidate.standard_error,
            candidate.training_error,
        ]
        for candidate in search.candidates
    ]
    return {"candidates": candidates, "planned": search.planned_count, "is_complete": search.is_complete}


def read_importance(importance):
    return {
        "names": [importance.columns, importance.targets, importance.offset_column],
        "values": [importance.error_increases, importance.low, importance.high, importance.baseline_errors],
        "counts": [importance.row_count, importance.repeat_count],
        "flags": [importance.is_classification, importance.is_balanced, importance.uses_refitted_models],
    }


def read_pairs(pairs):
    return [pairs.rows, pairs.input_distances, pairs.target_distances]


def read_sample_constant(constant):
    return [
        constant.value,
        constant.row_count,
        constant.conflict_sizes,
        read_pairs(constant.steepest_pairs),
        read_pairs(constant.conflicts),
    ]


def read_lipschitz(analysis):
    bounds, history, radii, error_bound = (
        analysis.network,
        analysis.bounds_history,
        analysis.radii,
        analysis.error_lower_bound,
    )
    return {
        "sample": read_sample_constant(analysis.sample),
        "before_recoding": analysis.before_recoding and read_sample_constant(analysis.before_recoding),
        "tolerance": [analysis.target_tolerance.tolerance, analysis.target_tolerance.margin],
        "architecture": [
            analysis.architecture_bound,
            analysis.min_width,
            analysis.target_unit,
            analysis.is_complete,
        ],
        "bounds": bounds
        and [
            bounds.lower_bound,
            bounds.closed_form_bound,
            bounds.sdp_bound,
            bounds.box_bound,
            bounds.is_complete,
        ],
        "layers": bounds and [bounds.layer_norms, bounds.max_derivatives, bounds.logit_bounds],
        "history": history and [history.epochs, history.lower_bounds, history.upper_bounds],
        "radii": radii and [radii.values, radii.predicted_classes, radii.is_refined, analysis.radius_rows],
        "error_bound": error_bound
        and [error_bound.rmse, error_bound.min_residuals, read_pairs(error_bound.pairs)],
    }


def read_pruning(pruning):
    return {
        "config": [pruning.config.tolerance, pruning.config.rounding],
        "scales": [
            pruning.tolerance_scale,
            pruning.error_scale,
            pruning.validation_row_count,
            pruning.is_complete,
        ],
        "candidates": [
            [
                candidate.error,
                candidate.normalized_squared_error,
                candidate.feature_indices,
                read_ensemble(candidate.network),
            ]
            for candidate in pruning.candidates
        ],
    }


def read_series(series):
    layout, model = series.layout, series.models[0]
    features, linear = model.lag_spec, model.lag_spec.linear_model
    return {
        "time": [layout.time_column, layout.spacing.step, layout.spacing.is_regular],
        "backtest": model.backtest_errors,
        "lags": [features.target, features.lag_count, features.network_lags],
        "exogenous": [
            [other.name, other.lags, other.mean, other.persistence, other.is_differenced]
            for other in features.exogenous_features
        ],
        "linear": [
            linear.weights,
            linear.intercept,
            linear.trend_slope,
            linear.season,
            linear.parameter_count,
            linear.is_integrated,
        ],
    }
