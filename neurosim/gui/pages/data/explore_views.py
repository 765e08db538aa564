"""The Distribution and Correlations views of the Data page."""

from typing import Any

import numpy as np
from PySide6.QtWidgets import QWidget

from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.dataset import Dataset, Task
from neurosim.data.exploration import compute_correlations
from neurosim.data.table import Table
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.jobs.latest_result import LatestResultLoader
from neurosim.gui.widgets.controls import ComboBox
from neurosim.gui.widgets.layout import GAP, make_hbox, make_vbox
from neurosim.gui.widgets.table_view import TableCard
from neurosim.gui.widgets.text import Label
from neurosim.plots import exploration
from neurosim.plots.figure import Figure

# The distribution, the frequency table, the target's figure, its classes and the selected class.
_Distribution = tuple[Figure | None, Table, Figure | None, tuple[str, ...], str | None]
_MAX_CLASS_CHOICE_COUNT = 1000


def _compute_distribution(dataset: Dataset, name: str, label: str | None) -> ProgressGenerator[_Distribution]:
    rows = dataset.usable_rows
    if not len(rows):
        return None, Table(()), None, (), None
    column = dataset.table[name].take(rows)
    figure = exploration.build_distribution_figure(column)
    yield Progress("Counting rows")
    frequencies = exploration.build_frequency_table(column)
    yield Progress("Counting rows")
    target = next((target.take(rows) for target in dataset.targets if target.name != name), None)
    if target is None:
        return figure, frequencies, None, (), None
    if dataset.task is Task.REGRESSION:
        return figure, frequencies, exploration.build_target_by_bin_figure(column, target, None), (), None
    target = target.as_category()
    counts = np.bincount(target.values)
    rarest_index = int(np.where(counts > 0, counts, np.inf).argmin())
    index = target.labels.index(label) if label in target.labels else rarest_index
    target_figure = exploration.build_target_by_bin_figure(column, target, index)
    return figure, frequencies, target_figure, target.labels[:_MAX_CLASS_CHOICE_COUNT], target.labels[index]


def _compute_correlation_figure(dataset: Dataset) -> ProgressGenerator[Figure | None]:
    columns = exploration.select_correlation_columns(dataset)
    if len(columns) < 2:
        return None
    correlations = yield from compute_correlations(columns, dataset.usable_rows)
    return exploration.build_correlation_figure(columns, correlations)


def _show_figure(card: PlotCard, figure: Figure | None, title: str, message: str) -> None:
    if figure is None:
        card.set_title(title)
        card.set_message(message)
    else:
        card.set_figure(figure)


class DistributionView(QWidget):
    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self._dataset: Dataset | None = None
        self._loader = LatestResultLoader(context.jobs, JobKind.DISTRIBUTION)
        self.column_selector, self.class_selector = ComboBox("Column to explore"), ComboBox("Class")
        self._class_label = Label("Class", "muted")
        self.distribution, self.target_plot = PlotCard("Distribution"), PlotCard("Target")
        self.frequencies = TableCard("Frequency table")
        selectors = make_hbox(
            Label("Column", "muted"), (self.column_selector, 1), self._class_label, (self.class_selector, 1)
        )
        right_column = make_vbox((self.target_plot, 3), (self.frequencies, 2), gap=GAP)
        self.setLayout(
            make_vbox(selectors, (make_hbox((self.distribution, 1), (right_column, 1), gap=GAP), 1))
        )
        for selector in (self.column_selector, self.class_selector):
            selector.value_selected.connect(self._request_result)

    def show_dataset(self, dataset: Dataset) -> None:
        if dataset is not self._dataset:
            self._dataset, names, selected_name = dataset, dataset.table.names, self.column_selector.value
            self.column_selector.set_choices({name: name for name in names})
            default_name = (*dataset.inputs, *dataset.table.columns)[0].name
            self.column_selector.set_value(selected_name if selected_name in names else default_name)
        self._request_result()

    def _request_result(self) -> None:
        assert self._dataset is not None
        inputs: tuple[Dataset, str, Any] = (
            self._dataset,
            str(self.column_selector.value),
            self.class_selector.value,
        )
        self._loader.request_result(inputs, lambda: _compute_distribution(*inputs), self._on_result)

    def _on_result(self, result: _Distribution) -> None:
        figure, frequencies, target_figure, labels, label = result
        _show_figure(self.distribution, figure, "Distribution", "No row is in use.")
        _show_figure(self.target_plot, target_figure, "Target", "Choose a column other than the target.")
        self.frequencies.view.set_table(frequencies, digits=None)
        if labels:
            self.class_selector.set_choices({text: text for text in labels})
            self.class_selector.set_value(label)
        for widget in (self._class_label, self.class_selector):
            widget.setVisible(bool(labels))


class CorrelationView(PlotCard):
    def __init__(self, context: WindowContext) -> None:
        super().__init__("Correlations")
        self._loader = LatestResultLoader(context.jobs, JobKind.CORRELATIONS)
        caption = (
            "Linear association only, for up to 30 targets and inputs that are numbers, dates, or ordered or "
            "two-valued categories."
        )
        self.body.addWidget(Label(caption, "caption", wrap=True))

    def show_dataset(self, dataset: Dataset) -> None:
        self._loader.request_result((dataset,), lambda: _compute_correlation_figure(dataset), self._on_result)

    def _on_result(self, figure: Figure | None) -> None:
        _show_figure(self, figure, "Correlations", "Correlations need two such columns.")
