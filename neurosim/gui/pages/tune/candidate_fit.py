"""The fit of one candidate of a search, which is trained when the user clicks it."""

from functools import partial

from neurosim import operations
from neurosim.core.progress import ProgressGenerator
from neurosim.data.splits import SplitMethod
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.widgets.controls import make_tool_button
from neurosim.inspection.fit_comparison import compute_run_surfaces
from neurosim.plots.figure import Figure
from neurosim.plots.response_surface import build_response_surface_figure
from neurosim.plots.true_curve import overlay_true_curve
from neurosim.project.experiment import Experiment
from neurosim.project.lessons import TrueCurve
from neurosim.project.project import Project
from neurosim.settings.search import Candidate


def _fit_candidate(
    experiment: Experiment, candidate: Candidate, true_curve: TrueCurve | None
) -> ProgressGenerator[Figure]:
    project = Project(experiment).with_settings(**candidate.changes, test=SplitMethod.NONE)
    run = yield from operations.train_project(project)
    (surface,) = yield from compute_run_surfaces([run])
    return overlay_true_curve(build_response_surface_figure(surface), surface, true_curve)


class CandidateFitPlot(PlotCard):
    def __init__(self, context: WindowContext) -> None:
        super().__init__("Fit")
        self._context = context
        self.header.addWidget(make_tool_button("close", "Close the fit", self.reset_state))
        self.hide()

    def show_candidate(self, experiment: Experiment, candidate: Candidate) -> None:
        """Train `candidate` on all rows of `experiment` in a job, and plot its fit."""
        title, project = f"Fit with {candidate.label}", self._context.document.project
        self.set_title(title)
        self.set_message("Training it on all rows. If you stop that, click it again to retry.")
        self.show()
        self._context.jobs.start_job(
            f"Training {candidate.label}",
            _fit_candidate(
                experiment, candidate, project.lesson.true_curve if project and project.lesson else None
            ),
            partial(self._show_figure, title),
            JobKind.CANDIDATE_FIT,
        )

    def reset_state(self) -> None:
        self._context.jobs.cancel_job(JobKind.CANDIDATE_FIT)
        self.hide()

    def _show_figure(self, title: str, figure: Figure) -> None:
        self.set_figure(figure)
        self.set_title(title)
