"""The user's regional number format, which spreadsheets apply to pasted cells and CSV files."""

from PySide6.QtCore import QLocale


def get_decimal_mark() -> str:
    """Return "," if the default locale, which is the system's, has a decimal comma, and otherwise "."."""
    return "," if QLocale().decimalPoint() == "," else "."
