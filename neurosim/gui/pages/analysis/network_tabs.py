"""Tabs for a trained network: Lipschitz bounds, their training history, and certified radii."""

import numpy as np
from PySide6.QtWidgets import QTableView

from neurosim.core.formatting import format_number
from neurosim.data.table import Column, ColumnType, Table, make_table
from neurosim.gui.canvas.plot_card import PlotCard
from neurosim.gui.pages.analysis.loaders import AnalysisSnapshot
from neurosim.gui.pages.analysis.tab import AnalysisTab
from neurosim.gui.widgets.controls import Action, make_button
from neurosim.gui.widgets.table_view import TableCard
from neurosim.plots import lipschitz as figures
from neurosim.presentation import lipschitz_text
from neurosim.project.targets import ClassificationTarget


class BoundsTab(AnalysisTab):
    title = "Bounds"

    def __init__(self) -> None:
        super().__init__()
        self.bounds_card, self.factors_card = TableCard("Every figure"), TableCard("Factors of the product")
        self.cards_layout.addWidget(self.bounds_card, 5)
        self.cards_layout.addWidget(self.factors_card, 3)

    def get_dependencies(self, snapshot: AnalysisSnapshot) -> tuple[object, ...]:
        return snapshot.analysis.network, snapshot.analysis.sample

    def populate_content(self, snapshot: AnalysisSnapshot) -> None:
        bounds = snapshot.analysis.network
        assert bounds is not None
        member_count, layer_count = bounds.layer_norms.shape
        ensemble_note = (
            f" The product is the mean over the {member_count} members." if member_count > 1 else ""
        )
        self.summary_label.setText(
            f"The network's Lipschitz constant lies between the lower bound, "
            f"{format_number(bounds.lower_bound)}, and the lowest upper bound, "
            f"{format_number(bounds.upper_bound)}.{ensemble_note}"
        )
        names, values, descriptions = zip(*lipschitz_text.build_bounds_table(snapshot.analysis), strict=True)
        self.bounds_card.view.set_table(
            make_table({"Figure": names, "Value": values, "Meaning": descriptions})
        )
        member_indices, layer_indices = np.divmod(np.arange(member_count * layer_count), layer_count)
        columns = {"Member": member_indices + 1} if member_count > 1 else {}
        columns |= {
            "Layer": layer_indices + 1,
            "Slope": bounds.max_derivatives[layer_indices],
            "Norm": bounds.layer_norms.ravel(),
        }
        self.factors_card.view.set_table(make_table(columns))


class BoundsHistoryTab(AnalysisTab):
    title = "Through training"

    def __init__(self) -> None:
        super().__init__()
        self.bounds_plot, self.error_plot = PlotCard(), PlotCard()
        self.cards_layout.addWidget(self.bounds_plot, 1)
        self.cards_layout.addWidget(self.error_plot, 1)

    def get_dependencies(self, snapshot: AnalysisSnapshot) -> tuple[object, ...]:
        return snapshot.analysis.bounds_history, snapshot.analysis.sample

    def populate_content(self, snapshot: AnalysisSnapshot) -> None:
        bounds_history, run = snapshot.analysis.bounds_history, snapshot.run
        assert bounds_history is not None and run is not None
        if not len(bounds_history.epochs):
            self.show_placeholder(
                "This run kept no weights from along its training."
                if bounds_history.is_complete
                else "Working on it…"
            )
            return
        self.summary_label.setText(
            "A Lipschitz constant that keeps growing after the validation error stops falling is a sign of "
            "overfitting. Weight decay and early stopping hold it down."
        )
        self.bounds_plot.set_figure(figures.build_bounds_history_figure(snapshot.analysis, run.history))
        self.error_plot.set_figure(figures.build_error_history_figure(run.history))


class CertifiedRadiiTab(AnalysisTab):
    title = "Safe distance"

    def __init__(self, on_certify_all: Action) -> None:
        super().__init__()
        self._snapshot: AnalysisSnapshot | None = None
        self.plot, self.card = PlotCard(), TableCard("Each row")
        self.card.view.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.card.view.selectionModel().selectionChanged.connect(self._describe_selection)
        self.certify_all_button = make_button(
            "Prove all rows", on_certify_all, help="Gives every row a proof of its own."
        )
        self.header_layout.addWidget(self.certify_all_button)
        self.cards_layout.addWidget(self.plot, 1)
        self.cards_layout.addWidget(self.card, 1)

    def show_analysis(self, snapshot: AnalysisSnapshot, is_running: bool) -> None:
        super().show_analysis(snapshot, is_running)
        radii = snapshot.analysis.radii
        self.certify_all_button.setVisible(radii is not None and radii.unrefined_count > 0 and not is_running)

    def get_dependencies(self, snapshot: AnalysisSnapshot) -> tuple[object, ...]:
        return (snapshot.analysis.radii,)

    def populate_content(self, snapshot: AnalysisSnapshot) -> None:
        radii, row_indices, run = snapshot.analysis.radii, snapshot.analysis.radius_rows, snapshot.run
        assert (
            radii and row_indices is not None and run and isinstance(run.model.target, ClassificationTarget)
        )
        self._snapshot, target = snapshot, run.model.target
        actual = run.effective_experiment.dataset.table[target.name].take(row_indices)
        columns = (
            *make_table({"Row": row_indices + 1, "Distance": radii.values}).columns,
            Column("Answer", ColumnType.CATEGORY, radii.predicted_classes.astype(np.int32), target.labels),
            Column("Actual", actual.column_type, actual.values, actual.labels),
            Column("Proof", ColumnType.CATEGORY, radii.is_refined.astype(np.int32), ("quick", "own")),
        )
        self.card.view.clearSelection()
        self.card.view.set_table(
            Table(columns), row_indices=np.argsort(radii.values, kind="stable"), digits=3
        )
        self.plot.set_figure(figures.build_certified_radii_figure(radii))
        self._describe_selection()

    def _describe_selection(self) -> None:
        if self._snapshot is None or self._snapshot.run is None:
            return
        analysis, selected_rows = self._snapshot.analysis, self.card.view.get_selected_rows()
        if len(selected_rows) == 1:
            self.summary_label.setText(
                lipschitz_text.describe_row_radius(analysis, self._snapshot.run, int(selected_rows[0]))
            )
        else:
            self.summary_label.setText(
                f"{lipschitz_text.describe_radii(analysis)} Select a row to see this in your units."
            )
