"""Formula functions on numbers, conditions and dates. NaN is a missing value.

Exported models trace this code, so it may use only the `PRIMITIVES` of `exports.models.preparation.tracing`.
"""

from typing import Any

import numpy as np

from neurosim.data.reading.dates import DAYS_BEFORE_1970
from neurosim.data.table import SECONDS_PER_DAY

# Spreadsheets ignore relative differences below this, so that 0.1 + 0.2 = 0.3.
_RELATIVE_TOLERANCE = 2.0**-48
# Keeps large integers distinct.
_MAX_TOLERANCE = 2.0**-10
_DAYS_PER_400_YEARS = 146_097
# Days from 0000-03-01, the origin of the calendar arithmetic, to serial day 0.
_SERIAL_ORIGIN = 719_468 - DAYS_BEFORE_1970
_MIN_YEAR = 1900
# The serial days of 0001-01-01 and 10000-01-01.
_MIN_SERIAL_DAY, _END_SERIAL_DAY = -693_593, 2_958_466


def mask_infinite(value: Any) -> Any:
    return value - value + value


def _propagate_missing(result: Any, first: Any, second: Any) -> Any:
    return np.where(np.isnan(first) | np.isnan(second), np.nan, result)


def _compute_tolerance(value: Any) -> Any:
    tolerance = np.absolute(value) * _RELATIVE_TOLERANCE
    return np.where(tolerance < _MAX_TOLERANCE, tolerance, _MAX_TOLERANCE)


def add_numbers(first: Any, second: Any) -> Any:
    total = first + second
    return np.where(np.absolute(total) <= _compute_tolerance(first), 0.0, total)


def subtract_numbers(first: Any, second: Any) -> Any:
    return add_numbers(first, -second)


def compute_power(base: Any, exponent: Any) -> Any:
    return _propagate_missing(np.power(base, exponent), base, exponent)


def compute_logarithm(value: Any, base: Any) -> Any:
    return np.log(value) / mask_infinite(np.log(base))


def compute_sign(value: Any) -> Any:
    return np.where(value < 0, -1.0, np.where(value > 0, 1.0, value))


def compute_floor(value: Any) -> Any:
    return np.floor(value + _compute_tolerance(value))


def compute_modulo(dividend: Any, divisor: Any) -> Any:
    return subtract_numbers(dividend, divisor * compute_floor(dividend / divisor))


def round_number(value: Any, digits: Any, direction: int) -> Any:
    """Round away from zero if `direction` is 1, towards zero if it is -1, and half away from zero if 0."""
    scale = mask_infinite(np.power(10.0, np.floor(np.absolute(digits))))
    scaled = np.where(digits < 0, np.absolute(value) / scale, np.absolute(value) * scale)
    rounded = -compute_floor(-scaled) if direction > 0 else compute_floor(scaled + (direction + 1) / 2)
    return compute_sign(value) * np.where(digits < 0, rounded * scale, rounded / scale)


def select_minimum(first: Any, second: Any) -> Any:
    return _propagate_missing(np.where(first < second, first, second), first, second)


def select_maximum(first: Any, second: Any) -> Any:
    return -select_minimum(-first, -second)


def compare_numbers(first: Any, second: Any, results: tuple[float, float, float]) -> Any:
    """Return the item of `results` for `first` less than, equal to or greater than `second`."""
    difference = subtract_numbers(first, second)
    result = np.where(difference < 0, results[0], np.where(difference > 0, results[2], results[1]))
    return np.where(np.isnan(difference), np.nan, result)


def select_number(condition: Any, if_true: Any, if_false: Any) -> Any:
    return np.where(np.isnan(condition), np.nan, np.where(condition == 0, if_false, if_true))


def negate_condition(condition: Any) -> Any:
    return select_number(condition, 0.0, 1.0)


def compute_conjunction(first: Any, second: Any) -> Any:
    """Return the three-valued AND: false if either operand is false, even if the other is missing."""
    return np.where((first == 0) | (second == 0), 0.0, _propagate_missing(1.0, first, second))


