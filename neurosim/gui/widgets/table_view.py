"""Virtualized table view with sorting, copy and export."""

import numpy as np
from PySide6.QtCore import QItemSelectionModel, QItemSelectionRange, QModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QApplication, QHeaderView, QSizePolicy, QTableView

from neurosim.core.arrays import Indices
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count
from neurosim.core.progress import wrap_blocking_call
from neurosim.data.table import Column, ColumnType, Table
from neurosim.exports.tables.writers import TABLE_FORMATS, format_tsv, write_table
from neurosim.gui.context import find_context
from neurosim.gui.dialogs import ask_save_path
from neurosim.gui.jobs.kind import JobKind
from neurosim.gui.number_format import get_decimal_mark
from neurosim.gui.widgets.controls import make_tool_button
from neurosim.gui.widgets.layout import Card
from neurosim.gui.widgets.table_model import CellColor, TableModel

_MAX_SYNCHRONOUS_COPY_CELLS = 20_000
_MAX_COPY_CELLS = 5_000_000
_MIN_HEIGHT = 60
_MEASURED_ROWS, _MEASURED_COLUMNS = 12, 60


class _FixedSizeHeader(QHeaderView):
    """Header with a cheap size hint.

    Qt's default queries the model thousands of times, and each call waits for the GIL while a job runs.
    """

    def __init__(self, orientation: Qt.Orientation, table_model: TableModel) -> None:
        super().__init__(orientation)
        self._table_model = table_model
        self.setSectionsClickable(True)

    def sizeHint(self) -> QSize:
        metrics, row_count = self.fontMetrics(), self._table_model.table.row_count
        return QSize(metrics.horizontalAdvance("0" * len(str(row_count))) + 22, metrics.height() + 13)


