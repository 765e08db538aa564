"""Editable table of the future values of a forecast's known inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QApplication, QHeaderView, QTableWidget, QTableWidgetItem

from neurosim.core.progress import ProgressGenerator
from neurosim.data.dataset import Dataset
from neurosim.data.table import Table, normalize_name
from neurosim.forecasting.forecast import Forecast
from neurosim.forecasting.planning import PlannedCells
from neurosim.gui.context import WindowContext
from neurosim.gui.dialogs import ask_open_path
from neurosim.gui.widgets.controls import make_button
from neurosim.gui.widgets.layout import Card
from neurosim.gui.widgets.text import Label
from neurosim.inference.manual_entry import parse_entered_cells
from neurosim.inference.prediction import build_reference_dataset
from neurosim.project.run import Run

# Longer plans are loaded from a file.
_MAX_ROW_COUNT = 1000


@dataclass(frozen=True, eq=False)
class PlanDraft:
    """The planned values that the user gave. Typed cells override `table`."""

    table: Table | None = None
    # (series label or None for all series, input name) -> lead time -> text
    texts: Mapping[tuple[str | None, str], Mapping[int, str]] = field(default_factory=dict)

    def parse_cells(self, run: Run) -> ProgressGenerator[list[PlannedCells]]:
        """Parse the cells typed for the known inputs of `run`, those for all series first."""
        assert run.series is not None
        cells = []
        for (label, name), texts in sorted(self.texts.items(), key=lambda item: item[0][0] is not None):
            if name in run.series.layout.known_inputs:
                table = yield from parse_entered_cells(run, {name: list(texts.values())})
                cells.append(PlannedCells(label, np.array(list(texts)), table.columns[0]))
        return cells


class PlanEditor(Card):
    edited = Signal()

    def __init__(self, context: WindowContext) -> None:
        self.sheet, self.message_label = QTableWidget(), Label(role="muted", wrap=True)
        super().__init__("Planned values", self.message_label, (self.sheet, 1))
        self._context, self.draft = context, PlanDraft()
        self._label: str | None = None
        self._names: tuple[str, ...] = ()
        self.sheet.setAccessibleName("Planned values")
        self.sheet.setTabKeyNavigation(False)
        self.sheet.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.sheet.itemChanged.connect(self._on_item_changed)
        self.header.addWidget(make_button("Open a plan…", self._open_file, "quiet"))
        self.header.addWidget(make_button("Paste", self._paste_clipboard, "quiet"))
        self.header.addWidget(make_button("Clear", lambda: self._set_draft(PlanDraft()), "quiet"))

    def show_forecast(self, forecast: Forecast, is_shared: bool) -> None:
        """Show the inputs of `forecast`. If `is_shared`, edits apply to every series."""
        self._label, self._names = None if is_shared else forecast.label, forecast.future_inputs.names
        row_count = min(len(forecast.point_forecast), _MAX_ROW_COUNT)
        hint = "Type, paste or open the values that you plan. Those in italics were assumed."
        scope = [f"This shows {forecast.label}; what you type here applies to every series."] * is_shared
        self.message_label.setText(" ".join([hint, *scope]))
        with QSignalBlocker(self.sheet):
            self.sheet.setRowCount(row_count)
            self.sheet.setColumnCount(len(self._names))
            self.sheet.setHorizontalHeaderLabels(self._names)
            self.sheet.setVerticalHeaderLabels(list(map(forecast.future_time.format_cell, range(row_count))))
            for index, column in enumerate(forecast.future_inputs.columns):
                for row in range(row_count):
                    # Replacing an item would close an editor that is open on it.
                    if (item := self.sheet.item(row, index)) is None:
                        self.sheet.setItem(row, index, item := QTableWidgetItem())
                    font = item.font()
                    font.setItalic(bool(forecast.assumed_masks[index][row]))
                    item.setFont(font)
                    item.setText(column.format_cell(row))

    def load_source(self, source: Path | str) -> None:
        """Read a file or text with column names as the plan, or paste other text at the current cell."""
        rows = [] if isinstance(source, Path) else [line.split("\t") for line in source.splitlines()]
        has_header = bool(rows) and any(
            normalize_name(x) in normalize_name(" ".join(rows[0])) for x in self._names
        )
        if rows and not has_header:
            self._enter_cells(max(self.sheet.currentRow(), 0), max(self.sheet.currentColumn(), 0), rows)
        elif (run := self._context.document.run) is not None:
            reference = build_reference_dataset(run, {})
            self._context.files.read_dataset(source, self._set_dataset, reference_dataset=reference)

    def _set_dataset(self, dataset: Dataset) -> None:
        self._set_draft(PlanDraft(dataset.table))

    def _set_draft(self, draft: PlanDraft) -> None:
        self.draft = draft
        self.edited.emit()

    def _enter_cells(self, first_row: int, first_column: int, rows: list[list[str]]) -> None:
        texts = {key: dict(value) for key, value in self.draft.texts.items()}
        for lead_time, cells in enumerate(rows, first_row + 1):
            for name, text in zip(self._names[first_column:], cells, strict=False):
                texts.setdefault((self._label, name), {})[lead_time] = text
        self._set_draft(replace(self.draft, texts=texts))

    def _on_item_changed(self, item: QTableWidgetItem) -> None:
        self._enter_cells(item.row(), item.column(), [[item.text()]])

    def _open_file(self) -> None:
        if path := ask_open_path(self, "Open planned values"):
            self.load_source(path)

    def _paste_clipboard(self) -> None:
        if text := QApplication.clipboard().text():
            self.load_source(text)
        else:
            self._context.messages.show_message("The clipboard has no cells. Copy the planned values first.")
