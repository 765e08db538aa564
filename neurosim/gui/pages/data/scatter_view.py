"""Scatter plot of two user-selected columns."""

from functools import partial

import numpy as np

from neurosim.core.progress import wrap_blocking_call
from neurosim.data.dataset import Dataset
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.widgets.controls import ComboBox
from neurosim.gui.widgets.layout import make_hbox
from neurosim.gui.widgets.text import Label
from neurosim.plots.figure import Figure
from neurosim.plots.scatter import build_scatter_figure

_MAX_CANDIDATE_COLUMN_COUNT = 100


class ScatterView(PlotCard):
    def __init__(self, context: WindowContext) -> None:
        super().__init__("Scatter plot")
        self._context = context
        self._dataset: Dataset | None = None
        self.x_selector, self.y_selector = ComboBox("X axis"), ComboBox("Y axis")
        selectors = (
            Label("X axis", "muted"),
            (self.x_selector, 1),
            Label("Y axis", "muted"),
            (self.y_selector, 1),
        )
        self.header.insertLayout(1, make_hbox(*selectors, margins=(0, 0, 10, 0)), 3)
        self.x_selector.value_selected.connect(self._request_figure)
        self.y_selector.value_selected.connect(self._request_figure)
        self.point_picked.connect(self._show_row)
        context.document.project_replaced.connect(self._reset_state)

    def show_dataset(self, dataset: Dataset) -> None:
        if dataset is self._dataset:
            return
        self._dataset, names = dataset, dataset.table.names
        inputs = sorted(
            dataset.inputs[:_MAX_CANDIDATE_COLUMN_COUNT],
            key=lambda c: (c.is_labeled, len(set(c.values[:100].tolist())) < 10),
        )
        default_names = [column.name for column in (*inputs, *dataset.targets, *dataset.table.columns * 2)]
        for combo_box, default in zip((self.x_selector, self.y_selector), default_names, strict=False):
            selected_name = combo_box.value if combo_box.value in names else default
            combo_box.set_choices({name: name for name in names})
            combo_box.set_value(selected_name)
        self._request_figure()

    def _reset_state(self) -> None:
        self._dataset = None
        self.set_message("")
        for combo_box in (self.x_selector, self.y_selector):
            combo_box.set_value(None)

    def _request_figure(self) -> None:
        assert self._dataset is not None
        build_figure = partial(
            build_scatter_figure, self._dataset, str(self.x_selector.value), str(self.y_selector.value)
        )
        self._context.jobs.start_silent_job(
            JobKind.SCATTER_PLOT, wrap_blocking_call("Plotting", build_figure), self._on_figure_ready
        )

    def _on_figure_ready(self, figure: Figure | None) -> None:
        if figure is None:
            self.set_message("No row in use has a value in both columns.")
        else:
            self.set_figure(figure)

    def _show_row(self, row_index: int) -> None:
        assert self._dataset is not None
        self._context.navigation.show_rows(
            self._dataset.table, np.array([row_index]), "The point you clicked"
        )
