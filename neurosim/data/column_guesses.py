"""Tests of what a column of integers means: a code, a count or a part of a date."""

import calendar
import re
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from neurosim.core.arrays import Array, Indices
from neurosim.data.limits import MAX_CATEGORIES
from neurosim.data.similarity import (
    compute_linear_residuals,
    encode_rows,
    encode_target,
    has_only_integers,
    sample_evenly,
    standardize_columns,
)
from neurosim.data.table import Column, ColumnType

_CODE_NAME_PATTERN = re.compile(r"(?i)(?:^|[\W_])(?:zip|postal|plz|sku|(?:zip|post|bar)?code)(?:$|[\W_])")
# The largest value of each calendar unit, by a pattern of its column's name.
_CALENDAR_MAXIMA = {
    "year|yr|jahr|année|año|год": 2100,
    "quarter|qtr": 4,
    "month|monat|mois|mes": 12,
    "week": 53,
    "weekday|day.?of.?(?:the.)?(?:week|month|year)|day": 366,
}
_CALENDAR_LABELS = frozenset(
    name[:length].casefold()
    for name in (*calendar.Month.__members__, *calendar.Day.__members__, "Q1", "Q2", "Q3", "Q4")
    for length in (3, None)
)
_MAX_SAMPLE_SIZE = 20_000
_MAX_CODE_CANDIDATE_COUNT = 40
_MIN_CODE_COUNT, _MIN_ROWS_PER_CODE = 8, 2.5
_MIN_COUNT_VALUE_COUNT = 4


class CodeEvidence(Enum):
    """How likely it is that the integers of a column are labels, such as postal codes, not quantities."""

    POSSIBLE = auto()
    CONCLUSIVE = auto()


def is_calendar_column(column: Column) -> bool:
    """Return whether `column` holds years, quarters, months, weeks or days of the calendar."""
    if column.is_labeled:
        return len(column.labels) > 1 and all(label.casefold() in _CALENDAR_LABELS for label in column.labels)
    values = column.values[~column.missing]
    if column.column_type is not ColumnType.NUMBER or not len(values) or not has_only_integers(values):
        return False
    low, high = values.min(), values.max()
    return bool(low >= 1900 and high <= 2100) or any(
        low >= 0
        and 1 < high <= maximum
        and re.fullmatch(rf"(?i)(?:(?!.*per[\W_]).*[\W_])?(?:{name})", column.name)
        for name, maximum in _CALENDAR_MAXIMA.items()
    )


def find_code_columns(
    candidates: Sequence[Column],
    inputs: Sequence[Column],
    target: Column,
    is_classification: bool,
    row_indices: Indices,
) -> dict[Column, CodeEvidence]:
    """Return the numeric `candidates` that may hold codes."""
    rows = sample_evenly(row_indices, _MAX_SAMPLE_SIZE)
    columns = [column for column in candidates if _has_repeated_integers(column.take(rows))]
    if not columns:
        return {}
    # Residuals expose a code's effect, and remove the effects of the inputs that correlate with it.
    features = encode_rows(standardize_columns([c for c in inputs if not c.is_labeled], rows), rows)
    residuals = compute_linear_residuals(features, encode_target(target, is_classification, rows))
    evidence = {
        column: _assess_code_column(column.take(rows), residuals)
        for column in columns[:_MAX_CODE_CANDIDATE_COUNT]
    }
    return {
        column: value
        for column, value in evidence.items()
        if value and len(np.unique(column.values)) <= MAX_CATEGORIES
    }


def _has_repeated_integers(column: Column) -> bool:
    if column.column_type is not ColumnType.NUMBER or not has_only_integers(
        np.nan_to_num(column.values[:100])
    ):
        return False
    values = column.values[~column.missing]
    distinct_values = np.unique(values)
    return bool(
        _MIN_CODE_COUNT <= len(distinct_values) <= len(values) / _MIN_ROWS_PER_CODE
        and 0 <= distinct_values[0] <= distinct_values[-1] < 1e15
        and has_only_integers(distinct_values)
        and not is_calendar_column(column)
    )


