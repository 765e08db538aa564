"""The Tune page: hyperparameter search."""

from functools import partial

from neurosim.core.progress import wrap_blocking_call
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.job import Job
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.latest_result import LatestResultLoader
from neurosim.gui.page import Page
from neurosim.gui.page_registry import PageKey
from neurosim.gui.pages.tune.candidate_fit import CandidateFitPlot
from neurosim.gui.widgets.banner import Banner
from neurosim.gui.widgets.controls import make_button
from neurosim.gui.widgets.diagnostic_banner import DiagnosticBanner
from neurosim.gui.widgets.duration_label import DurationEstimateLabel
from neurosim.gui.widgets.layout import GAP, Card, make_hbox
from neurosim.gui.widgets.settings_panel import SettingsPanel
from neurosim.gui.widgets.text import ElidedLabel
from neurosim.plots.search import build_search_figure
from neurosim.presentation.diagnostics import Diagnostic
from neurosim.presentation.search_diagnostics import diagnose_search, format_search_run_score
from neurosim.project.changes import describe_changes
from neurosim.project.project import Project, SearchOutcome
from neurosim.project.run import Run
from neurosim.settings.search import Candidate, SearchKind, SearchResult

_START_LABELS: dict[str, str] = {
    SearchKind.SIZE: "Find a good size",
    SearchKind.DECAY: "Find a good decay",
    SearchKind.AUTOMATIC: "Search automatically",
}


class _SuggestionCard(Card):
    """Card for the best or the simplest candidate of a search."""

    def __init__(self, context: WindowContext, name: str) -> None:
        self.score = ElidedLabel(role="muted")
        super().__init__(name, self.score)
        self._context, self._name = context, name
        self._suggestion: tuple[Candidate, Run | None] | None = None
        self.apply_button = make_button(
            "Use this",
            self._apply_suggestion,
            help="Takes on these settings, with the network trained on them.",
        )
        self.header.addWidget(self.apply_button)

    def set_suggestion(self, candidate: Candidate, run: Run | None) -> None:
        self._suggestion = candidate, run
        self.set_title(f"{self._name}: {candidate.label}")
        self.score.setText(format_search_run_score(run))

    def _apply_suggestion(self) -> None:
        assert self._suggestion is not None and self._context.document.project is not None
        candidate, run = self._suggestion
        if run is None:
            self._context.document.update_settings(**candidate.changes)
        elif existing_run := next(
            (
                project_run
                for project_run in self._context.document.project.runs
                if project_run.model is run.model
            ),
            None,
        ):
            self._context.document.restore_run(existing_run.number)
        else:
            self._context.document.add_run(run, restore=True)
        self._context.messages.show_status(f"Now using {candidate.label}.")


