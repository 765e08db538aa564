"""Separator detection and row tokenization for delimited text."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace

from neurosim.core.errors import UserError
from neurosim.data.dataset import Dataset
from neurosim.data.read_options import ONE_COLUMN, AmbiguousFormatError, ReadAlternative, ReadOptions
from neurosim.data.reading.dates import is_date
from neurosim.data.reading.numbers import MISSING_TOKENS, is_number

_SAMPLE_LINE_COUNT = 60
_QUOTED = re.compile(r'(?<![^,;| \t\r\n])"(?:[^"]|"")*+"')


def get_delimiter(separator: str) -> str:
    """Return the delimiter character; for `ONE_COLUMN`, a control character that text does not contain."""
    return "\x1f" if separator == ONE_COLUMN else separator


def split_rows(text: str, separator: str, first_row_number: int = 1) -> list[list[str]]:
    lines = io.StringIO(text, newline="")
    source = (line.replace("\t", " ").strip() + "\n" for line in lines) if separator == " " else lines
    rows: list[list[str]] = []
    try:
        # The sentinel line becomes part of a cell if a quotation mark is never closed.
        rows.extend(csv.reader([*source, "\n"], delimiter=get_delimiter(separator), skipinitialspace=True))
    except csv.Error:
        rows.append([""])
    if rows[-1]:
        raise UserError(
            f'Row {first_row_number + len(rows) - 1:,} opens a quotation mark (") that is never closed, or '
            f"has a "
            f"cell of more than {csv.field_size_limit():,} characters. Correct that row."
        )
    return rows[:-1]


def _compute_consistency(counts: list[int]) -> float:
    """Return the fraction of `counts` that equal the most frequent non-zero count."""
    return max(Counter(filter(None, counts)).values(), default=0) / len(counts)


def _is_space_separated_numbers(text: str) -> bool:
    tokens = text.split()
    are_numbers = all(token == "?" or (is_number(token) and token[-1] != ",") for token in tokens)
    return len(tokens) > 1 and are_numbers and not is_number(text)


def _select_separator(lines: list[str]) -> str:
    """Return the separator that splits `lines` most consistently; on a tie, the rarest inside cells."""
    body = lines[len(lines) // 2 :]
    consistency = {
        separator: _compute_consistency([line.count(separator) for line in lines]) for separator in "\t;|,"
    }
    best = max(consistency, key=lambda separator: consistency[separator])
    if sum(any(map(_is_space_separated_numbers, line.split("\t"))) for line in body) > 0.8 * len(body):
        return " "
    if consistency[best] > 0.5 or sum(best in line for line in body) > 0.7 * len(body):
        return best
    has_number = [
        any(map(is_number, line.split())) and not (is_number(line) or is_date(line)) for line in body
    ]
    space_counts = [len(line.split()) - 1 for line in lines]
    # A single name above rows such as "12 kg" is one column.
    is_consistent = _compute_consistency(space_counts[len(lines) // 2 :]) > 0.8 and space_counts[0] > 0
    return " " if is_consistent and sum(has_number) > 0.8 * len(body) else ONE_COLUMN


def _is_comma_ambiguous(lines: list[str]) -> bool:
    first_line, *other_lines = lines
    is_one_name = "," not in first_line or ", " in first_line or is_number(first_line)
    are_numbers = all(is_number(line) or line.casefold() in MISSING_TOKENS for line in other_lines)
    return is_one_name and are_numbers and any("," in line.rstrip(",") for line in other_lines)


def detect_separator(text: str, options: ReadOptions, reference_dataset: Dataset | None) -> str:
    lines = [line for line in _QUOTED.sub("q", text).splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith("#")][:_SAMPLE_LINE_COUNT] or lines[:1]
    if not lines:
        return ","
    if _is_comma_ambiguous([line.strip() for line in lines]):
        if reference_dataset is not None:
            return ONE_COLUMN if len(reference_dataset.inputs) < 2 else ","
        example = next(line.strip() for line in lines[1:] if "," in line)
        raise AmbiguousFormatError(
            f'The rows look like "{example}".',
            "Is that one number, or two columns?",
            "--separator none or --separator comma",
            ReadAlternative("One column", replace(options, separator=ONE_COLUMN)),
            ReadAlternative("Two columns", replace(options, separator=",")),
        )
    return _select_separator(lines)
