"""Tabs that list pairs of rows in the dataset's original units."""

import numpy as np
from PySide6.QtWidgets import QSizePolicy, QTableView

from neurosim.analysis.lipschitz.results import RowPairs
from neurosim.core.arrays import Array, Indices
from neurosim.core.formatting import format_count
from neurosim.data.editing import with_excluded_rows
from neurosim.data.table import Column, ColumnType, Table, make_table
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.context import WindowContext
from neurosim.gui.pages.analysis.loaders import AnalysisSnapshot
from neurosim.gui.pages.analysis.tab import AnalysisTab
from neurosim.gui.widgets.controls import make_button
from neurosim.gui.widgets.layout import make_vbox
from neurosim.gui.widgets.table_view import TableCard
from neurosim.lipschitz.training_sample import TrainingSample
from neurosim.plots.lipschitz import build_bounds_comparison_figure
from neurosim.presentation import lipschitz_text
from neurosim.project.results.lipschitz import LipschitzAnalysis

_MAX_PAIR_COUNT, _MAX_SCALED_COLUMN_COUNT = 2000, 100
_PLOT_FRAME_HEIGHT, _PLOT_ROW_HEIGHT = 112, 28


class _PairsTab(AnalysisTab):
    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self._context = context
        self._row_indices: Indices = np.empty(0, dtype=np.intp)
        self.card = TableCard(self.title)
        self.card.view.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.exclude_button = make_button(
            "Leave out", self._exclude_selected_rows, help="Keeps the selected rows out of training."
        )
        self.card.header.insertWidget(1, self.exclude_button)
        self.card.view.selectionModel().selectionChanged.connect(self._update_exclude_button)
        self.cards_layout.addWidget(self.card)

    def show_analysis(self, snapshot: AnalysisSnapshot, is_running: bool) -> None:
        super().show_analysis(snapshot, is_running)
        # Row indices are invalid for a time series, whose rows are derived, and for a reloaded table with a
        # different row count.
        requested_experiment, project = snapshot.requested_experiment, self._context.document.project
        has_same_row_count = (
            project is not None
            and project.dataset.table.row_count == requested_experiment.dataset.table.row_count
        )
        self.exclude_button.setVisible(has_same_row_count and not requested_experiment.settings.forecast)

    def show_pairs(
        self,
        snapshot: AnalysisSnapshot,
        pairs: RowPairs,
        statistics: dict[str, Array],
        scaled_columns: dict[str, Array] | None = None,
    ) -> None:
        """Show two table lines per pair. `statistics` has a value per pair, `scaled_columns` one per line."""
        experiment, row_indices = snapshot.effective_experiment, pairs.rows[:_MAX_PAIR_COUNT].ravel()
        line_indices = np.arange(len(row_indices))
        leading_columns = {"Pair": line_indices // 2 + 1, "Row": row_indices + 1}
        leading_columns |= {
            name: _round_for_display(values[line_indices // 2]) for name, values in statistics.items()
        }
        source_table = Table((*experiment.dataset.targets, *experiment.inputs)).take(row_indices)
        table = Table(
            make_table(
                {
                    f"{column_name} #" if column_name in source_table.names else column_name: values
                    for column_name, values in leading_columns.items()
                }
            ).columns
            + source_table.columns
            + tuple(
                Column(name, ColumnType.NUMBER, _round_for_display(values, 5))
                for name, values in (scaled_columns or {}).items()
                if name not in source_table.names
            )
        )

        def get_cell_color(line_index: int, column_index: int) -> str | None:
            """Highlight target cells, and mute input cells that are equal in both rows of the pair."""
            if len(leading_columns) <= column_index < len(leading_columns) + len(experiment.dataset.targets):
                return "warning"
            format_cell = table.columns[column_index].format_cell
            return (
                "muted"
                if column_index >= len(leading_columns)
                and format_cell(line_index) == format_cell(line_index ^ 1)
                else None
            )

        if not np.array_equal(row_indices, self._row_indices):
            self.card.view.clearSelection()
        self._row_indices = row_indices
        self.card.set_title(
            self.title + (f", the first {_MAX_PAIR_COUNT:,}" if len(pairs) > _MAX_PAIR_COUNT else "")
        )
        self.card.view.set_table(table, digits=None, cell_color=get_cell_color)
        self._update_exclude_button()

    def _get_selected_rows(self) -> Indices:
        return np.unique(self._row_indices[self.card.view.get_selected_rows()])

    def _update_exclude_button(self) -> None:
        row_indices = self._get_selected_rows()
        self.exclude_button.setEnabled(len(row_indices) > 0)
        self.exclude_button.setText(
            _format_exclude_label(row_indices) if len(row_indices) else "Select a row to leave it out"
        )

    def _exclude_selected_rows(self) -> None:
        row_indices = self._get_selected_rows()
        if self._context.document.edit_dataset(
            _format_exclude_label(row_indices), lambda dataset: with_excluded_rows(dataset, row_indices)
        ):
            self._context.messages.show_status(
                f"Left out {format_count(len(row_indices), 'row')}. Undo reverses this."
            )


def _format_exclude_label(row_indices: Indices) -> str:
    return (
        f"Leave out row {row_indices[0] + 1:,}"
        if len(row_indices) == 1
        else f"Leave out {format_count(len(row_indices), 'row')}"
    )


def _build_scaled_columns(sample: TrainingSample, row_indices: Indices) -> dict[str, Array]:
    """Return the network's targets and inputs at `row_indices`, from which ‖Δf‖ and ‖Δx‖ follow."""
    table, feature_names = sample.experiment.dataset.table, sample.encoder.feature_names
    targets = sample.target.encode(table, row_indices)
    if len(feature_names) + targets.shape[1] > _MAX_SCALED_COLUMN_COUNT:
        return {}
    names = ["f"] if targets.shape[1] == 1 else [f"f{index + 1}" for index in range(targets.shape[1])]
    names += [f"x{index + 1}: {name}" for index, name in enumerate(feature_names)]
    return dict(zip(names, np.hstack([targets, sample.encoder.encode(table, row_indices)]).T, strict=True))


def _round_for_display(values: Array, digits: int = 4) -> Array:
    return np.array(
        [float(f"{value:.{digits}g}") if abs(value) < 1e4 else round(value) for value in values.tolist()]
    )


class SteepestTab(_PairsTab):
    title = "Steepest pairs"
    uses_current_data = True

    def get_dependencies(self, snapshot: AnalysisSnapshot) -> tuple[object, ...]:
        return (snapshot.analysis.sample,)

    def populate_content(self, snapshot: AnalysisSnapshot) -> None:
        pairs = snapshot.analysis.sample.steepest_pairs
        summary = lipschitz_text.describe_steepest_pairs(snapshot.analysis.sample)
        if not len(pairs):
            self.show_placeholder(summary)
            return
        self.summary_label.setText(summary)
        self.show_pairs(
            snapshot,
            pairs,
            {"Ratio": pairs.ratios, "‖Δf‖": pairs.target_distances, "‖Δx‖": pairs.input_distances},
            _build_scaled_columns(snapshot.sample, pairs.rows.ravel()),
        )


class OverviewTab(AnalysisTab):
    """The comparison plot above the table of steepest pairs."""

    title = "Overview"
    uses_current_data = True

    def __init__(self, context: WindowContext) -> None:
        super().__init__()
        self.comparison_plot, self.pairs = PlotCard(), SteepestTab(context)
        self._compared_analyses: tuple[LipschitzAnalysis, ...] = ()
        self.summary_label.hide()
        self.cards_layout.addLayout(make_vbox((self.comparison_plot, 100), (self.pairs, 1), gap=8))
        for widget in (self.comparison_plot, self.pairs, self.pairs.card.view):
            widget.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)

    def set_pairs_visible(self, is_visible: bool) -> None:
        self.pairs.setVisible(is_visible)
        self._update_plot_height()

    def _update_plot_height(self) -> None:
        row_count = max(2, self.comparison_plot.to_table().row_count)
        height = _PLOT_FRAME_HEIGHT + _PLOT_ROW_HEIGHT * row_count
        self.comparison_plot.setMaximumHeight(self.maximumHeight() if self.pairs.isHidden() else height)

    def show_comparison(self, analysis: LipschitzAnalysis, current_analysis: LipschitzAnalysis) -> None:
        if (analysis, current_analysis) != self._compared_analyses:
            self._compared_analyses = analysis, current_analysis
            self.comparison_plot.set_figure(build_bounds_comparison_figure(analysis, current_analysis))
            self._update_plot_height()

    def show_analysis(self, snapshot: AnalysisSnapshot, is_running: bool) -> None:
        self.pairs.show_analysis(snapshot, is_running)


class ConflictsTab(_PairsTab):
    title = "Conflicts"
    uses_current_data = True

    def format_title(self, snapshot: AnalysisSnapshot) -> str:
        return f"{self.title} ({len(snapshot.analysis.sample.conflicts):,})"

    def get_dependencies(self, snapshot: AnalysisSnapshot) -> tuple[object, ...]:
        return (snapshot.analysis.sample.conflict_sizes,)

    def populate_content(self, snapshot: AnalysisSnapshot) -> None:
        sample = snapshot.analysis.sample
        if not len(sample.conflicts):
            self.show_placeholder("No two training rows have the same inputs and different answers.")
            return
        self.summary_label.setText(
            f"{format_count(int(sample.conflict_sizes.sum()), 'row')} in "
            f"{format_count(len(sample.conflicts), 'group')} "
            "have the same inputs and different answers. Two rows that disagree are shown for each group."
        )
        self.show_pairs(snapshot, sample.conflicts, {"Rows in group": sample.conflict_sizes})


class ErrorLowerBoundTab(_PairsTab):
    title = "Unavoidable error"

    def get_dependencies(self, snapshot: AnalysisSnapshot) -> tuple[object, ...]:
        return (snapshot.analysis.error_lower_bound,)

    def populate_content(self, snapshot: AnalysisSnapshot) -> None:
        analysis, error_bound = snapshot.analysis, snapshot.analysis.error_lower_bound
        assert error_bound is not None
        summary = lipschitz_text.describe_error_lower_bound(
            analysis, snapshot.effective_experiment.is_classification
        )
        if not len(error_bound.pairs):
            self.show_placeholder(summary)
            return
        self.summary_label.setText(summary)
        self.show_pairs(
            snapshot,
            error_bound.pairs,
            {"Least error of one": error_bound.min_residuals * (analysis.target_unit or 1)},
        )