class TunePage(Page):
    key = PageKey.TUNE

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context)
        self._rendered_result: SearchResult | None = None
        self._diagnostics_loader = LatestResultLoader(context.jobs, JobKind.SEARCH_DIAGNOSTICS)
        self.outdated, self.diagnostic_banner, self.plot = (
            Banner(),
            DiagnosticBanner(context),
            PlotCard("Score of each candidate"),
        )
        self.best, self.simplest = _SuggestionCard(context, "Best"), _SuggestionCard(context, "Simplest")
        self.body.addWidget(self.outdated)
        self.body.addWidget(self.diagnostic_banner)
        self.fit_plot = CandidateFitPlot(context)
        self.hint = ElidedLabel("Click a candidate's point to see its fit.", "caption")
        self.plot.body.addWidget(self.hint)
        self.plot.point_picked.connect(self._show_candidate_fit)
        self.body.addLayout(make_hbox((self.plot, 1), (self.fit_plot, 1), gap=GAP), 1)
        self.body.addLayout(make_hbox((self.best, 1), (self.simplest, 1), gap=GAP))
        self.settings, self.cost = (
            SettingsPanel(context.document, "tune"),
            DurationEstimateLabel(context, is_search=True),
        )
        self.start_button = make_button(
            _START_LABELS[SearchKind.SIZE], context.training.start_search, icon="tune"
        )
        self.settings.basic_layout.addWidget(self.start_button)
        self.settings.basic_layout.addWidget(self.cost)
        self.settings.basic_layout.insertWidget(0, SettingsPanel(context.document, "test", ["score"]))
        self.settings_layout.addWidget(self.settings)

    def refresh_content(self, project: Project) -> None:
        kind, outcome = project.search.kind, project.last_search
        self.start_button.setText(_START_LABELS[kind])
        self.start_button.setVisible(outcome is not None)
        self.start_button.setEnabled(not self.context.jobs.is_training)
        self.cost.update_estimate(project)
        if job := self.context.jobs.find_job(JobKind.SEARCH):
            self._clear_results()
            self.diagnostic_banner.set_message(
                "Searching…", "plain", detail="Candidates appear as they finish. Stop keeps them."
            )
            self.diagnostic_banner.explanation_button.hide()
            self.on_job_progress(job)
        elif outcome is None:
            detail = "It suggests the best one, and tests that on rows that the search never saw."
            self.show_empty_state(
                "Let neurosim try several networks.",
                {_START_LABELS[kind]: self.context.training.start_search},
                detail,
            )
        else:
            self._draw_candidates(outcome.search_result, outcome.requested_experiment.is_classification)
            self._update_outdated_banner(project, outcome)
            compute_diagnostics = partial(wrap_blocking_call, "Scoring", partial(diagnose_search, outcome))
            self._diagnostics_loader.request_result(
                (outcome,), compute_diagnostics, lambda diagnostics: self._show_outcome(outcome, diagnostics)
            )

    def on_job_progress(self, job: Job) -> None:
        search_result = job.progress.partial if job.kind == JobKind.SEARCH and job.progress else None
        if isinstance(search_result, SearchResult) and search_result.candidates and self.document.project:
            self._draw_candidates(search_result, self.document.project.experiment.is_classification)

    def reset_state(self) -> None:
        self._clear_results()

    def _clear_results(self) -> None:
        self._diagnostics_loader.reset_state()
        self._rendered_result = None
        self.plot.set_message("The first candidates are training.")
        for widget in (self.outdated, self.diagnostic_banner, self.best, self.simplest, self.hint):
            widget.hide()
        self.fit_plot.reset_state()

    def _show_candidate_fit(self, candidate_index: int) -> None:
        outcome = self.document.project.last_search if self.document.project else None
        if outcome is not None and outcome.search_result is self._rendered_result:
            candidate = outcome.search_result.candidates[int(candidate_index)]
            self.fit_plot.show_candidate(outcome.requested_experiment, candidate)

    def _draw_candidates(self, search_result: SearchResult, is_classification: bool) -> None:
        if search_result is not self._rendered_result:
            self._rendered_result = search_result
            self.plot.set_figure(build_search_figure(search_result, is_classification))

    def _show_outcome(self, outcome: SearchOutcome, diagnostics: tuple[Diagnostic, ...]) -> None:
        search_result = outcome.search_result
        self.diagnostic_banner.set_diagnostic(diagnostics[0], diagnostics[1:])
        self.best.set_suggestion(search_result.best, outcome.best)
        self.simplest.set_suggestion(search_result.simplest, outcome.simplest)
        self.best.show()
        self.hint.show()
        self.simplest.setVisible(search_result.simplest != search_result.best)

    def _update_outdated_banner(self, project: Project, outcome: SearchOutcome) -> None:
        # Applying a suggestion changes only the searched settings, which does not invalidate the search.
        current_experiment = project.experiment.with_settings(
            outcome.search_result.best.apply_to(project.settings)
        )
        searched_experiment = outcome.requested_experiment.with_settings(
            outcome.search_result.best.apply_to(outcome.requested_experiment.settings)
        )
        changes = describe_changes(searched_experiment, current_experiment)
        searched_metric = outcome.search_result.get_metric(searched_experiment.is_classification)
        if not changes and searched_metric is not project.experiment.metric:
            changes = (f"It ranked the candidates by {searched_metric.noun}.",)
        text = f"From an earlier search. {' '.join(changes[:2])}" if changes else ""
        self.outdated.set_message(text, "warning", {"Search again": self.context.training.start_search})
