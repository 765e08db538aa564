"""Dates that a table spreads over several columns, such as year and month, or writes as ISO weeks."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum

import numpy as np

from neurosim.core.arrays import Array
from neurosim.data.sampling import to_days, to_seconds
from neurosim.data.table import SECONDS_PER_DAY, Column, ColumnType, Table, make_column


class TimePartKind(StrEnum):
    DATE = "date"
    ISO_WEEK = "iso week"
    YEAR = "year"
    QUARTER = "quarter"
    MONTH = "month"
    WEEK = "week"
    DAY = "day"
    HOUR = "hour"


@dataclass(frozen=True)
class TimePart:
    kind: TimePartKind
    column: str


# The column names and the valid range of each numeric part.
_NUMERIC_PARTS = {
    TimePartKind.YEAR: (r"year|yr|jahr|год|année|annee|año|ano|anno|jaar|rok", 1000, 2999),
    TimePartKind.QUARTER: (r"quarter|qtr|q|quartal|квартал|trimestre", 1, 4),
    TimePartKind.MONTH: (r"month|mon|mnth|mo|monat|месяц|mois|mes|mês|mese|maand", 1, 12),
    TimePartKind.WEEK: (r"week|wk|kw|woche|неделя|semaine|semana", 1, 53),
    TimePartKind.DAY: (r"day|tag|день|jour|día|dia|giorno", 1, 31),
    TimePartKind.HOUR: (r"time|hour|hr|stunde|uhrzeit|heure|hora|время|час", 0, 24),
}
_NAME_TEMPLATE = r"(?i)(?:\w+[\W_])?(?:{})(?:[\W_]?(?:no\.?|nr|num|number|name|of[\W_]\w+))?"
# For each month, the prefixes of its name in English, German, French, Spanish and Russian.
_MONTH_PREFIXES = (
    ("jan", "ene", "янв"),
    ("feb", "fév", "fev", "фев"),
    ("mar", "mär", "mrz", "мар"),
    ("apr", "avr", "abr", "апр"),
    ("may", "mai", "май", "мая"),
    ("jun", "juin", "июн"),
    ("jul", "juil", "июл"),
    ("aug", "aoû", "ago", "авг"),
    ("sep", "сен"),
    ("oct", "okt", "окт"),
    ("nov", "ноя"),
    ("dec", "dez", "déc", "dic", "дек"),
)
_ISO_WEEK_PATTERN = re.compile(r"(?i)(\d{4})[- ]?W(\d\d?)")
_PREFIXED_NUMBER_PATTERN = re.compile(r"[^\W\d]*\.? ?(\d+)")
_CLOCK_PATTERN = re.compile(r"(\d\d?):(\d\d)(?::00)?")
_MIN_VALID_FRACTION = 0.9


def _parse_label(kind: TimePartKind, label: str) -> float:
    """Return the number that `label` stands for; for an ISO week, its Monday in seconds. NaN if invalid."""
    label = label.strip().casefold()
    if kind is TimePartKind.ISO_WEEK:
        match = _ISO_WEEK_PATTERN.fullmatch(label)
        return float(_get_week_starts(*np.array([match.groups()], float).T)[0]) if match else np.nan
    if kind is TimePartKind.HOUR and (match := _CLOCK_PATTERN.fullmatch(label)):
        return int(match[1]) + int(match[2]) / 60
    if match := _PREFIXED_NUMBER_PATTERN.fullmatch(label):
        return float(match[1])
    months = (month for month, prefixes in enumerate(_MONTH_PREFIXES, 1) if label.startswith(prefixes))
    return next(months, np.nan) if kind is TimePartKind.MONTH else np.nan


def _read_part(kind: TimePartKind, column: Column) -> Array:
    """Return the numbers of `column` as a part of `kind`, NaN where invalid."""
    values = column.values / 3600 if column.number_format.is_time else column.values
    if column.is_labeled:
        values = np.array([*(_parse_label(kind, label) for label in column.labels), np.nan])[values]
    if kind not in _NUMERIC_PARTS:
        return values
    _, low, high = _NUMERIC_PARTS[kind]
    is_whole = (kind is TimePartKind.HOUR) | (values % 1 == 0)
    return np.where((low <= values) & (values <= high) & is_whole, values, np.nan)


def _get_week_starts(years: Array, weeks: Array) -> Array:
    """Return the Monday of each ISO week in seconds. Week 1 contains 4 January."""
    days = (years - 1970).astype(int).astype("datetime64[Y]").astype("datetime64[D]").astype(int) + 3
    return (days - (days + 3) % 7 + 7 * (weeks - 1)) * float(SECONDS_PER_DAY)


def _find_part(kind: TimePartKind, columns: Sequence[Column]) -> TimePart | None:
    for column in columns:
        if kind is TimePartKind.ISO_WEEK:
            is_candidate = column.is_labeled and any(map(_ISO_WEEK_PATTERN.fullmatch, column.labels[:5]))
        else:
            pattern = _NAME_TEMPLATE.format(_NUMERIC_PARTS[kind][0])
            is_candidate = bool(re.fullmatch(pattern, column.name.strip()))
        if not is_candidate or np.isfinite(values := _read_part(kind, column)).mean() < _MIN_VALID_FRACTION:
            continue
        # Days up to 7 are days of the week.
        if kind is not TimePartKind.DAY or np.nanmax(values) > 7:
            return TimePart(kind, column.name)
    return None


def find_time_parts(columns: Sequence[Column], time: Column | None) -> tuple[TimePart, ...]:
    """Return the `columns` that together give a date, or () if there are none.

    `time`, unless None, is the column that must hold the date, the ISO week or the year.
    """
    anchors, hour = columns if time is None else [time], _find_part(TimePartKind.HOUR, columns)
    if time is not None and time.column_type is ColumnType.DATE:
        dates = time.values[~time.missing]
        if hour is None or (dates % SECONDS_PER_DAY).any() or len(np.unique(dates)) > 0.8 * len(dates):
            return ()
        return TimePart(TimePartKind.DATE, time.name), hour
    if iso_week := _find_part(TimePartKind.ISO_WEEK, anchors):
        return (iso_week,)
    year, quarter, month, week, day = (
        _find_part(kind, anchors if kind is TimePartKind.YEAR else columns)
        for kind in list(_NUMERIC_PARTS)[:5]
    )
    if year and month and day:
        return year, month, day, *filter(None, [hour])
    return (year, finest) if year and (finest := week or month or quarter) else ()


def combine_time_parts(parts: Sequence[TimePart], table: Table, name: str) -> Column:
    """Return the date column `name` that `parts` of `table` give. It is missing where a part is invalid."""
    values = {part.kind: _read_part(part.kind, table[part.column]) for part in parts}
    is_valid = np.isfinite(np.array(list(values.values()))).all(axis=0)
    values = {kind: np.where(is_valid, part_values, 1) for kind, part_values in values.items()}
    if TimePartKind.YEAR not in values:
        times = values[parts[0].kind]
    elif TimePartKind.WEEK in values:
        times = _get_week_starts(values[TimePartKind.YEAR], values[TimePartKind.WEEK])
    else:
        month = values.get(TimePartKind.MONTH, 3 * values.get(TimePartKind.QUARTER, 1) - 2)
        months = (12 * (values[TimePartKind.YEAR] - 1970) + month - 1).astype(int).astype("datetime64[M]")
        times = to_seconds(months) + (values.get(TimePartKind.DAY, 1) - 1) * SECONDS_PER_DAY
        is_valid &= to_days(times).astype("datetime64[M]") == months
    times = times + np.round(3600 * values.get(TimePartKind.HOUR, 0))
    return Column(name, ColumnType.DATE, np.where(is_valid, times, np.nan))


def split_time_parts(parts: Sequence[TimePart], table: Table, times: Array) -> list[Column]:
    """Return the columns `parts` of `table` for `times`: the inverse of `combine_time_parts`."""
    dates: list[date] = to_days(times).tolist()
    has_week = any(part.kind is TimePartKind.WEEK for part in parts)
    getters: dict[TimePartKind, Callable[[date], int]] = {
        TimePartKind.YEAR: lambda day: day.isocalendar().year if has_week else day.year,
        TimePartKind.QUARTER: lambda day: (day.month + 2) // 3,
        TimePartKind.MONTH: lambda day: day.month,
        TimePartKind.WEEK: lambda day: day.isocalendar().week,
        TimePartKind.DAY: lambda day: day.day,
    }
    columns = []
    for part in parts:
        source = table[part.column]
        if part.kind is TimePartKind.ISO_WEEK:
            columns.append(make_column(source.name, [f"{day:%G-W%V}" for day in dates]))
        elif part.kind is TimePartKind.DATE:
            columns.append(replace(source, values=times - times % SECONDS_PER_DAY))
        elif part.kind is TimePartKind.HOUR:
            columns.append(_encode_part(part.kind, source, times % SECONDS_PER_DAY / 3600))
        else:
            columns.append(
                _encode_part(part.kind, source, np.array(list(map(getters[part.kind], dates)), float))
            )
    return columns


def _encode_part(kind: TimePartKind, source: Column, values: Array) -> Column:
    """Return `values` as a column that uses the labels of `source`, such as "Jan", where it has them."""
    if not source.is_labeled:
        return replace(source, values=np.round(3600 * values) if source.number_format.is_time else values)
    label_by_value = {round(_parse_label(kind, label), 6): label for label in source.labels}
    return make_column(
        source.name, [label_by_value.get(round(value, 6), f"{value:g}") for value in values.tolist()]
    )
