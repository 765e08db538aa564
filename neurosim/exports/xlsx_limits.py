"""Size limits of xlsx sheets, and conversion to serial dates."""

from neurosim.core.arrays import Array
from neurosim.data.reading.dates import DAYS_BEFORE_1970
from neurosim.data.table import SECONDS_PER_DAY

MAX_SHEET_ROWS, MAX_SHEET_COLUMNS, MAX_CELL_LENGTH = 1_048_576, 16_384, 32_767
# Spreadsheet applications disagree on serial dates before 1 March 1900.
MIN_SERIAL_DATE = 61


def to_serial_date[Times: (float, Array)](seconds: Times) -> Times:
    """Convert Unix time in `seconds` to a spreadsheet serial date."""
    return seconds / SECONDS_PER_DAY + DAYS_BEFORE_1970