def _assess_code_column(column: Column, residuals: Array) -> CodeEvidence | None:
    is_present = ~column.missing
    codes, code_indices = np.unique(column.values[is_present], return_inverse=True)
    if _CODE_NAME_PATTERN.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name)):
        return CodeEvidence.CONCLUSIVE
    # Amounts are often round or mostly zero, and their digit count varies.
    if np.mean(codes % 5 == 0) > 0.6 or np.bincount(code_indices).max() > len(code_indices) / 2:
        return None
    has_code_format = codes[0] >= 100 and len(str(int(codes[len(codes) // 5]))) == len(str(int(codes[-1])))
    effect = _estimate_unordered_effect(code_indices, residuals[is_present])
    if effect > (0.05 if has_code_format else 0.3) and (has_code_format or len(codes) >= 20):
        return CodeEvidence.CONCLUSIVE
    is_sparse = codes[0] >= 1000 and codes[-1] - codes[0] > 10 * len(codes)
    return CodeEvidence.POSSIBLE if effect > 0.1 or (has_code_format and is_sparse) else None


def _estimate_unordered_effect(code_indices: Indices, residuals: Array) -> float:
    """Return the fraction of the variance of `residuals` that lies between adjacent codes.

    Return 0 if it is not significant, or if most of the variance between codes is a smooth trend.
    """
    sizes = np.bincount(code_indices)
    variance = float(residuals.var(axis=0).sum())
    if variance < 1e-6:
        return 0.0
    means = np.column_stack([np.bincount(code_indices, output) / sizes for output in residuals.T])
    within = np.square(residuals - means[code_indices]).sum() / (len(residuals) - len(sizes))
    # Each squared step has the expectation `within` if the target is a smooth function of the value.
    weights = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
    squared_steps = np.square(np.diff(means, axis=0)).sum(axis=1) * weights
    # The median of chi-squared with one degree of freedom is 0.455. Unlike the mean, it ignores a few jumps.
    step_variance = min(squared_steps.mean(), np.median(squared_steps) / 0.455)
    effect = (step_variance - within) / (2 * weights.mean())
    is_significant = step_variance > within * (1 + 8 / len(sizes) ** 0.5)
    return float(effect / variance) if is_significant and effect > 0.3 * (variance - within) else 0.0


def is_count_target(target: Column, inputs: Sequence[Column]) -> bool:
    """Return whether the few small integers of `target` are amounts, not class labels.

    They are if the inputs' class means lie in order along one direction. If the class means do not differ,
    they are if the histogram has one clear peak, as that of a count has.
    """
    rows = sample_evenly(np.flatnonzero(~target.missing), _MAX_SAMPLE_SIZE)
    values, class_indices, sizes = np.unique(target.values[rows], return_inverse=True, return_counts=True)
    if len(values) < _MIN_COUNT_VALUE_COUNT:
        return False
    features = encode_rows(standardize_columns(inputs, rows), rows)
    if len(rows) < 2 * features.shape[1] + 10:
        return False
    # An orthonormal basis of the class indicators, whose first vector is the centered value.
    indicators = np.column_stack(
        [np.ones(len(rows)), target.values[rows], np.eye(len(values))[class_indices][:, 2:]]
    )
    contrasts = np.linalg.qr(indicators)[0][:, 1:]
    r_squared = 1 - np.square(compute_linear_residuals(features, contrasts)).sum(axis=0)
    chance_r_squared, chance_std = features.shape[1] / len(rows), (2 * features.shape[1]) ** 0.5 / len(rows)
    ordered, unordered = r_squared[0] - chance_r_squared, (r_squared[1:] - chance_r_squared).sum()
    if ordered > 3 * chance_std and ordered > 1.5 * unordered:
        return True
    if unordered > 3 * chance_std * len(values) ** 0.5 + 0.05:
        return False
    peak, tolerance = int(sizes.argmax()), 2 * np.sqrt(sizes[1:] + sizes[:-1])
    slopes = np.diff(sizes) * np.where(np.arange(len(sizes) - 1) < peak, 1, -1)
    return bool(sizes[peak] > 4 * sizes[-1] + 10 and (slopes > -tolerance).all())
