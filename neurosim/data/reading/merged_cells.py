"""Propagation of a merged range's value, which a workbook stores only in its top left cell."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from neurosim.data.reading.body import TOTAL_PATTERN
from neurosim.data.reading.cells import Cell, Row, format_raw_cell

# The inclusive, zero-based (row, column) of the top left and the bottom right cell.
CellRange = tuple[tuple[int, int], tuple[int, int]]


def fill_merged_cells(
    rows: Iterable[Row], ranges: Iterable[CellRange], first_row_index: int, first_column_index: int
) -> Iterator[Row]:
    """Yield `rows` with `ranges` filled. The indices are the sheet position of the first cell of `rows`.

    A note or total that is merged across columns stays in one cell, so that its row is still skipped.
    """
    ranges_by_row = defaultdict(list)
    for (top, left), (bottom, right) in ranges:
        ranges_by_row[top].append((bottom, left - first_column_index, right - first_column_index + 1))
    active_ranges: list[tuple[int, int, int, Cell]] = []
    for row_index, row in enumerate(rows, first_row_index):
        active_ranges = [entry for entry in active_ranges if entry[0] >= row_index]
        for bottom, start, stop in ranges_by_row.get(row_index, ()):
            if not 0 <= start < len(row):
                continue
            is_only_cell = not active_ranges and sum(bool(format_raw_cell(cell)) for cell in row) == 1
            if stop - start == 1 or not (
                is_only_cell or TOTAL_PATTERN.fullmatch(format_raw_cell(row[start]))
            ):
                active_ranges.append((bottom, start, min(stop, len(row)), row[start]))
        filled_row = list(row)
        for _, start, stop, cell in active_ranges:
            filled_row[start:stop] = [cell] * (stop - start)
        yield filled_row
