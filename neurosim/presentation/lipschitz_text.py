"""Text and tables that present a Lipschitz analysis in the GUI, the CLI and reports."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosim.analysis.lipschitz.results import EmpiricalLipschitzConstant
from neurosim.core.formatting import format_count, format_list, format_number
from neurosim.lipschitz.analysis import compute_certified_deltas
from neurosim.model_selection.diagnosis import Diagnosis, Fit
from neurosim.model_selection.evaluation import Evaluation, evaluate_run
from neurosim.presentation.diagnostics import Diagnostic, DiagnosticCode, Severity
from neurosim.presentation.performance_diagnostics import describe_fit
from neurosim.presentation.training_diagnostics import detect_divergence
from neurosim.project.experiment import Experiment
from neurosim.project.results.lipschitz import LipschitzAnalysis
from neurosim.project.run import Run
from neurosim.project.targets import ClassificationTarget
from neurosim.settings.context import FitContext

_DEFINITION_TEXT = (
    "A Lipschitz constant is the most that outputs change per unit of distance between inputs. "
)
ARCHITECTURE_QUESTION = "Can this architecture solve this task?"
_RELATIVE_TOLERANCE = 1e-6


def format_empirical_constant(sample: EmpiricalLipschitzConstant) -> str:
    return format_number(sample.value) if sample.is_complete else f"at least {format_number(sample.value)}"


def build_lipschitz_diagnostics(
    analysis: LipschitzAnalysis, run: Run | None = None
) -> tuple[Diagnostic, ...]:
    """Return the conclusion followed by its details. A fault in the fit of `run` comes first."""
    evaluation = evaluate_run(run) if run else None
    diagnosis = Diagnosis(evaluation) if evaluation else None
    case = _classify_analysis(analysis, is_adequate=diagnosis is not None and diagnosis.fit is Fit.ADEQUATE)
    diagnostics = [
        (detect_divergence(run) if run else None) or (describe_fit(diagnosis) if diagnosis else None),
        Diagnostic(case.code, case.conclusion, _DEFINITION_TEXT + case.explanation, case.severity),
        Diagnostic(case.code, case.detail, "") if case.detail else None,
        Diagnostic(DiagnosticCode.SCORE, _describe_measured_errors(run, evaluation), "") if run else None,
    ]
    return tuple(filter(None, diagnostics))


def build_lipschitz_diagnostic(analysis: LipschitzAnalysis, run: Run | None = None) -> Diagnostic:
    """Return `build_lipschitz_diagnostics` merged into one, with the code of the analysis's case."""
    diagnostics = build_lipschitz_diagnostics(analysis, run)
    return Diagnostic(
        _classify_analysis(analysis, is_adequate=False).code,
        " ".join(diagnostic.message for diagnostic in diagnostics),
        " ".join(diagnostic.explanation for diagnostic in diagnostics if diagnostic.explanation),
        diagnostics[0].severity,
    )


@dataclass(frozen=True)
class _Case:
    code: DiagnosticCode
    conclusion: str
    detail: str
    explanation: str
    severity: Severity = Severity.NEUTRAL


