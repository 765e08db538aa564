"""Concatenation of the rows of two tables, whose columns are matched by name."""

from dataclasses import replace

import numpy as np

from neurosim.data.encoding import find_label_indices, get_numeric_values
from neurosim.data.table import Column, ColumnType, Table


def concatenate_tables(table: Table, other_table: Table) -> Table:
    """Append the rows of `other_table` to the columns of `table`. A column that it lacks is missing there."""
    return Table(tuple(concatenate_column(column, other_table) for column in table.columns))


def concatenate_column(column: Column, other_table: Table) -> Column:
    """Append the values of the same column in `other_table`. Its new labels follow those of `column`."""
    other_column = other_table.find_column(column.name) or Column(
        column.name, ColumnType.NUMBER, np.full(other_table.row_count, np.nan)
    )
    if not column.is_labeled:
        return replace(column, values=np.concatenate([column.values, get_numeric_values(other_column)]))
    other_column = other_column.as_category()
    label_indices = find_label_indices(other_column, column.labels)
    is_new = label_indices == len(column.labels)
    new_codes = np.unique(other_column.values[is_new])
    codes = np.where(is_new, label_indices + np.searchsorted(new_codes, other_column.values), label_indices)
    labels = column.labels + tuple(other_column.labels[code] for code in new_codes)
    return replace(column, values=np.concatenate([column.values, codes]).astype(np.int32), labels=labels)
