"""Default values and parsing for manually entered prediction rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from neurosim.core.errors import UserError
from neurosim.core.progress import ProgressGenerator
from neurosim.data.preparation import get_source_table
from neurosim.data.read_options import AmbiguousFormatError, ReadOptions
from neurosim.data.reading.cells import RawColumn
from neurosim.data.reading.columns import ColumnReader
from neurosim.data.table import Column, Table
from neurosim.data.time_parts import split_time_parts
from neurosim.inference.prediction import build_reference_dataset, get_required_columns
from neurosim.project.run import Run

_SAMPLE_ROWS = 2000


def build_default_cells(run: Run, row: int) -> dict[str, str]:
    """Return typical training values or, for a series, the next timestamp with an empty target."""
    dataset = run.requested_experiment.dataset
    table, rows = get_source_table(dataset), dataset.usable_rows
    sample = rows[:: 1 + len(rows) // _SAMPLE_ROWS]
    cells = {name: _format_typical_value(table[name].take(sample)) for name in get_required_columns(run)}
    if (fit := run.series) is not None:
        layout, time = fit.layout, run.effective_experiment.dataset.table.columns[0]
        cells |= dict.fromkeys([layout.target, *(x for x in layout.past_inputs if x in table.names)], "")
        time = replace(
            time, values=layout.spacing.generate_future_times(np.unique(time.values), row + 1)[row:]
        )
        columns = split_time_parts(layout.time_parts, table, time.values) if layout.time_parts else [time]
        cells |= {column.name: column.format_cell(0) for column in columns if column.name in cells}
    return cells


def _format_typical_value(column: Column) -> str:
    """Return the mode of a labelled `column`, or else its median, as text."""
    values = np.sort(column.values[~column.missing])
    if not len(values):
        return ""
    if column.is_labeled:
        return column.labels[np.bincount(values).argmax()]
    return Column("", column.column_type, values).format_cell(len(values) // 2)


def parse_entered_cells(run: Run, cells: Mapping[str, Sequence[str]]) -> ProgressGenerator[Table]:
    """Parse `cells` with the training types. "." is a decimal point; "," is read as in the training file."""
    reference_dataset = build_reference_dataset(run, {})
    options_by_column = {
        name: ReadOptions(
            decimal=reference_dataset.resolved_options.decimal if "," in "".join(texts) else "."
        )
        for name, texts in cells.items()
    }
    columns: list[Column] = []
    for name, options in options_by_column.items():
        try:
            columns += yield from ColumnReader(options, options, reference_dataset).read_columns(
                {name: RawColumn.from_cells(list(cells[name]))}, {}
            )
        except AmbiguousFormatError as error:
            raise UserError(f"{error.cause} Correct that cell.") from None
    return Table(tuple(columns))
