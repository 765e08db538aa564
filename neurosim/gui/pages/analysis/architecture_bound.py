"""The architecture's Lipschitz bound for the Network page, updated when the project changes."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.pages.analysis.loaders import ExperimentAnalysisLoader
from neurosim.gui.widgets.layout import make_vbox
from neurosim.gui.widgets.text import Label
from neurosim.presentation.lipschitz_text import ARCHITECTURE_QUESTION, describe_architecture_bound

# The pairwise search is quadratic in the rows, so above this many cells it runs only on request.
_MAX_AUTOMATIC_CELL_COUNT = 50_000


class ArchitectureBoundLabel(QWidget):
    """Answers whether the architecture can fit the data. A large table needs a `weight_limit` for that."""

    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self._context, self._is_deferred = context, False
        self._loader = ExperimentAnalysisLoader(
            context, JobKind.ARCHITECTURE_BOUND, self._update_label, is_silent=True
        )
        self.label = Label(role="muted", wrap=True)
        self.setLayout(make_vbox(self.label))
        context.document.project_replaced.connect(self._reset_state)
        context.document.changed.connect(self._refresh_bound)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh_bound()

    def _reset_state(self) -> None:
        self._loader.reset_state()

    def _refresh_bound(self) -> None:
        project = self._context.document.project
        self._is_deferred = project is not None and (
            project.settings.weight_limit is None
            and project.dataset.table.row_count * len(project.dataset.table.columns)
            > _MAX_AUTOMATIC_CELL_COUNT
        )
        if project is None or self._is_deferred:
            self._reset_state()
        elif self.isVisible():
            self._loader.ensure_started(project)
        self._update_label()

    def _update_label(self) -> None:
        if snapshot := self._loader.latest:
            answer = describe_architecture_bound(snapshot.analysis)
        else:
            answer = "Set a weight limit, or open Lipschitz analysis." if self._is_deferred else "Checking…"
        self.label.set_message("" if self._loader.error_message else f"{ARCHITECTURE_QUESTION} {answer}")
