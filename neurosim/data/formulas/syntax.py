"""The typed syntax tree of a formula."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

from neurosim.core.errors import UserError

_EXCERPT_RADIUS = 30


class ValueType(StrEnum):
    """Numbers, conditions (0 or 1) and dates (serial days) are floats, NaN if missing. Missing text is ""."""

    NUMBER = "a number"
    CONDITION = "a condition"
    DATE = "a date"
    TEXT = "text"


class FormulaError(UserError):
    """An invalid `formula`. `reason` concerns the characters from index `start` to `end`."""

    def __init__(self, reason: str, formula: str, start: int, end: int) -> None:
        self.reason, self.start, self.end = reason, start, end
        before, after = formula[max(0, start - _EXCERPT_RADIUS) : start], formula[start:][:_EXCERPT_RADIUS]
        super().__init__(f"{reason} See character {start + 1:,} of the formula: {before}>>{after}")


@dataclass(frozen=True, eq=False)
class Function:
    """One overload of a function or operator."""

    name: str
    parameter_types: tuple[ValueType, ...]
    result_type: ValueType
    # A scalar function of `text_functions` if `uses_text`; else an array function of `numeric_functions`.
    compute: Callable[..., Any]
    # The equivalent spreadsheet formula, where {0}, {1}, ... are the arguments and a missing number is #N/A.
    spreadsheet_template: str
    # The values of the trailing parameters that may be omitted.
    defaults: tuple[float, ...] = ()
    # Whether any number of arguments is accepted, and reduced pairwise.
    is_variadic: bool = False

    @property
    def uses_text(self) -> bool:
        return ValueType.TEXT in (self.result_type, *self.parameter_types)


@dataclass(frozen=True, eq=False)
class Literal:
    value_type: ValueType
    value: float | str


@dataclass(frozen=True, eq=False)
class ColumnReference:
    value_type: ValueType
    name: str


@dataclass(frozen=True, eq=False)
class Call:
    function: Function
    arguments: tuple[SyntaxNode, ...]

    @property
    def value_type(self) -> ValueType:
        return self.function.result_type

    @cached_property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.arguments if isinstance(child, Call)), default=0)


SyntaxNode = Literal | ColumnReference | Call


def find_column_names(node: SyntaxNode) -> tuple[str, ...]:
    """Return the names of the columns that `node` reads, in order of appearance."""
    if isinstance(node, Call):
        return tuple(dict.fromkeys(name for child in node.arguments for name in find_column_names(child)))
    return (node.name,) if isinstance(node, ColumnReference) else ()


def reduce_tree[T](
    node: SyntaxNode,
    read_literal: Callable[[Literal], T],
    read_column: Callable[[ColumnReference], T],
    apply_function: Callable[[Function, list[T]], T],
) -> T:
    """Compute the value of `node` bottom-up. Evaluation and each export format supply the callbacks."""
    if isinstance(node, Literal):
        return read_literal(node)
    if isinstance(node, ColumnReference):
        return read_column(node)
    arguments = [reduce_tree(child, read_literal, read_column, apply_function) for child in node.arguments]
    return apply_function(node.function, arguments)


def quote_column(name: str) -> str:
    """Return the reference to column `name` in formula syntax."""
    return f"[{name.replace(']', ']]')}]"


def quote_string(text: str) -> str:
    """Return `text` as a string literal in formula syntax."""
    return '"' + text.replace('"', '""') + '"'