class TableView(QTableView):
    # Emits the zero-based row index in the table.
    row_clicked = Signal(int)

    def __init__(self, name: str, model: TableModel | None = None, has_row_numbers: bool = False) -> None:
        super().__init__()
        self.name = name
        self.table_model = model or TableModel()
        self._unsorted_row_indices: Indices | None = None
        self.setHorizontalHeader(_FixedSizeHeader(Qt.Orientation.Horizontal, self.table_model))
        self.setVerticalHeader(_FixedSizeHeader(Qt.Orientation.Vertical, self.table_model))
        self.setModel(self.table_model)
        self.setAccessibleName(name)
        self.setAlternatingRowColors(True)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setMinimumSize(120, _MIN_HEIGHT)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self._configure_headers(has_row_numbers)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        for text, slot in (
            ("Copy", self.copy_selection),
            ("Copy all", self.copy_all),
            ("Export…", self.export_table),
        ):
            self.addAction(text, slot)
        copy_action: QAction = self.actions()[0]
        copy_action.setShortcut(QKeySequence.StandardKey.Copy)
        copy_action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        self.clicked.connect(self._emit_row_clicked)
        self.activated.connect(self._emit_row_clicked)

    def _configure_headers(self, has_row_numbers: bool) -> None:
        row_header, column_header = self.verticalHeader(), self.horizontalHeader()
        row_header.setVisible(has_row_numbers)
        row_header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        row_header.setDefaultSectionSize(self.fontMetrics().height() + 10)
        row_header.setDefaultAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        for header in (row_header, column_header):
            # A header that shares the view's selection model queries every selected cell on each paint.
            header.setSelectionModel(QItemSelectionModel(self.table_model, header))
        column_header.setTextElideMode(Qt.TextElideMode.ElideRight)
        column_header.setSortIndicatorClearable(True)
        column_header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        column_header.sortIndicatorChanged.connect(self._apply_sort)
        column_header.setSortIndicatorShown(True)
        # Clicking a header sorts the column and must not also select it.
        column_header.sectionPressed.disconnect()

    def set_table(
        self,
        table: Table,
        name: str = "",
        row_indices: Indices | None = None,
        digits: int | None = 4,
        cell_color: CellColor | None = None,
    ) -> None:
        """Display `table`, or only `row_indices` with their original row numbers.

        `digits` rounds the displayed text only.
        """
        is_new = table.names != self.table_model.table.names
        self.name, self._unsorted_row_indices = name or self.name, row_indices
        self.table_model.digits, self.table_model.cell_color = digits, cell_color
        self.table_model.set_table(table, row_indices if is_new else self._get_sorted_rows(table))
        if is_new:
            self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self._fit_columns(shrink=is_new)

    def get_displayed_rows(self) -> Indices:
        return (
            np.arange(self.table_model.table.row_count)
            if self.table_model.row_indices is None
            else self.table_model.row_indices
        )

    def get_selected_rows(self) -> Indices:
        """Return the zero-based table indices of the selected rows, in display order."""
        is_selected = np.zeros(self.table_model.rowCount(), dtype=bool)
        for selection_range in self._get_selection_ranges():
            is_selected[selection_range.top() : selection_range.bottom() + 1] = True
        return (
            np.flatnonzero(is_selected)
            if self.table_model.row_indices is None
            else self.table_model.row_indices[is_selected]
        )

    def copy_selection(self) -> None:
        """Copy the selected cells, or the whole table if the selection is empty."""
        selection_ranges = self._get_selection_ranges()
        indices = sorted(
            {
                index
                for selection_range in selection_ranges
                for index in range(selection_range.left(), selection_range.right() + 1)
            }
        )
        if not indices:
            self.copy_all()
            return
        row_indices = self.get_selected_rows()
        table = Table(tuple(self.table_model.table.columns[index] for index in indices)).take(row_indices)
        self._copy_table(table, include_header=len(row_indices) == self.table_model.rowCount() > 1)

    def copy_all(self) -> None:
        self._copy_table(self.get_displayed_table(), include_header=True)

    def get_displayed_table(self) -> Table:
        table, row_indices = self.table_model.table, self.table_model.row_indices
        if self._unsorted_row_indices is None or row_indices is None or self.verticalHeader().isHidden():
            return table if row_indices is None else table.take(row_indices)
        return Table(
            (
                Column(table.make_unique_name("Row"), ColumnType.NUMBER, row_indices + 1.0),
                *table.take(row_indices).columns,
            )
        )

    def export_table(self) -> None:
        table, context = self.get_displayed_table(), find_context(self)
        if table.columns and (path := ask_save_path(self, "Export the table", self.name, TABLE_FORMATS)):
            steps, status_text = write_table(table, path, get_decimal_mark()), f"Exported {path.name}."
            context.jobs.start_job(
                "Exporting",
                steps,
                lambda _: context.messages.show_status(status_text),
                survives_project_change=True,
            )

    def _get_selection_ranges(self) -> list[QItemSelectionRange]:
        selection = self.selectionModel().selection()
        return [selection.at(index) for index in range(selection.count())]

    def _copy_table(self, table: Table, include_header: bool) -> None:
        context, cell_count = find_context(self), table.row_count * len(table.columns)
        decimal_mark = get_decimal_mark()

        def set_clipboard_text(text: str) -> None:
            QApplication.clipboard().setText(text if include_header else text.partition("\n")[2])
            context.messages.show_status(f"Copied {format_count(table.row_count, 'row')}.")

        if cell_count > _MAX_COPY_CELLS:
            context.messages.report_error(
                UserError(f"{cell_count:,} cells are too many for the clipboard. Use Export.")
            )
        elif cell_count > _MAX_SYNCHRONOUS_COPY_CELLS:
            context.jobs.start_silent_job(
                JobKind.COPY_TABLE,
                wrap_blocking_call("Copying", lambda: format_tsv(table, decimal_mark)),
                set_clipboard_text,
            )
        elif cell_count:
            set_clipboard_text(format_tsv(table, decimal_mark))

    def _get_sorted_rows(self, table: Table) -> Indices | None:
        column_header = self.horizontalHeader()
        if not 0 <= column_header.sortIndicatorSection() < len(table.columns):
            return self._unsorted_row_indices
        row_indices = (
            np.arange(table.row_count) if self._unsorted_row_indices is None else self._unsorted_row_indices
        )
        column = table.columns[column_header.sortIndicatorSection()].take(row_indices)
        keys = column.values
        if column.is_labeled:
            ranks = np.argsort(np.argsort([label.casefold() for label in column.labels]))
            keys = np.append(ranks, np.nan)[keys]
        ascending = column_header.sortIndicatorOrder() == Qt.SortOrder.AscendingOrder
        return row_indices[np.argsort(keys if ascending else -keys, kind="stable")]

    def _apply_sort(self) -> None:
        self.clearSelection()
        self.table_model.set_table(self.table_model.table, self._get_sorted_rows(self.table_model.table))

    def _fit_columns(self, shrink: bool) -> None:
        get_text_width, row_count = self.fontMetrics().horizontalAdvance, self.table_model.rowCount()
        # Include the first rows: a constant stride can alias with a periodic table.
        indices = {
            *range(min(row_count, _MEASURED_ROWS // 2)),
            *range(0, row_count, max(1, row_count // _MEASURED_ROWS)),
        }
        row_indices = [self.table_model.map_to_table_row(index) for index in indices]
        for index, column in enumerate(self.table_model.table.columns[:_MEASURED_COLUMNS]):
            max_text_width = max(
                (get_text_width(self.table_model.format_cell(row, column)) for row in row_indices), default=0
            )
            width = max(
                64, min(max_text_width + 24, 420), min(int(get_text_width(column.name) * 1.1) + 30, 240)
            )
            self.setColumnWidth(index, width if shrink else max(width, self.columnWidth(index)))

    def _emit_row_clicked(self, index: QModelIndex) -> None:
        self.row_clicked.emit(self.table_model.map_to_table_row(index.row()))


class TableCard(Card):
    """Card with a `TableView` (`view`) and Copy and Export buttons."""

    def __init__(self, title: str, model: TableModel | None = None, has_row_numbers: bool = False) -> None:
        self.view = TableView(title, model, has_row_numbers)
        super().__init__(title, (self.view, 1))
        self.header.addWidget(make_tool_button("copy", "Copy the table", self.view.copy_all))
        self.header.addWidget(make_tool_button("export", "Export the table…", self.view.export_table))

    def fit_to_rows(self, is_compact: bool) -> None:
        """Fix the height to fit all rows if `is_compact`, otherwise use the available height."""
        view = self.view
        scroll_bar_height = view.horizontalScrollBar().sizeHint().height()
        required_height = (
            view.horizontalHeader().sizeHint().height()
            + view.verticalHeader().length()
            + scroll_bar_height
            + 2
        )
        view.setMinimumHeight(required_height if is_compact else _MIN_HEIGHT)
        view.setMaximumHeight(required_height if is_compact else self.maximumHeight())
        self.setSizePolicy(
            QSizePolicy.Policy.Preferred,
            QSizePolicy.Policy.Maximum if is_compact else QSizePolicy.Policy.Preferred,
        )


class RowsCard(TableCard):
    """Card that lists a subset of a table's rows with their original row numbers."""

    def __init__(self, title: str = "Rows") -> None:
        super().__init__(title, has_row_numbers=True)
        self.view.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)

    def show_rows(self, table: Table, row_indices: Indices, title: str) -> None:
        self.set_title(f"{title} · {format_count(len(row_indices), 'row')}")
        self.view.set_table(table, title, np.asarray(row_indices, dtype=np.intp), digits=None)
