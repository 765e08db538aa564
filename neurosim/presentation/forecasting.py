"""Diagnostics, error tables and summary values of a forecasting run."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from neurosim.analysis import scores
from neurosim.analysis.autoregression import TransformKind
from neurosim.analysis.metrics import Outcomes
from neurosim.analysis.paired_test import Comparison
from neurosim.core.arrays import Array, Indices
from neurosim.core.formatting import format_count, format_list, format_number, format_percent
from neurosim.data.table import Table, make_table
from neurosim.forecasting.forecast import TOTAL_LABEL
from neurosim.forecasting.forecaster import get_series_fit
from neurosim.model_selection.evaluation import Predictor, evaluate_run
from neurosim.presentation.diagnostics import Diagnostic, DiagnosticCode, Severity
from neurosim.presentation.run_diagnostics import build_verdict
from neurosim.project.results.forecasting import Backtest, KnownInput, SeriesModel
from neurosim.project.run import Run

# An average relative variance (ARV) above this threshold indicates no forecast skill.
_NO_SKILL_ARV_THRESHOLD = 0.97
_MAX_DESCRIBED_EFFECTS = 4
_ERROR_TITLES = ("Forecast RMSE", "Last value RMSE", "Seasonal naive RMSE")


def compute_relative_variances(run: Run) -> dict[str, float]:
    """Return the one-step test ARV of the forecast, last value and linear model; empty without a test."""
    if (out_of_fold := run.out_of_fold) is None or out_of_fold.linear_predictions is None:
        return {}
    predictions = {
        "arv": out_of_fold.predictions,
        "guess_arv": out_of_fold.naive_predictions,
        "linear_arv": out_of_fold.linear_predictions,
    }
    actual, table = run.test_targets[:, 0], run.effective_experiment.dataset.table
    means: Array = np.zeros(len(actual))
    if names := get_series_fit(run).layout.series_columns:
        # Differences in level between series would otherwise count as explained variance.
        keys = np.column_stack([table[name].as_category().values[out_of_fold.rows] for name in names])
        indices = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        means = (np.bincount(indices, actual) / np.bincount(indices))[indices]
    return {
        key: scores.compute_relative_variance(actual - means, values[:, 0] - means).value
        for key, values in predictions.items()
    }


def _get_backtest_errors(run: Run) -> tuple[Backtest, Array] | None:
    """Return the backtest up to the run's horizon, and the (3, entries) errors of `_ERROR_TITLES`."""
    if (backtest := get_series_fit(run).backtest) is None:
        return None
    backtest = backtest.select_entries(backtest.lead_times <= run.horizon)
    actual = run.model.target.get_actual(run.effective_experiment.dataset.table, backtest.rows)[:, 0]
    forecasts = (backtest.predictions, backtest.last_value_predictions, backtest.seasonal_naive_predictions)
    return backtest, actual - np.array(forecasts)


def _compute_group_rmses(errors: Array, groups: Indices) -> tuple[Indices, Array]:
    """Return the distinct `groups`, and the RMSE of each row of `errors` in each of them."""
    keys, indices, counts = np.unique(groups, return_inverse=True, return_counts=True)
    return keys, np.sqrt([np.bincount(indices, np.square(row)) / counts for row in errors])


def build_lead_time_table(run: Run) -> Table | None:
    """Return the test errors at each lead time up to the run's horizon; None without a backtest."""
    if (result := _get_backtest_errors(run)) is None:
        return None
    lead_times, rmses = _compute_group_rmses(result[1], result[0].lead_times)
    counts = np.bincount(result[0].lead_times)[lead_times]
    return make_table(
        {
            "Steps ahead": lead_times,
            **dict(zip(_ERROR_TITLES, rmses, strict=True)),
            "Forecasts tested": counts,
        }
    )


def build_series_error_table(run: Run) -> Table | None:
    """Return the test errors of each series and of their total; None for one series or without a backtest."""
    models = get_series_fit(run).models
    if len(models) == 1 or (result := _get_backtest_errors(run)) is None:
        return None
    (backtest, errors), rmses = result, np.full((3, len(models) + 1), np.nan)
    indices, series_rmses = _compute_group_rmses(errors, backtest.series_indices)
    rmses[:, indices] = series_rmses
    groups = backtest.group_by_forecast_time(run.effective_experiment.dataset.table.columns[0].values)
    counts = np.bincount(groups)
    total_errors = np.array([np.bincount(groups, row) for row in errors])[:, counts == counts.max()]
    rmses[:, -1] = np.sqrt(np.square(total_errors).mean(axis=1))
    return make_table(
        {
            "Series": [*(model.label for model in models), TOTAL_LABEL],
            **dict(zip(_ERROR_TITLES, rmses, strict=True)),
            "Network weight": [*(model.network_weight for model in models), np.nan],
        }
    )


