"""Size limits; docs/limits.md documents the same values."""

from neurosim.core.errors import UserError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 100_000_000
MAX_CATEGORIES = 10_000
MAX_CLASSES = 1_000
MAX_FORMULA_LENGTH = 2_000
MAX_FORMULA_DEPTH = 100
MAX_STEPS = 200
MAX_WEIGHTS = 10_000_000
MAX_FILE_BYTES = 4_000_000_000
MAX_LINE_CHARACTERS = 4_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
# A sheet is loaded as a dense rectangle, including its empty cells.
MAX_SHEET_CELLS = 30_000_000


def check_limit(amount: int, limit: int, unit_name: str, hint: str) -> None:
    if amount > limit:
        raise UserError(f"The limit is {limit:,} {unit_name}, and this table has more. {hint}")


def check_size(row_count: int, column_count: int) -> None:
    check_limit(column_count, MAX_COLUMNS, "columns", "Remove the columns that you do not need.")
    check_limit(row_count, MAX_ROWS, "rows", "Use a sample of the rows.")
    check_limit(row_count * column_count, MAX_CELLS, "cells", "Use fewer rows or columns.")
