"""Base class of the Explain page's four views."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from neurosim.gui.context import WindowContext
from neurosim.gui.widgets.banner import Actions
from neurosim.gui.widgets.controls import ComboBox
from neurosim.gui.widgets.diagnostic_banner import DiagnosticBanner
from neurosim.gui.widgets.layout import LayoutItemSpec, make_frame, make_vbox
from neurosim.gui.widgets.text import Label
from neurosim.plots.importance import MAX_BAR_COUNT
from neurosim.presentation.diagnostics import Diagnostic
from neurosim.project.run import Run

# Height of the banner plus the plot frame, and the minimum height of a labeled bar.
_HEIGHT_AROUND_BARS, _BAR_HEIGHT = 220, 15


class ExplainView(QWidget):
    """A diagnostic banner above the content in `body`, with settings widgets in `side`."""

    # Emitted when the view's state changed and it needs a refresh.
    changed = Signal()

    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self.context, self.document = context, context.document
        self.run: Run | None = None
        self.max_bar_count = MAX_BAR_COUNT
        self.diagnostic_banner = DiagnosticBanner(context)
        self.body, self.side = make_vbox(self.diagnostic_banner), make_vbox(gap=14)
        self.settings = make_frame(self.side)
        self.setLayout(self.body)

    def show_run(self, run: Run) -> None:
        is_new_model = self.run is None or self.run.model is not run.model
        self.run = run
        if is_new_model:
            self.on_model_changed(run)
        self.refresh_view(run)

    def on_model_changed(self, run: Run) -> None:
        """Hook called before the first `refresh_view` with a different model."""

    def refresh_view(self, run: Run) -> None:
        raise NotImplementedError

    def reset_state(self) -> None:
        self.run = None

    def resizeEvent(self, event: QResizeEvent) -> None:
        max_bar_count = min(MAX_BAR_COUNT, max(4, (self.height() - _HEIGHT_AROUND_BARS) // _BAR_HEIGHT))
        if max_bar_count != self.max_bar_count:
            self.max_bar_count = max_bar_count
            self.emit_changed()

    def show_diagnostics(self, diagnostics: Sequence[Diagnostic], actions: Actions | None = None) -> None:
        self.diagnostic_banner.set_diagnostic(diagnostics[0], diagnostics[1:], actions)

    def add_setting(self, name: str, *controls: LayoutItemSpec, help: str = "") -> QWidget:
        caption = [Label(help, "caption", wrap=True)] if help else []
        field = make_frame(make_vbox(Label(name), *controls, *caption, gap=3))
        self.side.addWidget(field)
        return field

    def emit_changed(self, *_: object) -> None:
        self.changed.emit()


def populate_combo_box(combo_box: ComboBox, names: Sequence[str], selected_index: int = 0) -> None:
    """Fill `combo_box` so that its `currentIndex` is an index into `names`."""
    choices: dict[object, str] = dict(enumerate(names))
    combo_box.set_choices(choices)
    combo_box.set_value(selected_index)
