"""Recovery of a delimited table whose whole lines were saved as the cells of one column."""

from io import StringIO

from neurosim.core.progress import ProgressGenerator
from neurosim.data.dataset import Dataset
from neurosim.data.read_options import SEPARATORS, ReadOptions
from neurosim.data.reading.cells import format_raw_cell
from neurosim.data.reading.delimited import read_delimited_table
from neurosim.data.reading.number_formats import sample_texts
from neurosim.data.reading.numbers import is_number
from neurosim.data.reading.raw_table import RawTable

_SEPARATOR_NAMES = ("tab", "semicolon", "bar", "comma")


def split_single_column(
    raw_table: RawTable, options: ReadOptions, reference_dataset: Dataset | None
) -> ProgressGenerator[RawTable]:
    """Return `raw_table` split into columns if its only name and nearly all cells contain a separator."""
    if (
        len(raw_table.names) != 1
        or not raw_table.row_count
        or options.separator
        or raw_table.has_only_data_rows
    ):
        return raw_table
    name, (column,) = raw_table.names[0], raw_table.pop_columns()
    raw_table.add_columns([column])
    sample = sample_texts(column.texts)
    if (reference_dataset and reference_dataset.table.find_column(name)) or all(map(is_number, sample)):
        return raw_table
    candidates = [
        separator_name
        for separator_name in _SEPARATOR_NAMES
        if sum(SEPARATORS[separator_name] in text for text in sample) > 0.8 * len(sample)
    ]
    separator_name = next((candidate for candidate in candidates if SEPARATORS[candidate] in name), None)
    if separator_name is None:
        if candidates:
            raw_table.notes.append(
                f"All the data fell into one column, although its cells contain a {candidates[0]}. Check the "
                "separator and the row of column names."
            )
        return raw_table
    lines = (format_raw_cell(column.get_cell(index)) for index in range(raw_table.row_count))
    text = "\n" * (raw_table.first_row_number - 2) + "\n".join([name, *lines])
    split_table, _ = yield from read_delimited_table(
        StringIO(text, newline=""),
        len(text),
        ReadOptions(separator=SEPARATORS[separator_name], keep_all_rows=options.keep_all_rows),
        reference_dataset,
    )
    split_table.notes[:0] = [
        *raw_table.notes,
        f"Each row was saved as one cell, so it was split at each {separator_name}.",
    ]
    return split_table
