"""Parsing of dates in common formats."""

import re
from datetime import datetime
from math import isfinite, nan

# Spreadsheet serial dates count days from the end of 1899. This range covers 1927 to 2119.
SERIAL_DATE_RANGE = (10_000, 80_000)
DAYS_BEFORE_1970 = 25_569

_DIGITS_ONLY = re.compile(r"([12]\d{3})(\d\d)?(\d\d)?")
_SERIAL_DATE = re.compile(r"\d{5}(?:[.,]\d+)?")
_EPOCH = datetime(1970, 1, 1)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, None)
}
_TIME = re.compile(
    r"(?:T|,? +)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s?([AP]M)? ?"
    r"(?P<zone>(?:Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<hours>\d{1,2}?):?(?P<minutes>\d\d)??(?![:\d]))?"
    r"(?P<zone_name> ?(?:[A-Z]{2,4}T|MS[KD]|MES?Z|UTC|\([\w ]+\)|\[[\w/+-]+\]))?)$",
    re.IGNORECASE,
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d{1,2})\2(\d{1,2})")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d\d)")
_YEAR_MONTH = re.compile(r"(?P<year>[12]\d{3})[-/M](?P<month>\d\d)")
_MONTH_YEAR = re.compile(r"(?P<month>\d{1,2})/(?P<year>(?:19|20)\d\d)")
_QUARTER = re.compile(r"([12]\d{3})[- ]?Q([1-4])")
_WEEKDAY_PREFIX = re.compile(r"\A(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6}\.?,? ")
_MONTH_NAME_PATTERNS = [
    re.compile(r"(?P<day>\d{1,2})\.?[- /]?(?P<month>[A-Za-z]{3,9})\.?,?[- /]?(?P<year>\d{4}|\d\d)"),
    re.compile(r"(?:[A-Za-z]+, )?(?P<month>[A-Za-z]{3,9})\.? (?P<day>\d{1,2}),? (?P<year>\d{4})"),
    re.compile(r"(?P<month>[A-Za-z]{3,9})\.?[- ](?P<year>\d{4})"),
    re.compile(r"(?P<month>[A-Za-z]{3})-(?P<year>\d\d)"),  # how spreadsheets save 2024-01
]


def _to_timestamp(year: str, month: str | int, day: str | int) -> float:
    # Spreadsheets map two-digit years to 1930-2029; 1945-2044 better suits data with future dates.
    full_year = int(year) + (0 if len(year) == 4 else 2000 if int(year) < 45 else 1900)
    try:
        return (datetime(full_year, int(month), int(day)) - _EPOCH).total_seconds()
    except ValueError:
        return nan


def _parse_calendar_date(text: str) -> tuple[float, float]:
    if match := _YEAR_LAST.fullmatch(text):
        first, separator, second, year = match.groups()
        if separator == "." and len(year) == 2 and len(first + second) < 4:
            return nan, nan  # more likely a version or a section number
        day_first, month_first = _to_timestamp(year, second, first), _to_timestamp(year, first, second)
        return (nan if separator == "." else month_first), day_first
    value = nan
    if match := _YEAR_FIRST.fullmatch(text):
        value = _to_timestamp(match[1], match[3], match[4])
    elif match := _YEAR_MONTH.fullmatch(text) or _MONTH_YEAR.fullmatch(text):
        value = _to_timestamp(match["year"], match["month"], 1)
    elif match := _QUARTER.fullmatch(text):
        value = _to_timestamp(match[1], 3 * int(match[2]) - 2, 1)
    elif match := next(filter(None, (pattern.fullmatch(text) for pattern in _MONTH_NAME_PATTERNS)), None):
        month = _MONTHS.get(match["month"].lower(), 0)
        value = _to_timestamp(match["year"], month, match.groupdict().get("day", 1))
    return value, value


def _parse_time_of_day(time: re.Match[str], to_utc: bool) -> float:
    hour, minute, second, meridiem = time.groups()[:4]
    if int(hour) > 24 or int(minute) > 59:
        return nan
    hours = int(hour) % 12 + 12 * (meridiem.upper() == "PM") if meridiem else int(hour)
    offset_minutes = 0
    if to_utc and time["sign"]:
        offset_minutes = int(f"{time['sign']}1") * (60 * int(time["hours"]) + int(time["minutes"] or 0))
    elif to_utc and time["zone"] == time["zone_name"]:
        return nan  # an abbreviation such as CST does not identify one offset
    return 60 * (60 * hours + int(minute) - offset_minutes) + float((second or "0").replace(",", "."))


def parse_date(text: str, to_utc: bool = False) -> tuple[float, float]:
    """Return `text` as seconds since 1970, parsed (month first, day first); NaN where invalid.

    A UTC offset is subtracted if `to_utc` is true, and otherwise ignored.
    """
    if not 6 <= len(text) <= 80:
        return nan, nan
    time = _TIME.search(text) if ":" in text else None
    date_text = _WEEKDAY_PREFIX.sub("", text[: time.start()] if time else text)
    month_first, day_first = _parse_calendar_date(date_text)
    seconds = _parse_time_of_day(time, to_utc) if time else 0.0
    return month_first + seconds, day_first + seconds


def parse_date_or_serial(text: str, to_utc: bool = False) -> tuple[float, float]:
    """Like `parse_date`, but also accept 2024, 202401, 20240131 and spreadsheet serial dates."""
    value = nan
    if match := _DIGITS_ONLY.fullmatch(text):
        value = _to_timestamp(match[1], match[2] or 1, match[3] or 1)
    elif (
        _SERIAL_DATE.fullmatch(text)
        and SERIAL_DATE_RANGE[0] <= (days := float(text.replace(",", "."))) <= SERIAL_DATE_RANGE[1]
    ):
        value = round((days - DAYS_BEFORE_1970) * 86_400)
    return (value, value) if isfinite(value) else parse_date(text, to_utc)


def has_time_zone(text: str) -> bool:
    """Return whether the date `text` names a time zone other than Z, UTC or GMT."""
    time = _TIME.search(text)
    return bool(time and (time["sign"] or time["zone_name"]))


def is_date(text: str) -> bool:
    return any(map(isfinite, parse_date(text)))
