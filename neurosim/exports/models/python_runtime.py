"""Runtime of an exported Python model. Its source and imported helpers are copied into the file."""

import math
from array import array
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from neurosim.data.reading.dates import parse_date_or_serial
from neurosim.data.reading.numbers import parse_abbreviated_number, parse_number
from neurosim.data.reading.times import parse_time
from neurosim.data.table import format_exact_number, normalize_name


def _extract_row_cells(row: Mapping[Any, Any], names: Iterable[str]) -> list[Any]:
    """Return the cells of `row` for `names`, as floats or stripped strings. Ignores case and padding."""
    values_by_key: dict[str, list[Any]] = {}
    row_values = dict(row)
    for key, value in row_values.items():
        # csv.DictReader leaves the byte-order mark on the first column name.
        values_by_key.setdefault(normalize_name(str(key).lstrip("\ufeff")), []).append(value)
    cells: list[Any] = []
    for name in names:
        matches = [row_values[name]] if name in row_values else values_by_key.get(normalize_name(name), [])
        if len(matches) != 1:
            raise ValueError(f"The row needs one column named {name!r}. Give None for a blank.")
        cell = matches[0]
        is_number = hasattr(cell, "__float__") and not isinstance(cell, str)
        if is_number and str(cell) not in ("True", "False"):
            cells.append("" if math.isnan(cell) else float(cell))
        else:
            cells.append("" if cell is None else str(cell).strip())
    return cells


def _resolve_ambiguous_value(
    name: str, text: str, candidates: Sequence[float], prefer_second: bool | None
) -> float:
    """Select one of two parsed `candidates` of `text`, by decimal separator or day/month order."""
    finite_values = [value for value in candidates[:: -1 if prefer_second else 1] if math.isfinite(value)]
    if not finite_values:
        raise ValueError(f"Cannot read {text!r} in column {name!r}.")
    if prefer_second is None and len(set(finite_values)) > 1:
        raise ValueError(f"{text!r} in column {name!r} can be read in two ways. Write 1234.5 or 2024-12-31.")
    return finite_values[0]


def _parse_numeric_cell(name: str, field: Mapping[str, Any], cell: Any, notes: dict[str, str]) -> float:
    """Parse `cell` as a float: NaN if it is missing, and seconds since 1970 for a date."""
    if isinstance(cell, str) and (not cell or normalize_name(cell) in field["blank_words"]):
        value = math.nan
    elif field["kind"] == "date":
        text = cell if isinstance(cell, str) else format_exact_number(cell)
        value = _resolve_ambiguous_value(
            name, text, parse_date_or_serial(text, field["to_utc"]), field["day_first"]
        )
    elif isinstance(cell, str) and ":" in field["format"]:
        value = _resolve_ambiguous_value(name, cell, [parse_time(cell, field["format"] == "m:ss")], False)
    elif isinstance(cell, str):
        parse = parse_abbreviated_number if field["format"] == "abbreviated" else parse_number
        decimal_comma = field["decimal_comma"] if "," in cell else bool(field["decimal_comma"])
        value = _resolve_ambiguous_value(
            name, cell, parse(cell.removesuffix(field["unit"]).rstrip()), decimal_comma
        )
    else:
        value = _resolve_ambiguous_value(name, str(cell), [cell], False)
    if math.isnan(value) or value in field["blank_values"]:
        notes[name] = "blank"
        return math.nan
    if not field["familiar"][0] <= value <= field["familiar"][1]:
        notes[name] = "outside"
    return value


def _impute_missing(value: float, fill_value: float) -> list[float]:
    return [fill_value, 1.0] if math.isnan(value) else [value, 0.0]


def _parse_label_cell(name: str, field: Mapping[str, Any], cell: Any, notes: dict[str, str]) -> int:
    """Return the label index of `cell`: the label count if it is unknown, and -1 if it is missing."""
    labels, text = field["labels"], cell if isinstance(cell, str) else format_exact_number(cell)
    if text in labels:
        return int(labels.index(text))
    key, keys = normalize_name(text), [normalize_name(label) for label in labels]
    if key in keys:
        return keys.index(key)
    if not key or key in field["blank_words"]:
        notes[name] = "blank"
        return -1
    # The numeric label "1" may arrive as 1.0 or "1,0".
    values = [parse_number(label)[0] for label in labels]
    for value in parse_number(text)[:: -1 if field["decimal_comma"] else 1]:
        if math.isfinite(value) and value in values:
            return values.index(value)
    notes[name] = "unknown"
    return len(labels)


def _apply_dense(members: Sequence[Sequence[float]], layer: Sequence[Any]) -> list[list[float]]:
    """Return each member's pre-activations. `layer[member][neuron]` is (bias, *weights)."""
    return [
        [neuron[0] + sum(map(float.__mul__, neuron[1:], values)) for neuron in neurons]
        for values, neurons in zip(list(members) * (len(layer) // len(members)), layer)
    ]


def _apply_softmax(values: Sequence[float]) -> list[float]:
    maximum = max(values)
    exponentials = [math.exp(value - maximum) for value in values]
    total = sum(exponentials)
    return [value / total for value in exponentials]


def _average_members(members: Sequence[Sequence[float]]) -> list[float]:
    """Return the mean over `members`, rounded to float32 as in neurosim's inference."""
    return list(
        array(
            "f", [sum(member[index] for member in members) / len(members) for index in range(len(members[0]))]
        )
    )


def _compute_argmax(values: list[float]) -> list[float]:
    second_largest, largest = sorted(values)[-2:]
    return [values.index(largest), largest - second_largest]


def _apply_decision_rules(
    outputs: list[float], rules: Sequence[Sequence[tuple[int, int, bool]]]
) -> list[float]:
    """Return the first class whose conditions (left, right, is_inclusive) all hold, and its margin."""
    values = [*outputs, 0.0]
    for class_index, rule in enumerate(rules):
        if all(
            values[a] >= values[b] if is_inclusive else values[a] > values[b] for a, b, is_inclusive in rule
        ):
            return [class_index, min(values[a] - values[b] for a, b, _ in rule)]
    return [len(rules), 0.0]


def _exp(value: float) -> float:
    return math.exp(value) if value < 709.78 else math.nan


def _log(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf if value == 0 else math.nan
