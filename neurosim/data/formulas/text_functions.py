"""Formula functions that take or return text, on single values. Missing text is "", a missing number NaN.

Exported Python models contain a copy of this module.
"""

import math
import re
from collections.abc import Mapping

from neurosim.data.table import normalize_name

# Bounds the growth of text that is concatenated repeatedly.
MAX_TEXT_LENGTH = 32_767
_PLAIN_NUMBER = re.compile(r" *[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)? *")


def is_equal_text(first: str, second: str) -> float:
    return float(normalize_name(first) == normalize_name(second))


def contains_text(text: str, part: str) -> float:
    return float(part.lower() in text.lower())


def is_missing_text(text: str) -> float:
    return float(not text.strip())


def replace_missing_text(text: str, replacement: str) -> str:
    return text if text.strip() else replacement


def select_text(condition: float, if_true: str, if_false: str) -> str:
    return "" if math.isnan(condition) else if_true if condition else if_false


def concatenate_texts(first: str, second: str) -> str:
    return first + second if len(first) + len(second) <= MAX_TEXT_LENGTH else ""


def get_prefix(text: str, length: float) -> str:
    return text[: int(length)] if length >= 0 else ""


def get_suffix(text: str, length: float) -> str:
    return text[-int(length) :] if length >= 1 else ""


def get_substring(text: str, start: float, length: float) -> str:
    return text[int(start) - 1 :][: int(length)] if start >= 1 and length >= 0 else ""


def count_characters(text: str) -> float:
    return float(len(text))


def convert_to_upper(text: str) -> str:
    return text.upper()


def convert_to_lower(text: str) -> str:
    return text.lower()


def trim_spaces(text: str) -> str:
    return " ".join(filter(None, text.split(" ")))


def convert_to_number(text: str) -> float:
    value = float(text) if _PLAIN_NUMBER.fullmatch(text) else math.nan
    return value if math.isfinite(value) else math.nan


def convert_to_text(value: float) -> str:
    return "" if math.isnan(value) else f"{value + 0.0:.15g}"


def merge_label(text: str, replacements: Mapping[str, str]) -> str:
    """Look up `text` in `replacements` as it is, then normalized. Other text is unchanged."""
    return replacements.get(text, replacements.get(normalize_name(text), text))