def summarize_horizon(run: Run) -> dict[str, Any]:
    """Return the horizon and the rolling-origin errors up to it, which are None without a backtest."""
    keys, result = (
        ("horizon_error", "horizon_guess_error", "horizon_seasonal_error"),
        _get_backtest_errors(run),
    )
    rmses = np.sqrt(np.square(result[1]).mean(axis=1)).tolist() if result else [None] * 3
    return {
        "horizon": run.horizon,
        "tested_horizon": result[0].horizon if result else None,
        **dict(zip(keys, rmses, strict=True)),
        "horizon_coverage": _compute_test_coverage(run),
    }


def summarize_series(run: Run) -> dict[str, Any]:
    fit, errors = get_series_fit(run), build_series_error_table(run)
    lag_spec = next(model.lag_spec for model in fit.models if model.lag_spec)
    rmses = np.array([column.values for column in errors.columns[1:4]]).T.tolist() if errors else []
    series = [
        {"label": model.label, "network_weight": model.network_weight, "seasons": list(model.seasons)}
        | dict(zip(("error", "guess_error", "seasonal_error"), rmses[index] if rmses else (), strict=False))
        for index, model in enumerate(fit.models)
    ]
    return {
        "time_column": fit.layout.time_column,
        "series_columns": list(fit.layout.series_columns),
        "known_inputs": list(fit.layout.known_inputs),
        "lags": lag_spec.lag_count,
        "season": fit.season if fit.season > 1 else None,
        "scale": str(lag_spec.linear_model.variance_transform.kind),
        "series": series,
        "series_notes": list(fit.notes),
        **compute_relative_variances(run),
        **summarize_horizon(run),
    }


def describe_forecast_model(run: Run, series_index: int | None = None) -> str:
    """Return sentences that describe the model of one series or, if `series_index` is None, of all."""
    models = get_series_fit(run).models
    if series_index is None and len(models) > 1:
        weights = np.array([model.network_weight for model in models])
        usage = (
            f"It tested well enough to count in {np.count_nonzero(weights):,} of them, with a mean weight of "
            f"{format_percent(weights[weights > 0].mean())}."
            if weights.any()
            else "It did not test better than smoothing, so it is not used."
        )
        return (
            f"Each of the {len(models):,} series has its own exponential smoothing and Theta models, and one "
            f"network learned across them. {usage}"
        )
    model, sentences = models[series_index or 0], []
    if model.smoothing and model.network_weight < 1:
        seasons = format_list([format_number(period, 4) for period in model.smoothing.adjustment.periods])
        method = (
            "Exponential smoothing of intermittent demand, which forecasts the mean per step,"
            if model.smoothing.demand_sample is not None
            else "A combination of exponential smoothing and Theta models"
        )
        season_text = f", with seasons of {seasons} steps" if seasons else ""
        sentences.append(
            f"{method} gives {format_percent(1 - model.network_weight)} of the forecast{season_text}."
        )
    if model.network_weight:
        sentences.append(_describe_network(run, model))
    else:
        sentences.append("The network has not proved that it adds to this, so it is not used.")
    if effects := [text for known in model.effects.inputs for text in _describe_effects(known, model)]:
        sentences.append(f"Known inputs: {format_list(effects, _MAX_DESCRIBED_EFFECTS)}.")
    return " ".join(sentences)


def _describe_network(run: Run, model: SeriesModel) -> str:
    assert model.lag_spec is not None
    lag_spec, linear_model, past_inputs = (
        model.lag_spec,
        model.lag_spec.linear_model,
        get_series_fit(run).layout.past_inputs,
    )
    properties = ["follows the trend" if linear_model.is_integrated else "returns to a steady mean"]
    properties += [f"repeats every {linear_model.season} steps"] * (linear_model.season > 1)
    kind, lags = linear_model.variance_transform.kind, lag_spec.network_lags
    scale = "" if kind is TransformKind.IDENTITY else f"the {kind} of "
    inputs = f"the values {format_list(list(map(str, lags)), 8)} steps back"
    inputs = f"the last {format_count(len(lags), 'value')}" if lags[-1] == len(lags) else inputs
    inputs += f" and earlier values of {format_list(past_inputs, 3)}" if past_inputs else ""
    subject = f"linear forecast of {scale}{lag_spec.target}"
    subject = f"A {subject}" if model.network_weight == 1 else f"The rest is a {subject} that"
    text = f"{subject} {' and '.join(properties)}. "
    if run.history.restored_epoch == 0:
        return f"{text}The network found nothing to add to it from {inputs}."
    if run.effective_experiment.settings.weight_decay != run.requested_experiment.settings.weight_decay:
        return f"{text}The series is too short for the network to add much, so weight decay holds it back."
    return f"{text}The network corrects it from {inputs}."