def compute_disjunction(first: Any, second: Any) -> Any:
    return negate_condition(compute_conjunction(negate_condition(first), negate_condition(second)))


def is_missing_number(value: Any) -> Any:
    return np.where(np.isnan(value), 1.0, 0.0)


def replace_missing_number(value: Any, replacement: Any) -> Any:
    return np.where(np.isnan(value), replacement, value)


def convert_to_serial_days(seconds: Any) -> Any:
    return seconds / SECONDS_PER_DAY + DAYS_BEFORE_1970


def convert_to_seconds(serial_days: Any) -> Any:
    """Return seconds since 1970, rounded to milliseconds; NaN outside the years 1 to 9999."""
    seconds = np.floor((serial_days - DAYS_BEFORE_1970) * SECONDS_PER_DAY * 1000 + 0.5) / 1000
    return np.where((serial_days < _MIN_SERIAL_DAY) | (serial_days > _END_SERIAL_DAY - 1), np.nan, seconds)


def _split_date(date: Any) -> tuple[Any, Any, Any]:
    """Return the Gregorian year, month and day. Years start in March internally, so leap days come last."""
    days = compute_floor(date) + _SERIAL_ORIGIN
    century = np.floor((4 * days + 3) / _DAYS_PER_400_YEARS)
    day_of_century = days - np.floor(century * _DAYS_PER_400_YEARS / 4)
    year_of_century = np.floor((4 * day_of_century + 3) / 1461)
    day_of_year = day_of_century - np.floor(year_of_century * 1461 / 4)
    month_index = np.floor((5 * day_of_year + 2) / 153)
    year_carry = np.floor(month_index / 10)
    day = day_of_year - np.floor((153 * month_index + 2) / 5) + 1
    return 100 * century + year_of_century + year_carry, month_index + 3 - 12 * year_carry, day


def get_date_part(date: Any, part_index: int) -> Any:
    return _split_date(date)[part_index]


def compute_quarter(date: Any) -> Any:
    return np.floor((_split_date(date)[1] + 2) / 3)


def build_date(year: Any, month: Any, day: Any) -> Any:
    """Return the serial day. A `month` or `day` beyond its range carries over, as in a spreadsheet."""
    months = 12 * compute_floor(year) + compute_floor(month) - 3
    years = np.floor(months / 12)
    leap_days = np.floor(years / 4) - np.floor(years / 100) + np.floor(years / 400)
    day_of_year = np.floor((153 * (months - 12 * years) + 2) / 5) + compute_floor(day) - 1
    return np.where(year < _MIN_YEAR, np.nan, 365 * years + leap_days + day_of_year - _SERIAL_ORIGIN)


def compute_weekday(date: Any, numbering: Any) -> Any:
    """Return 1 for Sunday if `numbering` is 1, 1 for Monday if it is 2, and 0 for Monday if it is 3."""
    day = compute_floor(date)
    since_monday = compute_modulo(day + 5, 7.0)
    from_monday = np.where(numbering == 2, since_monday + 1, np.where(numbering == 3, since_monday, np.nan))
    return np.where(numbering == 1, compute_modulo(day + 6, 7.0) + 1, from_monday)


def get_time_part(date: Any, unit_seconds: float, unit_count: float) -> Any:
    return compute_modulo(np.floor(np.floor(date * SECONDS_PER_DAY + 0.5) / unit_seconds), unit_count)


def count_whole_days(start: Any, end: Any) -> Any:
    days = compute_floor(end) - compute_floor(start)
    return np.where(days < 0, np.nan, days)


def count_whole_months(start: Any, end: Any, unit_months: float) -> Any:
    """Return the number of complete periods of `unit_months` months; NaN if `end` precedes `start`."""
    (start_year, start_month, start_day), (end_year, end_month, end_day) = map(_split_date, (start, end))
    months = 12 * (end_year - start_year) + end_month - start_month - np.where(end_day < start_day, 1.0, 0.0)
    return np.where(months < 0, np.nan, np.floor(months / unit_months))
