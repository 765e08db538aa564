"""Base class of the Analysis page's tabs."""

from PySide6.QtWidgets import QWidget

from neurosim.gui.pages.analysis.loaders import AnalysisSnapshot
from neurosim.gui.widgets.layout import STRETCH, make_frame, make_hbox, make_vbox
from neurosim.gui.widgets.text import Label


class AnalysisTab(QWidget):
    """A summary label and controls in `header_layout`, above the cards in `cards_layout`."""

    title = ""
    # True if the tab shows the project's current data rather than the run's data.
    uses_current_data = False

    def __init__(self) -> None:
        super().__init__()
        self.summary_label = Label(wrap=True)
        self.header_layout, self.cards_layout = make_hbox((self.summary_label, 1)), make_hbox(gap=12)
        self._content = make_frame(self.cards_layout)
        self.setLayout(make_vbox(self.header_layout, (self._content, 1000), STRETCH, gap=8))
        self._rendered_dependencies: tuple[object, ...] = ()

    def format_title(self, snapshot: AnalysisSnapshot) -> str:
        return self.title

    def get_dependencies(self, snapshot: AnalysisSnapshot) -> tuple[object, ...]:
        """Return the objects that `populate_content` reads.

        The tab is repopulated when the identity of any of them changes. If the first is None, a placeholder
        is shown instead.
        """
        raise NotImplementedError

    def populate_content(self, snapshot: AnalysisSnapshot) -> None:
        raise NotImplementedError

    def show_analysis(self, snapshot: AnalysisSnapshot, is_running: bool) -> None:
        dependencies = self.get_dependencies(snapshot)
        if dependencies[0] is None:
            needs_run = snapshot.run is None and not is_running
            pending_message = "Working on it…" if is_running else "The analysis was stopped before this part."
            self.show_placeholder("Train a network to see this." if needs_run else pending_message)
        elif list(map(id, dependencies)) != list(map(id, self._rendered_dependencies)):
            self._content.show()
            self.populate_content(snapshot)
        self._rendered_dependencies = dependencies

    def show_placeholder(self, message: str) -> None:
        self.summary_label.setText(message)
        self._content.hide()
