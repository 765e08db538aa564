"""Expansion of one numeric column into several features that separate nearby values."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite, pi
from typing import Any

from neurosim.core.errors import UserError
from neurosim.core.formatting import format_list
from neurosim.data.table import format_exact_number

METHODS = {
    "ranges": "Split into ranges",
    "modular": "Modular",
    "functional": "Functional",
    "positional": "Positional",
}

MAX_RECODED_FEATURES = 64
# Integers up to this value are exact in the float32 arithmetic of exported models.
MAX_POSITION_COUNT = 1 << 20
# Tolerance for floor(): 0.3 / 0.1 is slightly below 3 in binary floating point and must give 3.
_EPSILON = 2.0**-30

# Each function maps [-1, 1] into [-1, 1]. The keys are stored in projects; the strings are feature names.
FUNCTIONS: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "identity": ("v", lambda math, v: v),
    "sin": ("sin πv", lambda math, v: math.sin(pi * v)),
    "cos": ("cos πv", lambda math, v: math.sin(pi * v + pi / 2)),
    "sin2": ("sin 2πv", lambda math, v: math.sin(2 * pi * v)),
    "cos2": ("cos 2πv", lambda math, v: math.sin(2 * pi * v + pi / 2)),
    "square": ("2v² - 1", lambda math, v: 2 * v * v - 1),
    "abs": ("2|v| - 1", lambda math, v: 2 * math.abs(v) - 1),
    "tanh": ("tanh 3v", lambda math, v: math.tanh(3 * v)),
}


@dataclass(frozen=True)
class Recoding:
    column: str
    method: str  # a key of METHODS; each method uses only its own fields below
    ranges: int = 4
    periods: tuple[float, ...] = ()  # in the column's units
    functions: tuple[str, ...] = ("identity", "sin")
    base: int = 3
    digits: int = 2

    def __post_init__(self) -> None:
        if error_message := self._get_validation_error():
            raise UserError(f'"{self.column}" cannot be recoded this way. {error_message}.')

    def _get_validation_error(self) -> str:
        if self.method not in METHODS:
            return f"The methods are {format_list(list(METHODS))}"
        if self.method == "ranges" and not 2 <= self.ranges <= MAX_RECODED_FEATURES:
            return f"Choose from 2 to {MAX_RECODED_FEATURES} ranges"
        if self.method == "modular" and not (
            1 <= len(self.periods) <= MAX_RECODED_FEATURES
            and all(isfinite(period) and period > 0 for period in self.periods)
        ):
            return f"Give from 1 to {MAX_RECODED_FEATURES} periods, each a number above zero"
        if self.method == "functional" and not (self.functions and set(self.functions) <= set(FUNCTIONS)):
            return f"Choose one or more of {format_list(list(FUNCTIONS), len(FUNCTIONS))}"
        if self.method == "positional" and not (
            self.base >= 2
            and 1 <= self.digits <= MAX_RECODED_FEATURES
            and self.base**self.digits <= MAX_POSITION_COUNT
        ):
            return f"Choose a base of 2 or more and digits that give at most {MAX_POSITION_COUNT:,} positions"
        return ""

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The name of each feature of `recode_values`, without the column name."""
        if self.method == "ranges":
            return tuple(f"range {j + 1}" for j in range(self.ranges))
        if self.method == "modular":
            return tuple(f"mod {format_exact_number(period)}" for period in self.periods)
        if self.method == "functional":
            return tuple(FUNCTIONS[key][0] for key in self.functions)
        return tuple(f"digit {j + 1}" for j in range(self.digits))


def recode_values(math: Any, recoding: Recoding, x: Any, low: float, high: float) -> list[Any]:
    """Return the features, each in [-1, 1], for values `x` with training range `low` to `high`.

    `math` is NumPy, or the symbolic backend for exports. Values are clamped to the training range, except by
    the modular method.
    """
    if not high > low:
        return [x * 0.0 for _ in recoding.feature_names]
    if recoding.method == "modular":
        return [2 * _compute_fractional_part(math, x / period) - 1 for period in recoding.periods]
    normalized = _clip_to_unit_interval(math, (x - low) / (high - low))
    if recoding.method == "ranges":
        return [
            2 * _clip_to_unit_interval(math, recoding.ranges * normalized - j) - 1
            for j in range(recoding.ranges)
        ]
    if recoding.method == "functional":
        return [FUNCTIONS[key][1](math, 2 * normalized - 1) for key in recoding.functions]
    base, position_count = recoding.base, recoding.base**recoding.digits
    position = math.minimum(math.floor(normalized * position_count + _EPSILON), position_count - 1)
    quotients = [math.floor(position / base**power) for power in reversed(range(recoding.digits))]
    return [2 * (quotient - base * math.floor(quotient / base)) / (base - 1) - 1 for quotient in quotients]


def _clip_to_unit_interval(math: Any, value: Any) -> Any:
    return math.minimum(math.maximum(value, 0.0), 1.0)


def _compute_fractional_part(math: Any, value: Any) -> Any:
    """Return the fractional part of `value`, quantized so that values an integer apart give equal results."""
    remainder = math.maximum(value - math.floor(value + _EPSILON), 0.0)
    return math.floor(remainder / _EPSILON + 0.5) * _EPSILON
