"""The regression curve or decision regions of the network in view, or the enlarged response of a neuron."""

import numpy as np

from neurosim.core.formatting import format_count
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.pages.train.session import SimulatorSession
from neurosim.gui.widgets.controls import make_button
from neurosim.gui.widgets.text import ElidedLabel
from neurosim.inspection.response_surface import ResponseSurface
from neurosim.plots.response_surface import highlight_row
from neurosim.plots.simulator import build_neuron_figure
from neurosim.plots.true_curve import overlay_true_curve
from neurosim.presentation.trace_text import format_neuron_name
from neurosim.project.run import Run


class FitPlot(PlotCard):
    def __init__(self, context: WindowContext, session: SimulatorSession) -> None:
        super().__init__("Fit")
        self._context, self._session = context, session
        self.note = ElidedLabel(role="caption")
        self.note.setToolTip("A row's other values differ from those, so it need not match the picture.")
        self.body.addWidget(self.note)
        self.body.setSpacing(0)
        self.fit_button = make_button(
            "Show the fit", lambda: session.select_parameter(session.selection), "link"
        )
        self.header.insertWidget(1, self.fit_button)
        self.point_picked.connect(self._show_row)
        self._drawn_state: object = None

    @property
    def response_surface(self) -> ResponseSurface | None:
        return self._session.frame.surface if self._session.frame else None

    def refresh_view(self) -> None:
        session, frame, figure = self._session, self._session.frame, self._session.fit_figure
        neuron = session.selection if session.is_neuron_enlarged else None
        if (state := (frame, neuron, session.followed_row_index)) == self._drawn_state:
            return
        self._drawn_state = state
        self.fit_button.setVisible(neuron is not None)
        fixed_input_count = frame.surface.fixed_input_count if frame else 0
        self.note.set_message(
            f"A slice: {format_count(fixed_input_count, 'other input')} held at typical values."
            if fixed_input_count
            else ""
        )
        if frame is None or figure is None:
            self.set_message("Getting ready…")
            return
        if neuron is not None:
            figure = build_neuron_figure(
                format_neuron_name(frame.request.model, neuron.layer_index, neuron.unit_index),
                frame.surface,
                frame.responses[neuron.layer_index][neuron.unit_index],
                frame.normalized_responses[neuron.layer_index][neuron.unit_index],
            )
        elif (project := self._context.document.project) and project.lesson:
            run = session.source if isinstance(session.source, Run) else None
            figure = overlay_true_curve(figure, frame.surface, project.lesson.true_curve, run)
        if session.followed_row_index is not None and (neuron is None or frame.surface.y_axis is not None):
            figure = highlight_row(figure, frame.surface, session.followed_row_index)
        self.set_figure(figure)

    def _show_row(self, row_index: int) -> None:
        assert self.response_surface is not None
        if self._session.followed_row_index is not None:
            self._session.follow_row(row_index, self._session.shows_gradients)
        else:
            self._context.navigation.show_rows(
                self.response_surface.table, np.array([row_index]), "Training row"
            )
