"""Evaluation of a typed syntax tree on whole columns."""

from collections.abc import Sequence
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from neurosim.core.arrays import Array, Indices, Mask
from neurosim.data.encoding import get_numeric_values
from neurosim.data.formulas.numeric_functions import (
    convert_to_seconds,
    convert_to_serial_days,
    mask_infinite,
)
from neurosim.data.formulas.syntax import (
    ColumnReference,
    Function,
    Literal,
    SyntaxNode,
    ValueType,
    reduce_tree,
)
from neurosim.data.limits import MAX_CATEGORIES
from neurosim.data.reading.labels import has_unique_hashes, replace_labels
from neurosim.data.table import Column, ColumnType, Table, normalize_name

# Numeric functions run on chunks of this many rows, so that their temporaries stay in the CPU cache.
_CHUNK_ROW_COUNT = 16_384
# A result with more distinct texts is free text, whose spellings are not merged.
_MAX_DEDUPLICATED_TEXTS = 10 * MAX_CATEGORIES


class _DictionaryArray(NamedTuple):
    """Row i has the value `values[codes[i]]`."""

    codes: Indices
    values: Sequence[Any]


def evaluate_numbers(node: SyntaxNode, table: Table) -> Array:
    """Return each row's number, 0/1 condition or serial day; NaN where it is missing or undefined."""
    assert node.value_type is not ValueType.TEXT
    return np.broadcast_to(_evaluate_tree(node, table), table.row_count) + 0.0


def evaluate_condition(node: SyntaxNode, table: Table) -> Mask:
    """Return a mask of the rows for which `node` is true. A missing result is not true."""
    return evaluate_numbers(node, table) == 1


def evaluate_column(node: SyntaxNode, table: Table, name: str) -> Column:
    """Return the result of `node` as a column called `name`. A condition gives 0 or 1."""
    if node.value_type is ValueType.DATE:
        with np.errstate(all="ignore"):
            return Column(name, ColumnType.DATE, convert_to_seconds(evaluate_numbers(node, table)))
    if node.value_type is not ValueType.TEXT:
        return Column(name, ColumnType.NUMBER, evaluate_numbers(node, table))
    result = _evaluate_tree(node, table)
    codes, texts = (np.zeros(table.row_count, np.intp), [result]) if isinstance(result, str) else result
    if len(texts) > _MAX_DEDUPLICATED_TEXTS:
        return replace_labels(Column(name, ColumnType.TEXT, codes), list(map(str.strip, texts)))
    # Texts that "=" considers equal are one category.
    spellings: dict[str, str] = {}
    labels = [spellings.setdefault(normalize_name(text), text.strip()) for text in texts]
    column_type = ColumnType.TEXT if len(spellings) > MAX_CATEGORIES else ColumnType.CATEGORY
    return replace_labels(Column(name, column_type, codes), labels)


def read_literal(literal: Literal) -> Any:
    """Return text unchanged, and a number as a NumPy scalar, whose division by zero does not raise."""
    return literal.value if isinstance(literal.value, str) else np.float64(literal.value)


def _evaluate_tree(node: SyntaxNode, table: Table) -> Any:
    with np.errstate(all="ignore"):
        return reduce_tree(node, read_literal, partial(_read_column, table), apply_function)


def _read_column(table: Table, reference: ColumnReference) -> Array | _DictionaryArray:
    column = table[reference.name]
    if reference.value_type is ValueType.TEXT:
        column = column.as_category()
        return _DictionaryArray(column.values.astype(np.intp) + 1, ("", *column.labels))
    values = get_numeric_values(column)
    return convert_to_serial_days(values) if reference.value_type is ValueType.DATE else values


def is_constant_value(value: Any) -> bool:
    return isinstance(value, str | float)


def apply_function(function: Function, arguments: list[Any]) -> Any:
    """Apply `function` to columns or constants. The result is a constant if all `arguments` are."""
    if all(map(is_constant_value, arguments)):
        result = function.compute(*arguments)
        return result if isinstance(result, str) else np.float64(mask_infinite(np.float64(result)))
    if function.uses_text:
        return _apply_to_distinct_rows(function, arguments)
    row_count = next(len(argument) for argument in arguments if not is_constant_value(argument))
    result = np.empty(row_count)
    for start in range(0, row_count, _CHUNK_ROW_COUNT):
        chunk = slice(start, start + _CHUNK_ROW_COUNT)
        result[chunk] = mask_infinite(
            function.compute(*(value if is_constant_value(value) else value[chunk] for value in arguments))
        )
    return result


def _encode_numbers(values: Array) -> _DictionaryArray:
    is_missing = np.isnan(values)
    if ((values == 0) | (values == 1) | is_missing).all():
        return _DictionaryArray(np.where(is_missing, 2, values).astype(np.intp), (0.0, 1.0, np.nan))
    distinct_values, codes = np.unique(values, return_inverse=True)
    return _DictionaryArray(codes, distinct_values.tolist())


def _compact_keys(keys: Indices, key_count: int) -> tuple[Indices, int]:
    """Renumber `keys`, which are below `key_count`, as consecutive codes. Return them and their count."""
    if key_count > 4 * len(keys):
        distinct_keys, codes = np.unique(keys, return_inverse=True)
        return codes, len(distinct_keys)
    is_used = np.zeros(key_count, dtype=bool)
    is_used[keys] = True
    return (np.cumsum(is_used) - 1)[keys], int(is_used.sum())


def _apply_to_distinct_rows(function: Function, arguments: list[Any]) -> Array | _DictionaryArray:
    """Call the scalar `function` once for each distinct combination of `arguments`."""
    arguments = [_encode_numbers(value) if isinstance(value, np.ndarray) else value for value in arguments]
    first, *others = (value for value in arguments if isinstance(value, _DictionaryArray))
    codes, count = _compact_keys(first.codes, len(first.values))
    for other in others:
        codes, count = _compact_keys(codes * len(other.values) + other.codes, count * len(other.values))
    representative_rows = np.empty(count, np.intp)
    representative_rows[codes] = np.arange(len(codes))
    distinct_arguments = (
        np.array(value.values, object)[value.codes[representative_rows]].tolist()
        if isinstance(value, _DictionaryArray)
        else repeat(value)
        for value in arguments
    )
    results = list(map(function.compute, *distinct_arguments, strict=False))
    if function.result_type is not ValueType.TEXT:
        return np.array(results, float)[codes]
    sample = results[:: 1 + count // MAX_CATEGORIES]
    if count > _MAX_DEDUPLICATED_TEXTS and has_unique_hashes(sample) and has_unique_hashes(results):
        return _DictionaryArray(codes, results)
    code_by_text = {text: code for code, text in enumerate(dict.fromkeys(results))}
    result_codes = np.fromiter(map(code_by_text.__getitem__, results), np.intp, count)
    return _DictionaryArray(result_codes[codes], list(code_by_text))
