"""Runs preparation operations on symbolic values, so that a backend emits their arithmetic."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from neurosim.data.formulas.evaluation import apply_function, is_constant_value, read_literal
from neurosim.data.formulas.numeric_functions import (
    convert_to_seconds,
    convert_to_serial_days,
    mask_infinite,
)
from neurosim.data.formulas.syntax import Function, reduce_tree
from neurosim.data.formulas.text_functions import merge_label
from neurosim.data.step_plan import ColumnOperation, FormulaOperation
from neurosim.exports.models.graph import InputField, NumericField

# The NumPy functions that formula functions may use, each with its Python template and its ONNX operator.
PRIMITIVES: dict[Callable[..., Any], tuple[str, str]] = {
    # onnxruntime eliminates an Add whose constant underflows to zero in float32.
    np.add: ("{} + {}", "Sum"),
    np.subtract: ("{} - {}", "Sub"),
    np.multiply: ("{} * {}", "Mul"),
    np.divide: ("_call_or_nan(operator.truediv, {}, {})", "Div"),
    np.power: ("_call_or_nan(math.pow, {}, {})", "Pow"),
    np.negative: ("-{}", "Neg"),
    np.absolute: ("abs({})", "Abs"),
    np.floor: ("_call_or_nan(math.floor, {})", "Floor"),
    np.sqrt: ("_call_or_nan(math.sqrt, {})", "Sqrt"),
    np.exp: ("_call_or_nan(math.exp, {})", "Exp"),
    np.log: ("_call_or_nan(math.log, {})", "Log"),
    np.sin: ("_call_or_nan(math.sin, {})", "Sin"),
    np.cos: ("_call_or_nan(math.cos, {})", "Cos"),
    np.less: ("{} < {}", "Less"),
    np.less_equal: ("{} <= {}", "LessOrEqual"),
    np.greater: ("{} > {}", "Greater"),
    np.equal: ("{} == {}", "Equal"),
    np.isnan: ("math.isnan({})", "IsNaN"),
    np.bitwise_or: ("{} or {}", "Or"),
    np.where: ("{1} if {0} else {2}", "Where"),
}


class TracedValue(NDArrayOperatorsMixin):
    """A variable or tensor called `name`. NumPy operations on it make `tracer` emit the same operation."""

    def __init__(self, tracer: FormulaTracer, name: str) -> None:
        self.tracer, self.name = tracer, name

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any) -> Any:
        return self.__array_function__(function, (), operands, {})

    def __array_function__(self, function: Any, types: Any, operands: Any, keywords: Any) -> Any:
        values = [x if isinstance(x, TracedValue) else np.asarray(x).item() for x in operands]
        values = [x if isinstance(x, TracedValue | bool) else float(x) for x in values]
        return TracedValue(self.tracer, self.tracer.emit_primitive(function, values))


class FormulaTracer(ABC):
    """Traces operations over `values`, which holds each column's current value by name."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}

    @abstractmethod
    def emit_primitive(self, function: Callable[..., Any], operands: list[Any]) -> str:
        """Emit one of `PRIMITIVES` on traced values, floats and booleans. Return the name of its result."""

    @abstractmethod
    def apply_text_function(self, function: Function, arguments: list[Any]) -> Any:
        """Emit `function`, which takes or returns text. At least one of `arguments` is not a constant."""

    @abstractmethod
    def merge_labels(self, text: Any, replacements: Mapping[str, str]) -> Any:
        """Emit `merge_label`."""

    def read_number(self, field: NumericField, name: str) -> None:
        """Make the variable `name`, in the units of `field`, the value of its column."""
        value = TracedValue(self, name)
        self.values[field.name] = convert_to_serial_days(value) if field.is_date else value

    def get_result(self, field: InputField) -> Any:
        """Return the value of the computed `field`, in its units."""
        value = self.values[field.name]
        return convert_to_seconds(value) if isinstance(field, NumericField) and field.is_date else value

    def trace_operation(self, operation: ColumnOperation) -> None:
        if isinstance(operation, FormulaOperation):
            with np.errstate(all="ignore"):
                self.values[operation.name] = reduce_tree(
                    operation.tree,
                    read_literal,
                    lambda column: self.values[column.name],
                    self._apply_function,
                )
        else:
            text = self.values[operation.name]
            merge = merge_label if isinstance(text, str) else self.merge_labels
            self.values[operation.name] = merge(text, operation.replacements)

    def _apply_function(self, function: Function, arguments: list[Any]) -> Any:
        if all(map(is_constant_value, arguments)):
            return apply_function(function, arguments)
        if function.uses_text:
            return self.apply_text_function(function, arguments)
        return mask_infinite(function.compute(*arguments))