def _classify_analysis(analysis: LipschitzAnalysis, is_adequate: bool) -> _Case:
    """Return the first matching case. Smoothness is commended only if the run's fit `is_adequate`."""
    sample, network = analysis.sample, analysis.network
    constant_text = format_empirical_constant(sample)
    if len(sample.conflicts):
        return _describe_conflicts(analysis)
    if math.isnan(sample.value):
        return _Case(
            DiagnosticCode.UNDEFINED_CONSTANT,
            "Every row has the same inputs, so there is no constant to compare.",
            "",
            "The sample constant is undefined without two rows that differ in their inputs.",
        )
    if analysis.architecture_bound * (1 + _RELATIVE_TOLERANCE) < sample.value:
        return _Case(
            DiagnosticCode.ARCHITECTURE_BOUND,
            "Under this weight limit no training can reproduce every row.",
            f"The network's Lipschitz constant cannot pass {format_number(analysis.architecture_bound)}, and "
            f"the sample constant is {constant_text}.",
            "The ceiling holds for all weights within the limit. If an exact fit is wanted, add neurons, "
            "raise the activation gain or the limit, or recode an input. On noisy data an exact fit "
            "is not wanted.",
            Severity.WARNING,
        )
    if network is None:
        return _Case(
            DiagnosticCode.NOT_RULED_OUT,
            "Nothing rules this network out so far.",
            "To reproduce every row, a network's Lipschitz constant must reach the sample constant, "
            f"which is {constant_text}.",
            "A network whose constant can be larger may still fail to learn the task.",
        )
    bounds_text = (
        f"The network's Lipschitz constant lies between {format_number(network.lower_bound)} and "
        f"{format_number(network.upper_bound)}, and the sample constant is {constant_text}."
    )
    if network.upper_bound < sample.value:
        return _Case(
            DiagnosticCode.SMOOTHER,
            "The network is smoother than the data, which is often best when data are noisy."
            if is_adequate
            else "The network is smoother than the data.",
            f"{bounds_text} These weights cannot reproduce every row exactly.",
            f"{_format_row_pair(sample.steepest_pairs.rows[0])} differ more sharply than it can "
            "follow. Noise "
            "alone makes close rows differ sharply, and a missed target need not be a wrong class. Judge the "
            "network by its error on test rows.",
        )
    if network.lower_bound >= sample.value * (1 - _RELATIVE_TOLERANCE) and sample.is_complete:
        return _Case(
            DiagnosticCode.STEEP_ENOUGH,
            "The network is at least as steep as the data, which does not guarantee a good fit.",
            bounds_text,
            "A search found a point where the network is that steep, though perhaps not where the data are.",
        )
    if not (analysis.is_complete and sample.is_complete):
        conclusion = "Undecided: the network may or may not be as steep as the data."
    elif is_adequate:
        conclusion = (
            "Undecided, but it looks smoother than the data, which is often best when data are noisy."
        )
    else:
        conclusion = "Undecided, but it looks smoother than the data."
    explanation = (
        "The exact constant of a network is too costly to compute, so it has a lower bound and an upper "
        "bound. Judge the network by its error on test rows."
    )
    return _Case(DiagnosticCode.UNDECIDED, conclusion, bounds_text, explanation)


def _describe_conflicts(analysis: LipschitzAnalysis) -> _Case:
    conflicts = analysis.sample.conflicts
    details = [f"There are {len(conflicts):,} such groups."] if len(conflicts) > 1 else []
    if analysis.target_unit is not None:
        residual_text = format_residual(analysis, conflicts.target_distances[0] / 2)
        details.insert(0, f"One of the two has an error of at least {residual_text}.")
    return _Case(
        DiagnosticCode.CONFLICTS,
        f"{_format_row_pair(conflicts.rows[0])} have the same inputs but different targets, so no "
        "network can "
        "reproduce every row.",
        " ".join(details),
        "Equal inputs always get equal predictions, so a conflict makes the sample constant infinite; the "
        "figure shown is for the other pairs. Conflicts come from noise, a typing mistake or a "
        "missing input.",
        Severity.WARNING,
    )


def _format_row_pair(pair: Any) -> str:
    return f"Rows {pair[0] + 1:,} and {pair[1] + 1:,}"


def _describe_measured_errors(run: Run, evaluation: Evaluation | None) -> str:
    if evaluation is None:
        metric = run.effective_experiment.default_metric
        return f"Its {metric.noun} is {metric.format_error(run.training_error)} on training rows."
    metric = evaluation.metric
    return (
        f"Its {metric.noun} is {metric.format_error(evaluation.compute_training_error())} on training "
        "rows and "
        f"{metric.format_error(evaluation.error.value)} on test rows."
    )


def format_residual(analysis: LipschitzAnalysis, residual: float) -> str:
    """Format `residual`, given in network output units, in the target's units where they exist."""
    target_tolerance = analysis.target_tolerance
    suffix = " beyond the tolerance" if target_tolerance.tolerance else ""
    if analysis.target_unit is None:
        return f"{format_number(residual)} in output units{suffix}"
    return format_number(residual * analysis.target_unit) + suffix


def describe_error_lower_bound(analysis: LipschitzAnalysis, is_classification: bool) -> str:
    error = analysis.error_lower_bound
    if error is None or not len(error.pairs):
        return "No error is proven unavoidable: the upper bound allows every pair of training rows."
    rmse_text, rows_text = (
        format_residual(analysis, error.rmse),
        f"{2 * len(error.pairs):,} of the {analysis.sample.row_count:,} rows",
    )
    message = (
        f"With these weights, the training RMSE is at least {rmse_text}, because of {rows_text}."
        if analysis.network
        else f"Whatever the training, the training RMSE is at least {rmse_text}, because of {rows_text}."
    )
    return f"{message} A missed target need not be a wrong class." if is_classification else message


