"""Construction and normalization of categorical and text columns."""

import re
from collections.abc import Sequence
from dataclasses import replace
from math import isfinite

import numpy as np

from neurosim.data.formula_escaping import unescape_formula
from neurosim.data.limits import MAX_CATEGORIES
from neurosim.data.ordinal_scales import infer_label_order
from neurosim.data.read_options import ReadOptions
from neurosim.data.reading.cells import RawColumn
from neurosim.data.reading.dates import parse_date
from neurosim.data.reading.numbers import ALWAYS_MISSING_TOKENS, MISSING_TOKENS, parse_number
from neurosim.data.table import Column, ColumnType, normalize_name

_DIGITS = re.compile(r"([0-9]{1,18})")


def get_natural_sort_key(label: str) -> tuple[float, list[str | int], str]:
    """Return a case-insensitive sort key: numbers by value, then text with `class 2` before `class 10`."""
    value = parse_number(label)[0]
    parts = _DIGITS.split(label.casefold())
    tokens: list[str | int] = [int(part) if index % 2 else part for index, part in enumerate(parts)]
    return (value if isfinite(value) else np.inf), tokens, label


def has_unique_hashes(labels: Sequence[str]) -> bool:
    """Return True only if `labels` are distinct.

    Sorting a million hashes is several times faster than a set.
    """
    return bool(np.diff(np.sort(np.fromiter(map(hash, labels), np.int64, len(labels)))).all())


def replace_labels(column: Column, labels: Sequence[str | None]) -> Column:
    """Replace each label of `column` by the same index of `labels`. Equal labels merge; None is missing.

    An ordered column keeps its order, and labels of a known ordinal scale get theirs. Others are sorted.
    """
    is_used = np.zeros(len(labels) + 1, dtype=bool)
    is_used[column.values] = True
    if len(labels) > MAX_CATEGORIES and is_used[:-1].all():
        non_empty_labels = tuple(filter(None, labels))
        if len(non_empty_labels) == len(labels) and has_unique_hashes(non_empty_labels):
            return replace(column, labels=non_empty_labels)
    unique_labels = list(
        dict.fromkeys(
            label for label, is_label_used in zip(labels, is_used, strict=False) if is_label_used and label
        )
    )
    scale_order = infer_label_order(unique_labels)
    if scale_order and not (column.is_ordered and _has_conflicting_order(column.labels, scale_order)):
        column, unique_labels = replace(column, is_ordered=True), scale_order
    elif len(unique_labels) <= MAX_CATEGORIES and not column.is_ordered:
        unique_labels.sort(key=get_natural_sort_key)
    return _recode_labels(column, labels, unique_labels)


def _has_conflicting_order(first: Sequence[str], second: Sequence[str]) -> bool:
    return [label for label in first if label in second] != [label for label in second if label in first]


def with_label_order(column: Column, labels: Sequence[str]) -> Column:
    """Return `column` as an ordered category: first its labels that are in `labels`, then the others."""
    column = column.as_category()
    ranks = {normalize_name(label): rank for rank, label in enumerate(labels)}
    ranks |= {label: rank for rank, label in enumerate(labels)}
    ordered_labels = sorted(
        column.labels, key=lambda label: ranks.get(label, ranks.get(normalize_name(label), len(labels)))
    )
    return _recode_labels(replace(column, is_ordered=True), column.labels, ordered_labels)


def _recode_labels(column: Column, labels: Sequence[str | None], unique_labels: Sequence[str]) -> Column:
    """Return `column` with `unique_labels`, where its code i means `labels[i]`."""
    index_by_label: dict[str | None, int] = {label: index for index, label in enumerate(unique_labels)}
    code_map = np.array([*(index_by_label.get(label, -1) for label in labels), -1], dtype=np.int32)
    return replace(column, values=code_map.take(column.values), labels=tuple(unique_labels))


def build_label_column(name: str, raw_column: RawColumn, known_labels: Sequence[str] = ()) -> Column:
    """Convert every cell to a label. The type is category if labels repeat, and otherwise text.

    A missing-value token is missing unless it is one of `known_labels`.
    """
    raw_column = raw_column.as_texts()
    labels: Sequence[str | None] = raw_column.texts
    if any(prefix in raw_column.concatenated_text for prefix in {text[0] for text in ALWAYS_MISSING_TOKENS}):
        missing_tokens = ALWAYS_MISSING_TOKENS.difference(map(str.casefold, known_labels))
        labels = [None if text.casefold() in missing_tokens else text for text in raw_column.texts]
    column = replace_labels(Column(name, ColumnType.TEXT, raw_column.codes), labels)
    distinct_count, present_count = len(column.labels), np.count_nonzero(~column.missing)
    is_text = distinct_count > min(MAX_CATEGORIES, max(30, present_count / 2)) or distinct_count > max(
        4, 0.9 * present_count
    )
    return column if is_text else column.as_category()


def merge_label_variants(column: Column) -> Column:
    """Replace labels that differ only in case or whitespace by their most frequent variant."""
    if len(set(map(normalize_name, column.labels))) == len(column.labels):
        return column
    counts = np.bincount(column.values[~column.missing], minlength=len(column.labels))
    most_frequent: dict[str, str] = {}
    for index in np.argsort(-counts, kind="stable"):
        most_frequent.setdefault(normalize_name(column.labels[index]), column.labels[index])
    # Case is significant in short codes such as the genotypes AA, Aa and aa, unless the variants are rare.
    is_variant = [most_frequent[normalize_name(label)] != label for label in column.labels]
    if max(map(len, column.labels)) <= 2 and counts[is_variant].sum() > counts.sum() / 10:
        return column
    return replace_labels(column, [most_frequent[normalize_name(label)] for label in column.labels])


def _parse_label_value(label: str, options: ReadOptions) -> list[tuple[ColumnType, float]]:
    numbers = parse_number(label)[:: -1 if options.decimal == "," else 1]
    dates = parse_date(label, options.convert_to_utc)[:: -1 if options.day_first else 1]
    candidates = [
        *((ColumnType.NUMBER, value) for value in numbers),
        *((ColumnType.DATE, value) for value in dates),
    ]
    return [candidate for candidate in candidates if isfinite(candidate[1])][:1]


def match_reference_labels(column: Column, reference_column: Column, options: ReadOptions) -> Column:
    """Map labels to those of `reference_column`, so that "Male " becomes "male" and "1.0" becomes "1"."""
    reference_labels = set(reference_column.labels)
    if reference_labels.issuperset(column.labels):
        return replace(column, column_type=reference_column.column_type)
    label_by_key: dict[object, str] = {}
    for label in reference_column.labels:
        for key in (
            normalize_name(unescape_formula(label)),
            *_parse_label_value(label, replace(options, decimal=None)),
        ):
            label_by_key.setdefault(key, label)

    def match_label(label: str) -> str | None:
        if label in reference_labels:
            return label
        for key in (normalize_name(label), *_parse_label_value(label, options)):
            if key in label_by_key:
                return label_by_key[key]
        return None if label.casefold() in MISSING_TOKENS else label

    return replace_labels(
        replace(column, column_type=reference_column.column_type),
        [match_label(label) for label in column.labels],
    )
