"""Tick positions and labels for linear, logarithmic and date axes."""

import math

import numpy as np

Ticks = list[tuple[float, str]]

# (datetime64 unit, its length in seconds, allowed step sizes in that unit).
_DATE_UNITS = (
    ("s", 1, (1, 5, 15, 30)),
    ("m", 60, (1, 5, 15, 30, 60, 180, 360, 720)),
    ("D", 86_400, (1, 2, 7, 14)),
    ("M", 2_629_800, (1, 2, 3, 6)),
    ("Y", 31_557_600, (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 5000)),
)


def _format_tick(value: float, digits: int = 12) -> str:
    text = f"{value + 0.0:,.{digits}g}" if abs(value) >= 10_000 else f"{value + 0.0:.{digits}g}"
    return text.replace("-", "−")


def compute_continuous_ticks(
    scale: str, low: float, high: float, length_pixels: float, is_vertical: bool
) -> Ticks:
    """Return the ticks of a non-categorical axis from `low` to `high`, in view coordinates."""
    if scale == "date":
        return compute_date_ticks(low, high, max(2, int(length_pixels / (36 if is_vertical else 105))))
    max_count = max(4, int(length_pixels / (32 if is_vertical else 60)))
    if scale == "log":
        return compute_log_ticks(low, high, max_count)
    return compute_linear_ticks(low, high, max_count, integers_only=scale == "whole")


def compute_linear_ticks(low: float, high: float, max_count: int, integers_only: bool = False) -> Ticks:
    min_step = (high - low) / max_count
    power = 10.0 ** math.floor(math.log10(min_step))
    step = max(
        next(power * m for m in (1, 2, 5, 10) if power * m >= min_step * 0.999), 1 if integers_only else 0
    )
    positions = [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
    digits = 12 if max(abs(low), abs(high)) < 1e9 else 6
    return [(position, _format_tick(position, digits)) for position in positions]


def compute_log_ticks(low: float, high: float, max_count: int) -> Ticks:
    """Return ticks for a log axis. `low`, `high` and the positions are base-10 exponents."""
    low, high = max(low, -300), min(high, 300)
    if high - low < 0.8:
        return [
            (math.log10(value), text) for value, text in compute_linear_ticks(10**low, 10**high, max_count)
        ]
    multiples = (
        (1, 2, 5) if 3 * (high - low) <= max_count else (1, 3) if 2 * (high - low) <= max_count + 1 else (1,)
    )
    stride = math.ceil((high - low) / max_count)
    powers = [power for power in range(math.floor(low), math.ceil(high) + 1) if power % stride == 0]
    values = [multiple * 10.0**power for power in powers for multiple in multiples]
    return [
        (math.log10(value), _format_tick(value, 7)) for value in values if low <= math.log10(value) <= high
    ]


def compute_date_ticks(low: float, high: float, max_count: int) -> Ticks:
    """Return ticks for a date axis. `low`, `high` and the positions are Unix timestamps in seconds."""
    for unit, seconds, steps in _DATE_UNITS:
        for step in steps:
            if (high - low) / (seconds * step) <= max_count:
                span = np.array([low, high]).astype("datetime64[s]").astype(f"datetime64[{unit}]")
                first, last = span.astype(np.int64)
                dates = np.arange(first - first % step, last + 1, step).astype(span.dtype)
                positions = dates.astype("datetime64[s]").astype(np.int64).tolist()
                texts = [str(date).replace("T", " ") for date in dates]
                return [tick for tick in zip(positions, texts, strict=True) if low <= tick[0] <= high]
    return []