def describe_architecture_bound(analysis: LipschitzAnalysis) -> str:
    """Answer `ARCHITECTURE_QUESTION`, for an exact fit of the training rows. Needs no trained network."""
    architecture_bound, sample, min_width = analysis.architecture_bound, analysis.sample, analysis.min_width
    if len(sample.conflicts):
        answer = "Not exactly: some rows have the same inputs but different targets."
    elif architecture_bound * (1 + _RELATIVE_TOLERANCE) < sample.value:
        answer = "No: an exact fit is impossible."
    else:
        answer = "Possibly: an exact fit is not ruled out."
    message = (
        f"{answer} Without a weight limit, its Lipschitz constant has no ceiling"
        if math.isinf(architecture_bound)
        else f"{answer} Under the weight limit, its Lipschitz constant cannot pass "
        f"{format_number(architecture_bound)}"
    )
    if math.isnan(sample.value):
        return f"{message}."
    message += f", and the sample constant is {format_empirical_constant(sample)}."
    if min_width is not None and math.isfinite(architecture_bound):
        message += f" The smallest width not ruled out is {format_count(min_width, 'neuron')} a layer."
    return message


def describe_recoding_effect(analysis: LipschitzAnalysis) -> str:
    before, after = analysis.before_recoding, analysis.sample
    if before is None:
        return f"With no input recoded, the sample constant is {format_empirical_constant(after)}."
    message = (
        f"The sample constant is {format_empirical_constant(before)} before recoding and "
        f"{format_empirical_constant(after)} after."
    )
    if (
        len(after.conflicts) != len(before.conflicts)
        or after.conflict_sizes.sum() != before.conflict_sizes.sum()
    ):
        message += (
            f" It merges different values: {after.conflict_sizes.sum():,} rows are now in conflict, "
            f"against {before.conflict_sizes.sum():,}."
        )
    return message + " A lower constant need not mean better answers on new rows."


def describe_radii(analysis: LipschitzAnalysis) -> str:
    radii = analysis.radii
    assert radii is not None
    sample_size, distance = (
        len(radii.representative_values),
        format_number(float(np.median(radii.representative_values))),
    )
    message = (
        f"Half of {format_count(sample_size, 'row')} drawn at random provably keep their answer when their "
        f"scaled inputs move by {distance}."
        if sample_size < len(radii.values)
        else f"Half of the rows provably keep their answer when their scaled inputs move by {distance}."
    )
    if radii.unrefined_count:
        message += (
            f" The quick proof, which is far more cautious, stands for "
            f"{format_count(radii.unrefined_count, 'row')}."
        )
    return message


def describe_row_radius(analysis: LipschitzAnalysis, run: Run, index: int) -> str:
    """Describe the radius at `index` of `analysis.radii`, in the units of the numeric inputs."""
    assert (
        analysis.radii
        and analysis.radius_rows is not None
        and isinstance(run.model.target, ClassificationTarget)
    )
    row, class_index, radius = (
        values[index]
        for values in (analysis.radius_rows, analysis.radii.predicted_classes, analysis.radii.values)
    )
    if class_index < 0:
        return f"Row {row + 1:,} has no answer to keep."
    message = (
        f'Row {row + 1:,} keeps the answer "{run.model.target.labels[class_index]}" within a distance of '
        f"{format_number(radius)}"
    )
    delta_texts = [
        f"{name} by {format_number(delta)}"
        for name, delta in compute_certified_deltas(run, row, radius).items()
    ]
    return (
        f"{message}: enough to move any one of {format_list(delta_texts, 4)}."
        if delta_texts
        else f"{message}."
    )


def describe_steepest_pairs(sample: EmpiricalLipschitzConstant) -> str:
    pairs = sample.steepest_pairs
    if not len(pairs):
        return "No two rows with different inputs need different answers."
    first_row, second_row = pairs.rows[0] + 1
    distances = " / ".join(format_number(x[0], 4) for x in (pairs.target_distances, pairs.input_distances))
    message = (
        f"The sample constant is {format_empirical_constant(sample)}, set by rows {first_row:,} and "
        f"{second_row:,}: max ‖Δf‖ / ‖Δx‖ = {distances}, the Euclidean distances "
        "between their scaled targets f and between their scaled inputs x."
    )
    rows, counts = np.unique(pairs.rows, return_counts=True)
    is_in_top_pairs = (pairs.rows[:3] == rows[counts.argmax()]).any(axis=1).all()
    if len(pairs) >= 10 and (is_in_top_pairs or counts.max() > len(pairs) / 3):
        message += (
            f" Row {rows[counts.argmax()] + 1:,} is in {counts.max()} of these {len(pairs)} pairs: "
            "check it for a mistake."
        )
    return message


