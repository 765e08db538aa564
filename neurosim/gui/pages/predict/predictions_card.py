"""The prediction table. Predictions precede the inputs, so they stay visible in wide tables."""

import numpy as np
from PySide6.QtWidgets import QCheckBox, QTableView

from neurosim.core.formatting import format_count
from neurosim.data.table import Table
from neurosim.gui.widgets.controls import Action, make_button, make_tool_button
from neurosim.gui.widgets.layout import Card
from neurosim.gui.widgets.table_view import TableView
from neurosim.gui.widgets.text import Label
from neurosim.inference.prediction import Predictions

_WARNINGS_COLUMN_WIDTH = 240


class PredictionsCard(Card):
    def __init__(self, on_export: Action) -> None:
        self.view, self.warning = TableView("Answers", has_row_numbers=True), Label(wrap=True)
        super().__init__("Answers", (self.view, 1), self.warning)
        self.predictions: Predictions | None = None
        self._leading_names: tuple[str, ...] = ()
        self.view.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.view.row_clicked.connect(self._show_row_warning)
        self.only_flagged = QCheckBox("Only rows with warnings")
        self.only_flagged.toggled.connect(self._populate_table)
        self.export_button = make_button(
            "Export…", on_export, "primary", help="Every row and column, as CSV or xlsx."
        )
        self.header.addWidget(self.only_flagged)
        self.header.addWidget(make_tool_button("copy", "Copy the table", self.view.copy_all))
        self.header.addWidget(self.export_button)
        self.header.setSpacing(8)

    def show_predictions(self, predictions: Predictions, title: str, leading_names: tuple[str, ...]) -> None:
        """Show `predictions`, preceded by the input columns named in `leading_names`."""
        self.set_title(f"{title} · {format_count(predictions.input_table.row_count, 'row')}")
        if predictions is not self.predictions:
            self.predictions, self._leading_names = predictions, leading_names
            self._populate_table()

    def _populate_table(self) -> None:
        if (predictions := self.predictions) is None:
            return
        flagged_rows, input_table = np.flatnonzero(predictions.has_warning), predictions.input_table
        leading_columns = list(dict.fromkeys(filter(None, map(input_table.find_column, self._leading_names))))
        predicted, *others, warnings = predictions.added_columns
        prediction_columns = (
            predicted,
            *predictions.probability_columns,
            *others,
            *predictions.extra_columns,
            *[warnings] * bool(len(flagged_rows)),
        )
        table = Table(
            (
                *leading_columns,
                *prediction_columns,
                *(column for column in input_table.columns if column not in leading_columns),
            )
        )
        row_indices = flagged_rows if self.only_flagged.isChecked() and len(flagged_rows) else None
        warning_column_index = (
            len(leading_columns) + len(prediction_columns) - 1 if len(flagged_rows) else None
        )
        self.only_flagged.setVisible(0 < len(flagged_rows) < input_table.row_count)
        self.view.set_table(
            table,
            "Answers",
            row_indices,
            cell_color=lambda _, column_index: "warning" if column_index == warning_column_index else None,
        )
        if warning_column_index is not None:
            self.view.setColumnWidth(warning_column_index, _WARNINGS_COLUMN_WIDTH)
        self._show_row_warning(int(flagged_rows[0]) if len(flagged_rows) else 0)

    def _show_row_warning(self, row_index: int) -> None:
        text = self.predictions.added_columns[-1].format_cell(row_index) if self.predictions else ""
        self.warning.set_message(text and f"Row {row_index + 1:,}: {text}")

    def clear_predictions(self) -> None:
        self.predictions = None
        self.view.set_table(Table(()))
        self.warning.set_message("")
