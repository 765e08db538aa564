"""Symbolic expressions. Passing one through neurosim's NumPy code traces an expression tree."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin


@dataclass(frozen=True)
class OperationTemplates:
    """The syntax of one NumPy ufunc in each export format."""

    python: str
    spreadsheet: str
    onnx: str
    # Whether the operator is infix, in which case infix and negative operands need parentheses.
    is_infix: bool = False


OPERATIONS: dict[np.ufunc, OperationTemplates] = {
    np.add: OperationTemplates("{} + {}", "{}+{}", "Add", is_infix=True),
    np.subtract: OperationTemplates("{} - {}", "{}-{}", "Sub", is_infix=True),
    np.multiply: OperationTemplates("{} * {}", "{}*{}", "Mul", is_infix=True),
    np.divide: OperationTemplates("{} / {}", "{}/{}", "Div", is_infix=True),
    np.power: OperationTemplates("{} ** {}", "{}^{}", "Pow", is_infix=True),
    np.negative: OperationTemplates("-{}", "-{}", "Neg", is_infix=True),
    np.less: OperationTemplates("float({} < {})", "IF({}<{},1,0)", "Less"),
    np.minimum: OperationTemplates("min({}, {})", "MIN({},{})", "Min"),
    np.maximum: OperationTemplates("max({}, {})", "MAX({},{})", "Max"),
    np.absolute: OperationTemplates("abs({})", "ABS({})", "Abs"),
    np.floor: OperationTemplates("math.floor({})", "INT({})", "Floor"),
    np.sqrt: OperationTemplates("math.sqrt({})", "SQRT({})", "Sqrt"),
    np.sin: OperationTemplates("math.sin({})", "SIN({})", "Sin"),
    np.tanh: OperationTemplates("math.tanh({})", "TANH({})", "Tanh"),
    np.exp: OperationTemplates("_exp({})", "EXP({})", "Exp"),
    np.log: OperationTemplates("_log({})", "IF({0}=0,-1E+300,LN({0}))", "Log"),
}


class Expression(NDArrayOperatorsMixin):
    """A symbolic scalar. Compared and hashed by identity, so renderers can reuse subexpressions."""

    __hash__ = object.__hash__
    __eq__ = object.__eq__

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any) -> Expression:
        if function not in OPERATIONS or method != "__call__":
            raise NotImplementedError(f"Add np.{function.__name__} to OPERATIONS to export it.")
        return UfuncCall(function, tuple(x if isinstance(x, Expression) else float(x) for x in operands))

    def clip(self, low: float, high: float) -> Expression:
        value: Any = self
        return np.minimum(np.maximum(value, low), high)


@dataclass(frozen=True, eq=False)
class UfuncCall(Expression):
    function: np.ufunc
    operands: tuple[Expression | float, ...]


def evaluate_expression(expression: Expression | float, resolve_variable: Callable[[Any], Any]) -> Any:
    """Evaluate `expression`. `resolve_variable` returns the value of each leaf variable."""
    if isinstance(expression, UfuncCall):
        return expression.function(
            *(evaluate_expression(operand, resolve_variable) for operand in expression.operands)
        )
    return resolve_variable(expression) if isinstance(expression, Expression) else expression


def render_expression(
    expression: Expression | float, templates: Mapping[np.ufunc, str], resolve_variable: Callable[[Any], str]
) -> str:
    """Render `expression` as text with `templates`, preserving the order of evaluation."""
    if not isinstance(expression, UfuncCall):
        return (
            resolve_variable(expression)
            if isinstance(expression, Expression)
            else repr(expression).removesuffix(".0")
        )
    operands = [render_expression(operand, templates, resolve_variable) for operand in expression.operands]
    if OPERATIONS[expression.function].is_infix:
        parenthesis_flags = map(_needs_parentheses, expression.operands)
        operands = [
            f"({text})" if needs_parentheses else text
            for text, needs_parentheses in zip(operands, parenthesis_flags, strict=True)
        ]
    return templates[expression.function].format(*operands)


def _needs_parentheses(operand: Expression | float) -> bool:
    if isinstance(operand, UfuncCall):
        return OPERATIONS[operand.function].is_infix
    return isinstance(operand, float) and bool(np.signbit(operand))
