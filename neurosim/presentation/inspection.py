"""Diagnostics and tables for permutation importance, what-if analysis, Shapley values and pruning."""

from dataclasses import replace

import numpy as np

from neurosim.core.arrays import Array
from neurosim.core.formatting import (
    format_count,
    format_list,
    format_number,
    quote_text,
    truncate_text,
)
from neurosim.data.table import Table, make_table
from neurosim.inspection.output_scores import format_score_title
from neurosim.inspection.shapley import ShapleyValues
from neurosim.model_selection.evaluation import evaluate_run
from neurosim.presentation.diagnostics import Diagnostic, DiagnosticCode, Severity
from neurosim.presentation.inspection_text import select_inspection_text
from neurosim.project.model import Model
from neurosim.project.results.inspection import PermutationImportance, PrunedCandidate, PruningResult
from neurosim.project.run import Run
from neurosim.settings.pruning import PruningConfig


def get_importance_unit(result: PermutationImportance, target_index: int) -> tuple[str, float]:
    """Return the axis label of the importances, and the factor that converts them to its unit."""
    metric, name = result.metric, _get_score_name(result, target_index)
    label = f"{'Fall' if metric.is_complement else 'Rise'} in {name}"
    return (f"{label} (percentage points)", 100.0) if metric.is_percentage else (label, 1.0)


def _get_score_name(result: PermutationImportance, target_index: int) -> str:
    return select_inspection_text(result.task).format_metric_name(result.metric, result.targets[target_index])


def build_importance_diagnostics(result: PermutationImportance, target_index: int = 0) -> list[Diagnostic]:
    """Return a diagnostic for the most important input, followed by any secondary findings."""
    error_increases, baseline_error = (
        result.error_increases[target_index],
        float(result.baseline_errors[target_index]),
    )
    order = np.argsort(-error_increases, kind="stable")
    significant_indices = order[result.is_significant[target_index, order]].tolist()
    explanation = (
        f"Permutation importance: each column was shuffled {format_count(result.repeat_count, 'time')} among "
        f"{format_count(result.row_count, 'test row')}. Lines are 95% intervals. It shows what the "
        "model relies "
        "on, not what causes what; like columns share the credit."
    )
    if result.uses_refitted_models:
        explanation += " The rows were predicted by stand-in networks with the same settings."
    if not significant_indices:
        message = "No single input clearly matters: shuffling any one leaves the error about the same."
        return [Diagnostic(DiagnosticCode.NO_IMPORTANCE, message, explanation, Severity.WARNING)]
    top_index, metric = significant_indices[0], result.metric
    messages = [
        f"{quote_text(result.columns[top_index])} matters most: shuffling it changes the "
        f"{_get_score_name(result, target_index)} from {metric.format_error(baseline_error)} to "
        f"{metric.format_error(baseline_error + error_increases[top_index])}."
    ]
    if insignificant := list(map(quote_text, result.insignificant_columns)):
        messages.append(
            f"{insignificant[0]} makes no clear difference."
            if len(insignificant) == 1
            else f"{format_list(insignificant, 3)} make no clear difference."
        )
    if result.offset_column is not None:
        messages.append(f'The network only corrects "{result.offset_column}"; the other bars measure that.')
    return [Diagnostic(DiagnosticCode.IMPORTANCE, message, explanation) for message in messages]


def summarize_importance(result: PermutationImportance, target_index: int = 0) -> Diagnostic:
    """Return the diagnostics of `build_importance_diagnostics` merged into one."""
    diagnostics = build_importance_diagnostics(result, target_index)
    return replace(diagnostics[0], message=" ".join(diagnostic.message for diagnostic in diagnostics))


def build_importance_table(result: PermutationImportance, target_index: int = 0) -> Table:
    order, (title, factor) = (
        np.argsort(-result.error_increases[target_index], kind="stable"),
        get_importance_unit(result, target_index),
    )
    numeric_columns = {
        title: result.error_increases,
        "95% interval: from": result.low,
        "95% interval: to": result.high,
    }
    names = [result.columns[index] for index in order]
    scaled_columns = {name: factor * values[target_index, order] for name, values in numeric_columns.items()}
    effects = [
        "Matters" if result.is_significant[target_index, index] else "No clear effect" for index in order
    ]
    return make_table({"Input": names, **scaled_columns, "Effect": effects})


def describe_prediction(run: Run, predictions: Array, row: Table) -> str:
    """Return a sentence that describes the `predictions` for one row."""
    return select_inspection_text(run.model.target.task).describe_prediction(run, predictions, row)


def build_shapley_diagnostics(
    model: Model, result: ShapleyValues, output_index: int, row_description: str
) -> list[Diagnostic]:
    """Describe the largest contributions. `row_description` names the row, such as "row 7"."""
    contributions, prediction, base_value = (
        result.contributions[:, output_index],
        format_number(result.prediction[output_index]),
        format_number(result.base_value[output_index]),
    )
    messages = [
        f"{format_score_title(model, output_index)}: {prediction} for {row_description}, against "
        f"{base_value} on average."
    ]
    for index, sign, direction in (
        (int(contributions.argmax()), 1, "Raised"),
        (int(contributions.argmin()), -1, "Lowered"),
    ):
        if (size := sign * contributions[index]) > 0.01 * np.abs(contributions).max():
            messages.append(
                f"{direction} most by {format_feature_value(result, index)} ({format_number(size)})."
            )
    method_note = (
        "They are exact."
        if result.half_widths is None
        else "They are sampled; lines show their 95% intervals."
    )
    explanation = (
        f"Shapley values against {format_count(result.background_row_count, 'training row')}: their "
        f"average answer "
        f"plus all the Shapley values is this row's answer. {method_note}"
    )
    return [Diagnostic(DiagnosticCode.SHAPLEY_VALUES, message, explanation) for message in messages]


