"""Effect of the confidence threshold or the interval coverage on out-of-fold predictions."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QWidget

from neurosim.analysis import scores
from neurosim.core.formatting import format_number, format_percent
from neurosim.core.progress import wrap_blocking_call
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.latest_result import LatestResultLoader
from neurosim.gui.widgets.banner import Banner
from neurosim.gui.widgets.layout import make_vbox
from neurosim.inference.conformal import fit_run_intervals
from neurosim.model_selection.evaluation import Evaluation, evaluate_run
from neurosim.plots.confidence import build_accuracy_coverage_figure, build_residual_cdf_figure
from neurosim.plots.figure import Figure
from neurosim.presentation.metric_tables import estimate_stable_fraction
from neurosim.project.run import Run


def _describe_threshold_effect(evaluation: Evaluation) -> tuple[str, Figure]:
    """Return a summary and the accuracy-coverage curve over confidence thresholds."""
    run = evaluation.run
    # Rows that decode to no class are rejected at every threshold.
    confidences = np.where(run.test_class_predictions.classes < 0, -1, run.test_class_predictions.confidences)
    thresholds = np.append(np.linspace(0, 1, 101), run.effective_experiment.settings.threshold)
    coverage, accuracy = scores.compute_coverage_accuracy_curve(run.test_errors == 0, confidences, thresholds)

    summary = f"It predicts {format_percent(coverage[-1])} of test rows"
    summary += f", with an accuracy of {format_percent(accuracy[-1])}." if coverage[-1] else "."
    summary += (
        f" {format_percent(estimate_stable_fraction(evaluation).value)} of all are correct and stable at ε."
    )
    return summary, build_accuracy_coverage_figure(coverage, accuracy)


def _describe_coverage_effect(evaluation: Evaluation) -> tuple[str, Figure]:
    """Return a summary and the empirical CDF of the first target's absolute residuals."""
    run, settings = evaluation.run, evaluation.run.effective_experiment.settings
    target_name, interval = run.model.target.names[0], fit_run_intervals(run)[0]
    predictions = evaluation.out_of_fold.predictions[:, 0]
    absolute_residuals = np.abs(predictions - run.test_targets[:, 0])
    summary = f"Too few rows were held out to set a {format_percent(settings.coverage)} range."
    if run.series is not None:
        summary = (
            f"The Forecast page draws {format_percent(settings.coverage)} ranges, which widen step by step."
        )
    elif interval is not None:
        low, high = interval.compute_bounds(
            predictions, run.effective_experiment.dataset.table, evaluation.out_of_fold.rows
        )
        half_widths = [format_number(value) for value in np.quantile((high - low) / 2, [0.05, 0.5, 0.95])]
        summary = f"The true {target_name} is within about ±{half_widths[1]} of the answer "
        summary += f"{format_percent(settings.coverage)} of the time."
        if half_widths[0] != half_widths[2]:
            summary += f" Depending on the row, the range runs from ±{half_widths[0]} to ±{half_widths[2]}."
    if settings.tolerance:
        summary += (
            f" {format_percent(np.mean(absolute_residuals <= settings.tolerance))} of test rows "
            f"are within the tolerance."
        )

    return summary, build_residual_cdf_figure(absolute_residuals, target_name, settings)


class ConfidenceView(QWidget):
    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self._effect_loader = LatestResultLoader(context.jobs, JobKind.THRESHOLD_EFFECT)
        self.summary_banner, self.plot = Banner(), PlotCard("On test rows")
        self.setLayout(make_vbox(self.summary_banner, (self.plot, 1)))

    def show_run(self, run: Run | None) -> None:
        if run is None or (evaluation := evaluate_run(run)) is None:
            self._effect_loader.reset_state()
            self.summary_banner.hide()
            self.plot.set_message("Train and test a network to see this on rows that it never saw.")
            return
        describe_effect = partial(
            _describe_threshold_effect
            if run.effective_experiment.is_classification
            else _describe_coverage_effect,
            evaluation,
        )
        self._effect_loader.request_result(
            (run.out_of_fold, run.effective_experiment.settings),
            partial(wrap_blocking_call, "Scoring", describe_effect),
            self._show_effect,
        )

    def _show_effect(self, effect: tuple[str, Figure]) -> None:
        self.summary_banner.set_message(effect[0], "plain")
        self.plot.set_figure(effect[1])
