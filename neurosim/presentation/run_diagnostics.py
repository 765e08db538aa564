"""Collects the diagnostics of a run in order of importance."""

from dataclasses import replace

from neurosim.model_selection.diagnosis import Diagnosis
from neurosim.model_selection.evaluation import evaluate_run
from neurosim.presentation.dependence_diagnostics import (
    describe_drift,
    describe_repeated_measurements,
    detect_leaking_inputs,
)
from neurosim.presentation.diagnostics import Diagnostic
from neurosim.presentation.headline import build_headline
from neurosim.presentation.performance_diagnostics import (
    compare_to_baselines,
    describe_fit,
    detect_class_imbalance,
    detect_unseen_classes,
)
from neurosim.presentation.split_diagnostics import (
    detect_duplicate_test_rows,
    detect_rare_classes,
    detect_selection_bias,
    detect_temporal_interpolation,
)
from neurosim.presentation.training_diagnostics import (
    describe_edit,
    describe_pruning,
    detect_divergence,
    detect_incomplete_run,
    detect_non_convergence,
)
from neurosim.project.run import Run


def diagnose_run(run: Run) -> tuple[Diagnostic, ...]:
    """Return all diagnostics of `run` except the headline, the most important first."""
    evaluation = evaluate_run(run)
    diagnostics = [
        detect_divergence(run),
        detect_incomplete_run(run),
        describe_pruning(run),
        describe_edit(run),
    ]
    if evaluation is not None:
        diagnosis = Diagnosis(evaluation)
        diagnostics += [
            detect_leaking_inputs(run),
            interpolation := detect_temporal_interpolation(run),
            detect_unseen_classes(run),
            describe_fit(diagnosis),
            detect_class_imbalance(evaluation),
            compare_to_baselines(diagnosis),
        ]
        diagnostics += [
            describe_repeated_measurements(run),
            None if interpolation and not run.split.is_time_ordered else describe_drift(run),
            detect_selection_bias(run),
            detect_rare_classes(run),
            detect_duplicate_test_rows(run),
        ]
    diagnostics.append(detect_non_convergence(run))
    return tuple(diagnostic for diagnostic in diagnostics if diagnostic is not None)


def build_conclusions(run: Run) -> tuple[Diagnostic, ...]:
    """Return the diagnostics to show above the score tiles. The first also explains the score."""
    headline, diagnostics = build_headline(run), diagnose_run(run)
    if run.out_of_fold is None or not diagnostics:
        return (headline, *diagnostics)
    first, *others = diagnostics
    return (replace(first, explanation=f"{first.explanation} {headline.explanation}"), *others)


def build_verdict(run: Run) -> tuple[Diagnostic, ...]:
    """Return the diagnostics to show without tiles: the conclusion, the scores in words, then the others."""
    headline, diagnostics = build_headline(run), diagnose_run(run)
    return (
        (headline, *diagnostics)
        if run.out_of_fold is None
        else (*diagnostics[:1], headline, *diagnostics[1:])
    )


def format_diagnostics(run: Run) -> str:
    return " ".join(diagnostic.message for diagnostic in build_verdict(run))
