"""The Train & test and search commands, with confirmation before a long job."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from neurosim import operations
from neurosim.core.formatting import format_duration
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.issues import IssueFix, build_leak_question
from neurosim.forecasting.series_layout import AmbiguousSeriesError
from neurosim.gui.controllers.messages import MessageController
from neurosim.gui.controllers.navigation import NavigationController
from neurosim.gui.document import Document
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.manager import JobManager
from neurosim.gui.page_registry import PageKey
from neurosim.presentation.diagnostics import ActionKind, SuggestedAction
from neurosim.project.project import Project, SearchOutcome
from neurosim.project.run import Run
from neurosim.simulator import edited_runs
from neurosim.simulator.editable_network import EditableNetwork


class TrainingController:
    def __init__(
        self,
        document: Document,
        jobs: JobManager,
        messages: MessageController,
        navigation: NavigationController,
    ) -> None:
        self._document, self._jobs, self._messages, self._navigation = document, jobs, messages, navigation

    def start_training(
        self, navigate: bool = False, skip_duration_check: bool = False, steps_per_second: float = math.inf
    ) -> None:
        """Start Train & test. If `navigate`, show the live curves and then the result page."""
        if (project := self._document.project) is None or not self._check_can_train():
            return
        origin_page_key = self._navigation.page_key
        if navigate and self._navigation.page_key != PageKey.NETWORK:
            self._navigation.navigate_to(PageKey.TRAIN)
        progress_page_key = self._navigation.page_key

        def on_error(error: Exception) -> None:
            # The invalid setting is most likely on the page from which training was started.
            if self._navigation.page_key == progress_page_key:
                self._navigation.navigate_to(origin_page_key)
            if isinstance(error, AmbiguousSeriesError):
                answers = {
                    label: partial(self._train_with_settings, changes, navigate)
                    for label, changes in error.choices.items()
                }
                self._messages.show_message(error.question, "warning", answers)
            else:
                self._messages.report_error(error)

        def on_result(result: Run | float) -> None:
            if not isinstance(result, Run):
                self._confirm_duration(result, partial(self.start_training, navigate, True))
                return
            self._document.add_run(result)
            if (
                navigate
                and self._navigation.page_key == progress_page_key
                and result.is_complete
                and result.out_of_fold is not None
            ):
                self._navigation.navigate_to(self._navigation.result_page_key)
            self._ask_about_leak(result)

        steps = _run_with_duration_check(project, operations.train_project, False, skip_duration_check)
        self._jobs.start_job(
            "Training", steps, on_result, JobKind.TRAIN, on_error, steps_per_second=steps_per_second
        )

    def continue_training(self, run: Run, network: EditableNetwork, steps_per_second: float) -> None:
        """Train on from `network`, which has the shape of `run`'s, and add the result as an untested run."""
        if (project := self._document.project) is not None and self._check_can_train():
            steps = edited_runs.continue_training(run, network, project.settings)
            self._jobs.start_job(
                "Training", steps, self._document.add_run, JobKind.TRAIN, steps_per_second=steps_per_second
            )

    def build_blank_network(self) -> None:
        """Add a run whose weights are all 0, to be set by hand."""
        if (project := self._document.project) is not None and self._check_can_train():
            self._jobs.start_job(
                "Preparing", edited_runs.create_blank_run(project), self._document.add_run, JobKind.TRAIN
            )

    def start_search(self, skip_duration_check: bool = False) -> None:
        """Run `project.search` in a job and store the result in `project.last_search`."""
        if (project := self._document.project) is None or not self._check_can_train():
            return

        def on_result(result: SearchOutcome | float) -> None:
            if isinstance(result, SearchOutcome):
                self._document.edit_project("Search", lambda current: replace(current, last_search=result))
            else:
                self._confirm_duration(result, partial(self.start_search, True))

        self._jobs.start_job(
            "Searching",
            _run_with_duration_check(project, operations.tune_project, True, skip_duration_check),
            on_result,
            JobKind.SEARCH,
        )

    def apply_suggested_action(self, suggestion: SuggestedAction) -> None:
        if suggestion.action in (ActionKind.TRAIN, ActionKind.SEARCH_SIZE) and not self._check_can_train():
            return
        if not self._document.update_settings(**suggestion.changes):
            return
        if suggestion.action is ActionKind.TRAIN:
            # Forecast results are shown on a different page.
            self.start_training(navigate="forecast" in suggestion.changes)
        elif suggestion.action is ActionKind.SEARCH_SIZE:
            self._document.update_settings(project_field="search", kind="size")
            self._navigation.navigate_to(PageKey.TUNE)
            self.start_search()
        elif suggestion.action is not ActionKind.APPLY:
            self._navigation.navigate_to(PageKey(suggestion.action))

    def _ask_about_leak(self, run: Run) -> None:
        """Ask whether an input that all but restates the target is known beforehand, unless answered."""
        project = self._document.project
        if run.series or project is None or project.dataset is not run.requested_experiment.dataset:
            return
        if (question := build_leak_question(project.dataset)) is None:
            return

        def apply_answer(answer: IssueFix) -> None:
            self._messages.clear_message("warning")
            if (
                self._document.project is None
                or self._document.project.dataset.table is not project.dataset.table
            ):
                return
            if self._document.edit_dataset(answer.label, answer.apply) and answer is question.fix:
                self.start_training()

        answers = filter(None, (question.confirmation, question.fix))
        self._messages.show_message(
            question.message, "warning", {answer.label: partial(apply_answer, answer) for answer in answers}
        )

    def _train_with_settings(self, changes: Mapping[str, Any], navigate: bool) -> None:
        if self._document.update_settings(**changes):
            self.start_training(navigate)

    def _check_can_train(self) -> bool:
        if self._jobs.is_training:
            self._messages.show_status("Training is under way. Wait for it, or stop it first.")
            return False
        self._messages.clear_message("bad", "warning")
        return True

    def _confirm_duration(self, seconds: float, on_confirm: Callable[[], object]) -> None:
        detail = "You can stop at any time and keep what has finished. Fewer folds or neurons are quicker."
        self._messages.show_message(
            f"This will take about {format_duration(seconds)}.",
            "warning",
            {"Start anyway": on_confirm},
            detail,
        )


def _run_with_duration_check[T](
    project: Project,
    operation: Callable[[Project], ProgressGenerator[T]],
    is_search: bool,
    skip_duration_check: bool,
) -> ProgressGenerator[T | float]:
    """Return the result of `operation`, or its estimated seconds if they exceed the threshold."""
    yield Progress("Preparing")
    if (
        not skip_duration_check
        and (seconds := operations.estimate_job_seconds(project, is_search)) > operations.LONG_JOB_SECONDS
    ):
        return seconds
    return (yield from operation(project))