def describe_units(analysis: LipschitzAnalysis, experiment: Experiment) -> str:
    settings, target_tolerance = experiment.settings, analysis.target_tolerance
    sentences = [
        "A Lipschitz constant is the change of outputs per unit of straight-line distance between inputs, "
        f"within the range of the {format_count(analysis.sample.row_count, 'training row')}."
    ]
    if settings.scaling == "range":
        sentences.append("Number inputs are scaled to run from −1 to 1.")
    elif settings.soft_clip:
        sentences.append("Number inputs are in standard deviations, with extremes softened.")
    else:
        sentences.append("Number inputs are in standard deviations.")
    if experiment.resolve_setting("bins", FitContext(analysis.sample.row_count)):
        sentences.append(
            "The network's and the sample's constants are both measured after piecewise-linear encoding, "
            "which adds a feature from 0 to 1 for each bin of a number."
        )
    if experiment.is_classification:
        sentences.append("Class codes run from −1 to 1.")
    elif analysis.target_unit is not None:
        target_name = experiment.dataset.targets[0].name
        sentences.append(f"One unit of output is {format_number(analysis.target_unit)} of {target_name}.")
    elif settings.log_target:
        sentences.append("Outputs are the scaled logarithms of the targets.")
    else:
        sentences.append("Outputs are the scaled targets.")
    if target_tolerance.margin is not None:
        sentences.append(f"Any output with a margin of {format_number(target_tolerance.margin)} is right.")
    if target_tolerance.tolerance:
        sentences.append(f"Errors up to {format_number(target_tolerance.tolerance)} are forgiven.")
    elif settings.tolerance and not experiment.is_classification:
        sentences.append("The tolerance cannot apply to them.")
    return " ".join(sentences)


def build_bounds_table(analysis: LipschitzAnalysis) -> list[tuple[str, float, str]]:
    """Return (name, value, description) for the empirical constant and each computed bound."""
    network = analysis.network
    constant_description = (
        "What an exact fit needs" if analysis.sample.is_complete else "What an exact fit needs, at least"
    )
    rows: list[tuple[str, float | None, str]] = [
        ("Sample constant", analysis.sample.value, constant_description)
    ]
    if network is not None:
        rows += [
            ("Lower bound", network.lower_bound, "Reached at a point that a search found"),
            ("Branch and bound", network.box_bound, "Upper bound within the data's range"),
            ("Optimised bound", network.sdp_bound, "Upper bound, neuron by neuron"),
            ("Instant bound", network.closed_form_bound, "Upper bound in closed form"),
            ("Product of norms", network.norm_product_bound, "The textbook bound, layer by layer"),
        ]
    if math.isfinite(analysis.architecture_bound):
        rows.append(
            ("Ceiling", analysis.architecture_bound, "The most that any weights within the limit allow")
        )
    return [(name, value, description) for name, value, description in rows if value is not None]


def summarize_lipschitz_analysis(analysis: LipschitzAnalysis, run: Run) -> dict[str, Any]:
    """Return the JSON summary of `analysis`. Row numbers are 1-based."""
    sample, network, error, diagnostic = (
        analysis.sample,
        analysis.network,
        analysis.error_lower_bound,
        build_lipschitz_diagnostic(analysis, run),
    )
    bounds = {
        "found": "lower_bound",
        "proven": "upper_bound",
        "product": "norm_product_bound",
        "instant": "closed_form_bound",
        "optimised": "sdp_bound",
        "on_box": "box_bound",
    }
    steepest_pairs = zip(
        (sample.steepest_pairs.rows + 1).tolist(), sample.steepest_pairs.ratios.tolist(), strict=True
    )
    return {
        "sample_constant": sample.value,
        "conflicts": len(sample.conflicts),
        **{f"network_{name}": getattr(network, attribute, None) for name, attribute in bounds.items()},
        "verdict": diagnostic.message,
        "case": diagnostic.code.value,
        "units": describe_units(analysis, run.effective_experiment),
        "complete": analysis.is_complete,
        "ceiling": analysis.architecture_bound,
        "smallest_width": analysis.min_width,
        "sample_constant_before_recoding": analysis.before_recoding and analysis.before_recoding.value,
        "steepest_pairs": [{"rows": rows, "ratio": ratio} for rows, ratio in steepest_pairs],
        "conflict_rows": (sample.conflicts.rows + 1).tolist(),
        "unavoidable_rmse": error and error.rmse * (analysis.target_unit or 1),
        "unavoidable_rows": error and (error.pairs.rows + 1).tolist(),
        "median_radius": analysis.radii and float(np.median(analysis.radii.representative_values)),
    }
