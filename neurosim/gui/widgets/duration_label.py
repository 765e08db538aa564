"""Label with the estimated duration of training or a search."""

from functools import partial

from neurosim import operations
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_duration
from neurosim.core.progress import wrap_blocking_call
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.latest_result import LatestResultLoader
from neurosim.gui.widgets.text import Label
from neurosim.project.project import Project


class DurationEstimateLabel(Label):
    """Shows the estimated duration, or the `UserError` that prevents the operation."""

    def __init__(self, context: WindowContext, is_search: bool) -> None:
        super().__init__(role="muted", wrap=True)
        self._is_search, self._operation_name = is_search, "The search" if is_search else "Train & test"
        self._loader = LatestResultLoader(
            context.jobs, JobKind.SEARCH_ESTIMATE if is_search else JobKind.TRAINING_ESTIMATE
        )

    def update_estimate(self, project: Project) -> None:
        make_generator = partial(wrap_blocking_call, "Estimating", partial(self._format_estimate, project))
        self._loader.request_result((project.experiment, project.search), make_generator, self.setText)

    def _format_estimate(self, project: Project) -> str:
        try:
            return (
                f"{self._operation_name} will take about "
                f"{format_duration(operations.estimate_job_seconds(project, self._is_search))}."
            )
        except UserError as error:
            return str(error)