def _describe_effects(known: KnownInput, model: SeriesModel) -> Sequence[str]:
    subjects = [f'{known.name} "{label}"' for label in known.labels] or [f"one more unit of {known.name}"]
    is_multiplicative = model.effects.is_multiplicative
    changes = 100 * np.expm1(known.coefficients.clip(max=20)) if is_multiplicative else known.coefficients
    return [
        f"{subject} {'adds' if change > 0 else 'removes'} "
        f"{format_number(abs(change))}{'%' * is_multiplicative}"
        if change
        else f"{subject} has no measurable effect"
        for subject, change in zip(subjects, changes.tolist(), strict=False)
    ]


def build_series_diagnostics(run: Run) -> tuple[Diagnostic, ...]:
    """Return the diagnostics that apply only to time series."""
    builders = (_compare_to_seasonal_naive, _build_arv_diagnostic, _build_coverage_diagnostic)
    return tuple(filter(None, (build(run) for build in builders)))


def build_forecast_diagnostics(run: Run) -> tuple[Diagnostic, ...]:
    return (*build_verdict(run), *build_series_diagnostics(run))


def _compare_to_seasonal_naive(run: Run) -> Diagnostic | None:
    backtest, evaluation = run.at_horizon.out_of_fold_backtest, evaluate_run(run.at_horizon)
    if backtest is None or evaluation is None or get_series_fit(run).season == 1:
        return None
    seasonal = Outcomes(evaluation.run.test_targets, backtest.seasonal_naive_predictions[:, None])
    if evaluation.compare_outcomes(evaluation.outcomes[Predictor.MODEL], seasonal) is not Comparison.WORSE:
        return None
    return Diagnostic(
        DiagnosticCode.NO_GAIN,
        "Repeating the last season does better.",
        "The seasonal naive forecast has a significantly lower error on the same steps.",
        Severity.WARNING,
    )


def _build_arv_diagnostic(run: Run) -> Diagnostic | None:
    if not (arv_scores := compute_relative_variances(run)) or np.isnan(arv_scores["arv"]):
        return None
    network_arv, last_value_arv, linear_arv = (format_number(value) for value in arv_scores.values())
    has_no_skill = arv_scores["arv"] > _NO_SKILL_ARV_THRESHOLD
    return Diagnostic(
        DiagnosticCode.RELATIVE_VARIANCE,
        f"One step ahead, the average relative variance is {network_arv} (last value {last_value_arv}, "
        f"linear model {linear_arv})"
        + (": no better than the mean of those steps." if has_no_skill else "."),
        "ARV is the squared error divided by the variance of the tested values: 0 is perfect, and 1 is no "
        "better than their mean. The linear model is least squares on the same past values.",
        Severity.WARNING if has_no_skill else Severity.NEUTRAL,
    )


def _compute_test_coverage(run: Run) -> float | None:
    if (result := _get_backtest_errors(run)) is None:
        return None
    quantile = NormalDist().inv_cdf(0.5 + run.effective_experiment.settings.coverage / 2)
    return float((np.abs(result[1][0]) <= quantile * result[0].standard_deviations).mean())


def _build_coverage_diagnostic(run: Run) -> Diagnostic | None:
    if (backtest := get_series_fit(run).backtest) is None:
        return None
    return Diagnostic(
        DiagnosticCode.INTERVAL_COVERAGE,
        f"Up to {format_count(min(run.horizon, backtest.horizon), 'step')} ahead, "
        f"{format_percent(run.effective_experiment.settings.coverage)} ranges held "
        f"{format_percent(_compute_test_coverage(run) or 0)} in the test.",
        "Forecasts were started from many points of the test rows, each knowing only its own past, and "
        "compared "
        "with what followed. The final ranges were then adjusted to those errors.",
    )
