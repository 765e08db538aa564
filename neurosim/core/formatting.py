"""Formatting of numbers, lists and durations for messages."""

import math
from collections.abc import Sequence


def format_number(value: float, digits: int = 3) -> str:
    """Format `value` to `digits` significant digits, keeping all integer digits: 12,345 and 0.0123.

    As on axes, four digits have no thousands mark, so that a year reads 1979.
    """
    if math.isnan(value):
        return "undefined"
    if math.isinf(value):
        return "infinite"
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}" if abs(round(value)) >= 10_000 else f"{value:.0f}"
    return f"{value:.{digits}g}"


def format_percent(fraction: float) -> str:
    """Format `fraction` as a whole percentage, adding decimals so that it never rounds to 0% or 100%."""
    return "undefined" if math.isnan(fraction) else f"{fraction:.{_count_percent_decimals(fraction)}%}"


def format_percent_interval(fraction: float, low: float, high: float) -> tuple[str, ...]:
    """Format `fraction` and its interval bounds `low` and `high` as percentages.

    A bound uses the decimals of `fraction` unless it would then round to 0% or 100%.
    """

    def format_bound(bound: float) -> str:
        text = f"{bound:.{_count_percent_decimals(fraction)}%}"
        return text if 0 < float(text[:-1]) < 100 else format_percent(bound)

    return format_percent(fraction), format_bound(low), format_bound(high)


def _count_percent_decimals(fraction: float) -> int:
    distance_to_limit = min(abs(fraction), abs(1 - fraction))
    return (
        max(1, math.ceil(-math.log10(2 * distance_to_limit)) - 2) if 1e-12 <= distance_to_limit < 0.095 else 0
    )


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_list(items: Sequence[str], max_items: int = 5) -> str:
    """Join up to `max_items` of `items` as `a, b and c`, or `a, b and 7 more`."""
    visible_items = (
        [*items[:max_items], f"{len(items) - max_items:,} more"] if len(items) > max_items else list(items)
    )
    return " and ".join(filter(None, [", ".join(visible_items[:-1]), *visible_items[-1:]]))


def truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def quote_text(text: str) -> str:
    """Truncate and quote a user-supplied name or value for use in a message."""
    return f'"{truncate_text(text, 60)}"'


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    if seconds < 5400:
        return f"{round(seconds / 60)} min"
    return f"{seconds / 3600:.1f} h"