def format_feature_value(result: ShapleyValues, index: int) -> str:
    return f"{truncate_text(result.columns[index], 40)} = {result.cells[index] or 'blank'}"


def build_shapley_table(result: ShapleyValues, output_index: int) -> Table:
    order = np.argsort(-np.abs(result.contributions[:, output_index]), kind="stable")
    contributions, base_value = result.contributions[order, output_index], result.base_value[output_index]
    names = {
        "Input": ["(average)", *(result.columns[index] for index in order)],
        "Value": ["", *(result.cells[index] for index in order)],
    }
    numeric_columns = {
        "Shapley value": np.append(np.nan, contributions),
        "Answer so far": np.cumsum(np.append(base_value, contributions)),
    }
    if result.half_widths is not None:
        numeric_columns["Give or take"] = np.append(np.nan, result.half_widths[order, output_index])
    return make_table({**names, **numeric_columns})


def get_pruning_error_unit(result: PruningResult) -> tuple[str, float]:
    """Return the axis label of the candidates' errors, and the factor that converts them to its unit."""
    return select_inspection_text(result.target.task).get_pruning_error_unit(result)


def format_pruning_error(result: PruningResult, error: float) -> str:
    return select_inspection_text(result.target.task).format_pruning_error(result, error)


def describe_tolerance(run: Run, config: PruningConfig, result: PruningResult | None) -> str:
    """Describe the tolerance of `config`, with its exact value if `result` is available."""
    return select_inspection_text(run.model.target.task).describe_tolerance(
        f"{100 * config.tolerance:g}", result
    )


def get_candidate_inputs(result: PruningResult, candidate: PrunedCandidate) -> list[str]:
    is_used = np.zeros(len(result.encoder.feature_names), bool)
    is_used[candidate.feature_indices] = candidate.network.layers[0].weights[0].any(axis=1)
    return [name for name, span in result.encoder.get_feature_slices().items() if is_used[span].any()]


def format_candidate_size(candidate: PrunedCandidate) -> str:
    return (
        f"{format_count(candidate.parameter_count, 'weight')}, "
        f"{format_count(candidate.neuron_count, 'neuron') if candidate.neuron_count else 'linear'}"
    )


def build_pruning_diagnostics(run: Run, result: PruningResult, index: int) -> list[Diagnostic]:
    """Return a diagnostic for the candidate at `index`, followed by any caveats."""
    candidate, best_error = result.candidates[index], min(other.error for other in result.candidates)
    is_within, inputs = candidate.error <= result.error_limit, get_candidate_inputs(result, candidate)
    weights_text, inputs_text = (
        format_count(candidate.parameter_count, "weight"),
        format_count(len(inputs), "input"),
    )
    error_text = format_pruning_error(result, candidate.error)
    message = (
        f"{weights_text} on {inputs_text}: {error_text}, within your tolerance."
        if is_within
        else f"{weights_text} on {inputs_text}: {error_text}, beyond your tolerance."
    )
    explanation = (
        "Pruning: the least significant inputs, neurons and weights were removed, and the rest retrained. "
        f"Weights include biases. There are {result.validation_row_count:,} validation rows. The smallest "
        f"network "
        "within the tolerance is suggested, unless the rows are few and it fits the rest clearly worse."
    )
    diagnostics = [
        Diagnostic(
            DiagnosticCode.PRUNED, message, explanation, Severity.GOOD if is_within else Severity.WARNING
        )
    ]
    caution = "That is on validation rows, which flatter it. Keep it to measure it on test rows."
    diagnostics.append(Diagnostic(DiagnosticCode.UNTESTED, caution, ""))
    if not result.is_complete:
        diagnostics.append(
            Diagnostic(
                DiagnosticCode.INCOMPLETE,
                "Stopped early: smaller networks may do as well.",
                "",
                Severity.WARNING,
            )
        )
    # With multiple targets, the pruning error and the test error are on different scales.
    evaluation = (
        evaluate_run(run, run.effective_experiment.default_metric)
        if len(result.target.names) == 1 and not run.effective_experiment.settings.balance_classes
        else None
    )
    if (
        evaluation
        and best_error * result.error_scale > evaluation.error.high + 0.05 * evaluation.naive_error.value
    ):
        full_error_text = format_pruning_error(result, evaluation.error.value / result.error_scale)
        message = f"No small network came close to the full one ({full_error_text} on test rows)."
        diagnostics.append(Diagnostic(DiagnosticCode.TOO_COMPLEX, message, "", Severity.WARNING))
    return diagnostics


def build_pruning_table(result: PruningResult) -> Table:
    candidates, (title, factor), limit = result.candidates, get_pruning_error_unit(result), result.error_limit
    inputs = [get_candidate_inputs(result, candidate) for candidate in candidates]
    names = {"Within tolerance": ["yes" if p.error <= limit else "no" for p in candidates]}
    numeric_columns = {
        "Weights": np.array([candidate.parameter_count for candidate in candidates]),
        "Neurons": np.array([candidate.neuron_count for candidate in candidates]),
        f"Validation: {title}": factor * np.array([candidate.error for candidate in candidates]),
    }
    return make_table(
        {**numeric_columns, **names, "Inputs": [format_list(input_names, 10) for input_names in inputs]}
    )
