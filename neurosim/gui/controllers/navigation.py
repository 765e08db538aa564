"""The current page, and requests to show another page or a list of rows."""

from collections.abc import Sequence

from PySide6.QtCore import QObject, Signal

from neurosim.core.arrays import Indices
from neurosim.data.table import Table
from neurosim.gui.document import Document
from neurosim.gui.page_registry import PageKey

MAX_COMPARED_RUN_COUNT = 6


class NavigationController(QObject):
    # The `PageKey` of the page to show.
    page_requested = Signal(object)
    # The arguments of `show_rows`.
    rows_requested = Signal(object, object, str)

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self.page_key = PageKey.START
        # The numbers of the runs that the Compare page shows.
        self.compared_run_numbers: tuple[int, ...] = ()
        document.project_closing.connect(self._clear_compared_runs)

    @property
    def result_page_key(self) -> PageKey:
        """The page that shows the test results of the current run."""
        run = self._document.run
        return PageKey.FORECAST if run and run.requested_experiment.settings.forecast else PageKey.TEST

    def navigate_to(self, page_key: PageKey) -> None:
        self.page_key = page_key
        self.page_requested.emit(page_key)

    def compare_runs(self, run_numbers: Sequence[int]) -> None:
        """Show Compare for `run_numbers`. Beyond the limit, the runs that it already shows are preferred."""
        ranked = sorted(run_numbers, key=lambda number: (number not in self.compared_run_numbers, -number))
        self.compared_run_numbers = tuple(sorted(ranked[:MAX_COMPARED_RUN_COUNT]))
        self.navigate_to(PageKey.COMPARE)

    def show_initial_page(self) -> None:
        """Navigate to the page on which the document's project opens."""
        project = self._document.project
        if project is None:
            self.navigate_to(PageKey.START)
        elif project.lesson is not None:
            self.navigate_to(PageKey(project.lesson.page_key))
        else:
            self.navigate_to(self.result_page_key if project.runs else PageKey.DATA)

    def show_rows(self, table: Table, row_indices: Indices, title: str) -> None:
        """Show the rows of `table` at the zero-based `row_indices` below the page."""
        self.rows_requested.emit(table, row_indices, title)

    def _clear_compared_runs(self) -> None:
        self.compared_run_numbers = ()
