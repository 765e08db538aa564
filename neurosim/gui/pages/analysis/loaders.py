"""Loaders that start each Lipschitz analysis once and hold its partial results."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, ProgressGenerator, map_progress
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.lipschitz import analysis as lipschitz
from neurosim.lipschitz.training_sample import TrainingSample
from neurosim.operations import build_effective_experiment
from neurosim.project.experiment import Experiment
from neurosim.project.project import Project
from neurosim.project.results.lipschitz import LipschitzAnalysis
from neurosim.project.run import Run


@dataclass(frozen=True, eq=False)
class AnalysisSnapshot:
    """A Lipschitz analysis with the experiment and run that it was computed for."""

    analysis: LipschitzAnalysis
    requested_experiment: Experiment
    # The experiment that the analysis's row indices refer to; for a time series, its lag-feature table.
    effective_experiment: Experiment
    sample: TrainingSample
    run: Run | None = None


def _analyze_project(
    project: Project, cached_analysis: LipschitzAnalysis | None
) -> ProgressGenerator[AnalysisSnapshot]:
    yield Progress("Preparing", 0.0)
    experiment = build_effective_experiment(project.experiment)
    sample = lipschitz.build_planned_sample(experiment, project.runs)

    def wrap_partial_result(progress: Progress) -> Progress:
        partial_result = progress.partial
        return (
            replace(
                progress, partial=AnalysisSnapshot(partial_result, project.experiment, experiment, sample)
            )
            if isinstance(partial_result, LipschitzAnalysis)
            else progress
        )

    analysis = yield from map_progress(
        lipschitz.analyze_planned_sample(sample, cached_analysis), wrap_partial_result
    )
    return AnalysisSnapshot(analysis, project.experiment, experiment, sample)


class ExperimentAnalysisLoader:
    """Analyzes the project's current data and settings. With `is_silent`, the job has no Stop button."""

    def __init__(
        self, context: WindowContext, kind: JobKind, on_changed: Callable[[], object], is_silent: bool = False
    ) -> None:
        self._context, self.kind, self._on_changed, self._is_silent = context, kind, on_changed, is_silent
        self.reset_state()

    def reset_state(self) -> None:
        self._context.jobs.cancel_job(self.kind)
        self.latest: AnalysisSnapshot | None = None
        self.error_message = ""
        self._requested_experiment: Experiment | None = None

    def ensure_started(self, project: Project, force: bool = False) -> None:
        """Start the analysis unless already requested. `latest` is kept until a new result arrives."""
        if project.experiment is self._requested_experiment and not force:
            return
        self._requested_experiment, self.error_message, run = project.experiment, "", project.current_run
        cached_analyses = [(self.latest.requested_experiment, self.latest.analysis)] if self.latest else []
        cached_analyses += (
            [(run.requested_experiment, run.lipschitz)]
            if run and run.lipschitz and lipschitz.has_current_analysis(run)
            else []
        )
        reusable_analysis = next(
            (
                analysis
                for experiment, analysis in cached_analyses
                if lipschitz.has_same_sample(experiment, project.experiment)
            ),
            None,
        )
        generator = _analyze_project(project, reusable_analysis)
        if self._is_silent:
            self._context.jobs.start_silent_job(
                self.kind, generator, self._on_result, self.on_progress, self._on_error
            )
        else:
            self._context.jobs.start_job(
                "Analysing the data", generator, self._on_result, self.kind, self._on_error
            )

    def on_progress(self, progress: Progress) -> None:
        if isinstance(progress.partial, AnalysisSnapshot):
            self._on_result(progress.partial)

    def _on_result(self, snapshot: AnalysisSnapshot) -> None:
        self.latest = snapshot
        self._on_changed()

    def _on_error(self, error: Exception) -> None:
        self.latest, self.error_message = None, str(error)
        if not isinstance(error, UserError):
            self.error_message = "The data could not be analysed."
            self._context.messages.report_error(error)
        self._on_changed()


class RunAnalysisLoader:
    """Analyzes the current run, and attaches the result to the run when the job ends."""

    kind = JobKind.RUN_ANALYSIS

    def __init__(self, context: WindowContext) -> None:
        self._context = context
        self._requested_run: Run | None = None
        self._partial_result: LipschitzAnalysis | None = None

    def reset_state(self) -> None:
        self._requested_run = self._partial_result = None

    def ensure_started(self, run: Run) -> None:
        """Start the analysis unless it is current or requested. Only the user resumes a stopped one."""
        if not lipschitz.has_current_analysis(run) and not self._is_requested(run):
            self.start_analysis(run)

    def start_analysis(self, run: Run, all_rows: bool = False) -> None:
        self._requested_run, self._partial_result = run, None
        generator = lipschitz.analyze_run(run, all_rows)
        self._context.jobs.start_job(
            f"Analysing run {run.number}", generator, partial(self._on_result, run), self.kind
        )

    def on_progress(self, progress: Progress) -> None:
        if isinstance(progress.partial, LipschitzAnalysis):
            self._partial_result = progress.partial

    def get_latest_snapshot(self, run: Run) -> AnalysisSnapshot | None:
        """Return the partial result, or else the run's stored one, which may use an earlier tolerance."""
        analysis = (self._partial_result if self._is_requested(run) else None) or run.lipschitz
        return (
            AnalysisSnapshot(
                analysis,
                run.requested_experiment,
                run.effective_experiment,
                lipschitz.get_training_sample(run),
                run,
            )
            if analysis
            else None
        )

    def _is_requested(self, run: Run) -> bool:
        requested_run = self._requested_run
        return (
            requested_run is not None
            and requested_run.model is run.model
            and lipschitz.get_training_sample(requested_run).target_tolerance
            == lipschitz.get_training_sample(run).target_tolerance
        )

    def _on_result(self, run: Run, analysis: LipschitzAnalysis) -> None:
        self.reset_state()
        self._context.document.attach_results(run, lipschitz=analysis)
