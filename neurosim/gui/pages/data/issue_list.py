"""List of data quality issues and reader notes, each with its fix."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame, QSizePolicy

from neurosim.data.dataset import Dataset
from neurosim.data.issues import DataIssue, IssueFix
from neurosim.gui.context import WindowContext
from neurosim.gui.pages.data.edits import change_dataset
from neurosim.gui.widgets.banner import SEVERITY_ICONS, Actions
from neurosim.gui.widgets.controls import make_button
from neurosim.gui.widgets.layout import (
    STRETCH,
    clear_layout,
    make_frame,
    make_hbox,
    make_scroll_area,
    make_vbox,
)
from neurosim.gui.widgets.text import Label, make_icon_label

_MAX_READ_NOTE_COUNT = 12


class IssueList(QFrame):
    """Sized to the issues that fit completely in the available height; the rest are scrolled to."""

    read_options_requested = Signal()

    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self._context = context
        self._dataset: Dataset | None = None
        self._available_height = 0
        self._rows_layout = make_vbox(gap=0)
        self._scroll_area = make_scroll_area(
            make_vbox(self._rows_layout, STRETCH, gap=0, margins=(10, 3, 4, 3))
        )
        self.setLayout(make_vbox(self._scroll_area, margins=2))
        self.hide()

    @property
    def is_empty(self) -> bool:
        return self._rows_layout.count() == 0

    def reset_state(self) -> None:
        self._dataset = None
        clear_layout(self._rows_layout)

    def show_issues(self, dataset: Dataset, issues: Sequence[DataIssue]) -> None:
        self.reset_state()
        self._dataset = dataset
        for issue in issues:
            if issue.is_warning:
                self._add_row(issue.message, "warning", self._build_actions(dataset, issue))
        read_actions = (
            {"Change…": self.read_options_requested.emit} if dataset.source or dataset.pasted_text else {}
        )
        notes = dataset.read_notes
        for note in (
            *notes[:_MAX_READ_NOTE_COUNT],
            *filter(None, [" ".join(notes[_MAX_READ_NOTE_COUNT:])[:1000]]),
        ):
            self._add_row(note, "plain", read_actions)
        for issue in issues:
            if not issue.is_warning:
                self._add_row(issue.message, "plain", self._build_actions(dataset, issue))
        self.updateGeometry()

    def sizeHint(self) -> QSize:
        items = (self._rows_layout.itemAt(index) for index in range(self._rows_layout.count()))
        lines = [widget for item in items if item and (widget := item.widget())]
        cumulative_heights = list(
            accumulate(line.heightForWidth(max(200, self.width() - 32)) for line in lines)
        )
        return QSize(
            200,
            12
            + max(
                [
                    *cumulative_heights[:1],
                    *(bottom for bottom in cumulative_heights if bottom <= self._available_height),
                ],
                default=0,
            ),
        )

    def set_available_height(self, height: int) -> None:
        self._available_height = height
        self.updateGeometry()

    def minimumSizeHint(self) -> QSize:
        return QSize(200, 30)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.updateGeometry()

    def _build_actions(self, dataset: Dataset, issue: DataIssue) -> Actions:
        actions = {}
        if issue.row_indices is not None:
            title = issue.topic.capitalize()
            actions["Show rows"] = partial(
                self._context.navigation.show_rows, dataset.table, issue.row_indices, title
            )
        for fix in filter(None, (issue.confirmation, issue.fix)):
            actions[fix.label] = partial(self._apply_fix, fix)
        return actions

    def _apply_fix(self, fix: IssueFix) -> None:
        # A fix refers to rows and columns of the dataset in which the issue was detected.
        if (
            self._context.document.project is not None
            and self._context.document.project.dataset is self._dataset
        ):
            change_dataset(self._context, fix.label, fix.apply)

    def _add_row(self, text: str, severity: str, actions: Actions) -> None:
        label, (icon, color) = Label(text, wrap=True), SEVERITY_ICONS[severity]
        label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        links = [make_button(name, action, "link") for name, action in actions.items()]
        for link in links:
            link.setAccessibleDescription(text)
        line = make_frame(
            make_hbox(make_icon_label(icon, 16, color), (label, 1), *links, margins=(0, 1, 0, 1))
        )
        self._rows_layout.addWidget(line)
        line.show()
