"""Rules on one column, such as "is at least 18", as filter formulas."""

import math

from neurosim.data.formulas import quote_column, quote_string
from neurosim.data.reading.numbers import parse_number
from neurosim.data.table import Column, ColumnType, format_exact_number

# Each rule is a formula template, mapped to its label.
_EQUALITY_RULES = {"{column} = {value}": "is", "{column} <> {value}": "is not"}
_RANGE_TEMPLATES = tuple(f"{{column}} {operator} {{value}}" for operator in (">=", ">", "<=", "<"))
_RANGE_RULES = dict(zip(_RANGE_TEMPLATES, ("is at least", "is above", "is at most", "is below"), strict=True))
_DATE_RULES = dict(
    zip(_RANGE_TEMPLATES, ("is on or after", "is after", "is on or before", "is before"), strict=True)
)
_TEXT_RULES = {
    "CONTAINS({column}, {value})": "contains",
    "NOT(CONTAINS({column}, {value}))": "does not contain",
}
_BLANK_RULES = {"NOT(ISBLANK({column}))": "is not blank", "ISBLANK({column})": "is blank"}


def get_rule_labels(column: Column) -> dict[str, str]:
    """Return the label of each rule that suits `column`, by its template."""
    if column.is_labeled:
        return _EQUALITY_RULES | (_RANGE_RULES if column.is_ordered else {}) | _TEXT_RULES | _BLANK_RULES
    return (
        (_DATE_RULES if column.column_type is ColumnType.DATE else _RANGE_RULES)
        | _EQUALITY_RULES
        | _BLANK_RULES
    )


def build_rule_formula(column: Column, template: str, text: str) -> str:
    """Return the formula of the rule `template` with the value `text`, or "" if it needs one and has none."""
    text, reference = text.strip(), quote_column(column.name)
    if not text and "{value}" in template:
        return ""
    value = quote_string(text)
    if column.column_type is ColumnType.NUMBER:
        value = next((format_exact_number(x) for x in parse_number(text) if math.isfinite(x)), value)
    elif column.column_type is ColumnType.DATE and "{value}" in template and ":" not in text:
        # A day includes all its times.
        reference = f"INT({reference})"
    return template.format(column=reference, value=value)
