"""Runtime of the formulas of an exported Python model. Its source is copied into the file."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from neurosim.data.table import format_exact_number, normalize_name


def _call_or_nan(function: Callable[..., float], *operands: float) -> float:
    try:
        return float(function(*operands))
    except (ArithmeticError, ValueError):
        return math.nan


def _get_cell_text(field: Mapping[str, Any], label_index: float, cell: Any) -> str:
    """Return the known label at `label_index`, the text of `cell` if it is unknown, or "" if missing."""
    text = cell if isinstance(cell, str) else format_exact_number(cell)
    return str((*field["labels"], text, "")[int(label_index)])


def _check_computed_number(name: str, field: Mapping[str, Any], value: float, notes: dict[str, str]) -> float:
    if not field["familiar"][0] <= value <= field["familiar"][1]:
        notes[name] = "blank" if math.isnan(value) else "outside"
    return value


def _find_computed_label(name: str, field: Mapping[str, Any], text: str, notes: dict[str, str]) -> int:
    """Return the label index of `text`: the label count if it is unknown, and -1 if it is missing."""
    labels, key = list(field["labels"]), normalize_name(text)
    if text in labels:
        return labels.index(text)
    keys = [normalize_name(label) for label in labels]
    if key in keys:
        return keys.index(key)
    notes[name] = "unknown" if key else "blank"
    return len(labels) if key else -1
