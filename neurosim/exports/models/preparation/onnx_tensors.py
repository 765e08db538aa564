"""Renders a `PreparationNode` as ONNX operators on tensors of shape [rows].

ONNX has no operator for substrings, text lengths or number formatting. A model needs only to know which label
a text equals, so such a text is represented by a function that emits this test.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from typing import Any, Protocol

import numpy as np
from onnx import TensorProto

from neurosim.core.errors import UserError
from neurosim.core.formatting import quote_text
from neurosim.data.formulas import text_functions as text
from neurosim.data.formulas.syntax import Function
from neurosim.data.table import normalize_name
from neurosim.exports.models import onnx_patterns as patterns
from neurosim.exports.models.graph import CategoricalField, InputField, Node, PreparationNode
from neurosim.exports.models.preparation.tracing import PRIMITIVES, FormulaTracer, TracedValue

# RE2 limits repetition counts to 1,000, and the size of a pattern.
_MAX_SUBSTRING_END = 100
_NUMBER_PATTERN = r" *[+-]?([0-9]{1,99}\.?[0-9]{0,99}|\.[0-9]{1,99})([eE][+-]?[0-9]{1,2})? *"
# Half a unit in the last of the 15 digits of a number that is converted to text.
_RELATIVE_TOLERANCE = 5e-15


class OperatorEmitter(Protocol):
    def emit_operator(self, op_type: str, *operands: Any, name: str = "", **attributes: Any) -> str: ...

    def render_label_index(self, field: CategoricalField) -> str: ...


@dataclass(frozen=True)
class _Text:
    # Returns 1 or 0, traced or constant, for whether the text equals a normalized label.
    match_label: Callable[[str], Any]
    # The string tensor, if ONNX can compute it.
    tensor: str | None = None
    constant: str | None = None


class _UnsupportedError(Exception):
    """Its argument names what ONNX cannot express."""


def render_onnx_fields(
    node: PreparationNode, emitter: OperatorEmitter, node_tensors: Mapping[Node, str]
) -> dict[InputField, InputField]:
    """Emit the operations of `node`. Map each computed field to a copy that is named after its tensor."""
    tracer = _OnnxTracer(emitter, next(iter(node.sources)))
    for source in node.sources.values():
        parsed = emitter.emit_operator("Gather", node_tensors[source], 0, axis=1)
        if isinstance(source.field, CategoricalField):
            tracer.read_text(source.field, parsed)
        else:
            tracer.read_number(source.field, parsed)
    for operation in node.operations:
        try:
            tracer.trace_operation(operation)
        except _UnsupportedError as error:
            raise UserError(
                f"ONNX has no operator for {error}, which the formula of {quote_text(operation.name)} uses. "
                "Export a Python file or a workbook, or change the formula."
            ) from None
    return {field: replace(field, name=tracer.render_result(field)) for field in node.computed_fields}


def _add_matches(matches: list[Any]) -> Any:
    """Return 1 where any of `matches` is 1, and otherwise 0."""
    traced: list[Any] = [match for match in matches if isinstance(match, TracedValue)]
    if any(match for match in matches if not isinstance(match, TracedValue)):
        return 1.0
    return np.where(reduce(np.add, traced) > 0, 1.0, 0.0) if traced else 0.0


class _OnnxTracer(FormulaTracer):
    def __init__(self, emitter: OperatorEmitter, first_input: str) -> None:
        super().__init__()
        self._emitter, self._emit = emitter, emitter.emit_operator
        self._shape = self._emit("Shape", first_input)
        self._constants: dict[str, str] = {}

    def _get_tensor(self, value: Any) -> str:
        """Return the tensor of a traced or constant `value`.

        Constants have full shape, because onnxruntime drops a scalar operand that is 0 or 1 in float32.
        """
        if isinstance(value, TracedValue):
            return value.name
        if repr(value) not in self._constants:
            constant = np.array([value], object if isinstance(value, str) else None)
            self._constants[repr(value)] = self._emit("Expand", constant, self._shape)
        return self._constants[repr(value)]

    def emit_primitive(self, function: Callable[..., Any], operands: list[Any]) -> str:
        return self._emit(PRIMITIVES[function][1], *map(self._get_tensor, operands))

    def _match_pattern(self, tensor: str, pattern: str) -> Any:
        matches = self._emit("RegexFullMatch", tensor, pattern=pattern)
        return TracedValue(self, self._emit("Cast", matches, to=TensorProto.DOUBLE))

    def _wrap_tensor(self, tensor: str) -> _Text:
        return _Text(
            cache(lambda key: self._match_pattern(tensor, patterns.build_label_pattern([key]))), tensor
        )

    def _wrap_constant(self, value: str) -> _Text:
        return _Text(lambda key: float(normalize_name(value) == key), self._get_tensor(value), value)

    def _replace_by_index(self, tensor: str, index: str, texts: list[str], kept_index: int) -> _Text:
        """Return `texts[index]`, or `tensor` where `index` is `kept_index`."""
        replaced = self._emit("Gather", np.array(texts, dtype=object), index)
        return self._wrap_tensor(
            self._emit("Where", self._emit("Equal", index, kept_index), tensor, replaced)
        )

    def read_text(self, field: CategoricalField, label_index: str) -> None:
        index = self._emit("Cast", label_index, to=TensorProto.INT64)
        texts = [*field.labels, "", ""]
        self.values[field.name] = self._replace_by_index(field.name, index, texts, len(field.labels))

    def merge_labels(self, value: Any, replacements: Mapping[str, str]) -> _Text:
        if value.tensor is not None:
            index = self._emitter.render_label_index(
                CategoricalField(value.tensor, tuple(replacements), "", frozenset())
            )
            return self._replace_by_index(
                value.tensor, index, [*replacements.values(), "", ""], len(replacements)
            )
        merged_keys = {normalize_name(old): normalize_name(new) for old, new in replacements.items()}

        def match_label(key: str) -> Any:
            old_keys = (old for old, new in ({key: key} | merged_keys).items() if new == key)
            return _add_matches([value.match_label(old) for old in old_keys])

        return _Text(cache(match_label))

    def render_result(self, field: InputField) -> str:
        result = self.get_result(field)
        if not isinstance(field, CategoricalField):
            return self._get_tensor(result if isinstance(result, TracedValue) else float(result))
        result = self._wrap_constant(result) if isinstance(result, str) else result
        if result.tensor is not None:
            return str(result.tensor)
        # Longer than every label, so that it is unknown.
        tensor = self._get_tensor("#" * (1 + max(map(len, field.labels), default=0)))
        for label in ("", *field.labels):
            tensor = self._select_tensor(
                result.match_label(normalize_name(label)), self._get_tensor(label), tensor
            )
        return tensor

    def _select_tensor(self, condition: Any, if_true: str, if_false: str) -> str:
        """Return `if_true` where `condition` is not 0, and otherwise `if_false`."""
        return self._emit("Where", self._emit("Equal", self._get_tensor(condition), 0.0), if_false, if_true)

    def apply_text_function(self, function: Function, arguments: list[Any]) -> Any:
        values = [self._wrap_constant(value) if isinstance(value, str) else value for value in arguments]
        result = self._apply_text_function(function, *values)
        return result if isinstance(result, TracedValue | _Text) else np.float64(result)

    def _apply_text_function(self, function: Function, *values: Any) -> Any:
        subject: list[Any] = [function.compute, *values]
        match subject:
            case text.convert_to_upper | text.convert_to_lower | text.trim_spaces, value:
                return value  # Labels are matched regardless of case and spacing.
            case text.is_equal_text, value, _Text(constant=str(label)):
                return value.match_label(normalize_name(label))
            case text.is_equal_text, _Text(constant=str(label)), value:
                return value.match_label(normalize_name(label))
            case text.is_equal_text, _, _:
                raise _UnsupportedError("comparing two text columns regardless of case")
            case text.is_missing_text, value:
                return value.match_label("")
            case text.replace_missing_text, value, replacement:
                return self._select_text(value.match_label(""), replacement, value)
            case text.select_text, condition, if_true, if_false:
                is_missing = np.where(np.isnan(condition), 1.0, 0.0) + 0.0
                selected = self._select_text(condition, if_true, if_false)
                return self._select_text(is_missing, self._wrap_constant(""), selected)
            case text.concatenate_texts, _Text(tensor=str(first)), _Text(tensor=str(second)):
                return self._wrap_tensor(self._emit("StringConcat", first, second))
            case text.concatenate_texts, first, second:
                return _Text(cache(partial(_match_concatenation, first, second)))
            case text.convert_to_text, number:
                return _Text(cache(partial(_match_number, number)))
            case text.contains_text, _Text(tensor=str(tensor)), _Text(constant=str(part)):
                return self._match_pattern(tensor, f"(?is).*{patterns.escape_text(part)}.*")
            case text.convert_to_number, _Text(tensor=str(tensor)):
                is_number = self._match_pattern(tensor, _NUMBER_PATTERN)
                digits = self._select_tensor(is_number, tensor, self._get_tensor("NaN"))
                return TracedValue(self, self._emit("Cast", digits, to=TensorProto.DOUBLE))
            case text.get_prefix, _Text(tensor=str(tensor)), float(length):
                return self._slice_text(tensor, 1, length, is_suffix=False)
            case text.get_suffix, _Text(tensor=str(tensor)), float(length):
                return self._slice_text(tensor, 1, length, is_suffix=True)
            case text.get_substring, _Text(tensor=str(tensor)), float(start), float(length):
                return self._slice_text(tensor, start, length, is_suffix=False)
        raise _UnsupportedError(
            function.name if function.name == "LEN" else f"{function.name} of computed values"
        )

    def _select_text(self, condition: Any, if_true: _Text, if_false: _Text) -> _Text:
        if not isinstance(condition, TracedValue):
            return if_true if condition else if_false
        if if_true.tensor is not None and if_false.tensor is not None:
            return self._wrap_tensor(self._select_tensor(condition, if_true.tensor, if_false.tensor))
        return _Text(
            cache(lambda key: np.where(condition == 0, if_false.match_label(key), if_true.match_label(key)))
        )

    def _slice_text(self, tensor: str, start: float, length: float, is_suffix: bool) -> _Text:
        if not (start >= 1 and length >= 1):
            return self._wrap_constant("")
        if start - 1 + length > _MAX_SUBSTRING_END:
            raise _UnsupportedError(f"a part of a text that ends after character {_MAX_SUBSTRING_END}")

        def match_label(key: str) -> Any:
            if len(key) > length:
                return 0.0
            if is_suffix:
                return self._match_pattern(tensor, patterns.build_suffix_pattern(key, int(length)))
            return self._match_pattern(
                tensor, patterns.build_substring_pattern(key, int(start) - 1, int(length))
            )

        return _Text(cache(match_label))


def _match_number(number: Any, key: str) -> Any:
    if not key:
        return np.where(np.isnan(number), 1.0, 0.0)
    value = text.convert_to_number(key)
    if text.convert_to_text(value) != key:
        return 0.0
    return np.where(np.absolute(number - value) <= abs(value) * _RELATIVE_TOLERANCE, 1.0, 0.0)


def _match_concatenation(first: _Text, second: _Text, key: str) -> Any:
    """Match each way of splitting `key` in two. A space at the split is ignored unless a part is constant."""
    matches = []
    for index in range(len(key) + 1):
        left_key, right_key = key[:index], key[index:]
        if not (
            _fits_constant(first, left_key, str.lstrip) and _fits_constant(second, right_key, str.rstrip)
        ):
            continue
        left = first.match_label(left_key.strip())
        if isinstance(left, TracedValue) or left:
            right = second.match_label(right_key.strip())
            matches.append(left * right if isinstance(right, TracedValue) or right else 0.0)
    return _add_matches(matches)


def _fits_constant(part: _Text, key: str, strip_outer_end: Callable[[str], str]) -> bool:
    return part.constant is None or strip_outer_end(part.constant).casefold() == key
