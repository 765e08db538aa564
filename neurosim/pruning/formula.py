"""A pruned network as arithmetic formulas on the table's columns, in their original units."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, partialmethod
from typing import Any

import numpy as np

from neurosim.core.arrays import Array, Mask
from neurosim.data.encoding import CategoricalEncoder, NumericEncoder, TargetEncoder
from neurosim.data.table import SECONDS_PER_DAY, format_date
from neurosim.interpreters import Condition
from neurosim.project.model import Model
from neurosim.project.targets import ClassificationTarget, RegressionTargets
from neurosim.pruning.units import UnitConverter

# A longer sum is written with one term per line.
_MAX_LINE_LENGTH = 90
_RESERVED_NAME_PATTERN = re.compile(r"[ns]\d+|tanh|exp|sin|cos|abs|min|max|floor|days|is|blank|and|if|score")


@dataclass(frozen=True)
class Formula:
    lines: tuple[str, ...]
    # Notation, and the values imputed for missing inputs.
    notes: tuple[str, ...]

    @property
    def text(self) -> str:
        return "\n".join((*self.lines, "", *self.notes)).strip()


def build_formula(model: Model) -> Formula:
    """Return the formula of a `model` built by `build_pruned_model`."""
    network, target, lines = model.ensemble, model.target, []
    terms = [
        term for column_encoder in model.encoder.inputs for term in _format_feature_terms(column_encoder)
    ]
    units = UnitConverter(model.encoder, target).get_layer_units(network, np.arange(len(terms)))
    for layer, layer_units in zip(network.layers, units, strict=True):
        coefficients, constants = layer_units.to_formula_coefficients(layer.weights[0], layer.biases[0])
        expressions = [
            _format_weighted_sum(constant, column, terms)
            for constant, column in zip(constants, coefficients.T, strict=True)
        ]
        if layer is not network.layers[-1]:
            terms = [f"n{index + 1}" for index in range(len(expressions))]
            lines += [f"{name} = tanh({text})" for name, text in zip(terms, expressions, strict=True)]
    if isinstance(target, RegressionTargets):
        return Formula(
            (*lines, *_iter_regression_lines(target, expressions)), tuple(_iter_input_notes(model))
        )
    notes = (*_iter_classification_notes(target, network.layers[-1].activation), *_iter_input_notes(model))
    return Formula((*lines, *_iter_classification_lines(target, expressions)), notes)


def _format_number(value: float) -> str:
    return f"{value + 0.0:.15g}".replace("-", "−", int(value < 0))


def _format_name(name: str) -> str:
    """Return `name`, in brackets unless it is an unreserved identifier."""
    return (
        name
        if name.isidentifier() and not _RESERVED_NAME_PATTERN.fullmatch(name)
        else f"[{name.replace(']', ']]')}]"
    )


def _quote_label(label: str) -> str:
    return '"' + label.replace('"', '""') + '"'


def _format_weighted_sum(constant: float, coefficients: Array, terms: Sequence[str]) -> str:
    parts = [_format_number(constant)] if constant or not coefficients.any() else []
    for index in np.flatnonzero(coefficients).tolist():
        magnitude, is_negative = abs(coefficients[index]), bool(coefficients[index] < 0)
        operator = ("− " if is_negative else "+ ") if parts else "−" * is_negative
        parts.append(
            operator + (terms[index] if magnitude == 1 else f"{_format_number(magnitude)} × {terms[index]}")
        )
    return (" " if sum(map(len, parts)) <= _MAX_LINE_LENGTH else "\n      ").join(parts)


def _format_feature_terms(column_encoder: NumericEncoder | CategoricalEncoder) -> list[str]:
    """Return one term per encoded feature, in the order of `units.iter_feature_scales`."""
    name = _format_name(column_encoder.name)
    missing_terms = [f"({name} is blank)"] * column_encoder.has_missing_indicator
    if isinstance(column_encoder, TargetEncoder):
        labels = (column_encoder.labels[index] for index in column_encoder.indicator_indices)
        return [
            *(f"{effect_name}({name})" for effect_name in column_encoder.effect_names),
            *(f"({name} is {_quote_label(label)})" for label in labels),
            *missing_terms,
        ]
    if isinstance(column_encoder, CategoricalEncoder):
        encoded_labels = (
            column_encoder.labels[1:] if len(column_encoder.labels) == 2 else column_encoder.labels
        )
        return (
            [f"({name} is {_quote_label(label)})" for label in encoded_labels]
            if len(column_encoder.labels) > 1
            else ["0"]
        ) + missing_terms
    value = (
        _SymbolicExpression(f"days({name})") * SECONDS_PER_DAY
        if column_encoder.is_date
        else _SymbolicExpression(name)
    )
    terms = [
        str(feature)
        for feature in column_encoder.compute_features(_SymbolicNamespace(), value, "".join(missing_terms))
    ]
    if column_encoder.recoding is None:
        terms[0] = f"days({name})" if column_encoder.is_date else name
    # Cyclic features are written without the modulo, which sine does not need, and with periods in days.
    first_cycle = len(terms) - len(missing_terms) - 2 * len(column_encoder.periods)
    cyclic_terms = [
        f"{function}(2π × days({name}) / {_format_number(period / SECONDS_PER_DAY)})"
        for period in column_encoder.periods
        for function in ("sin", "cos")
    ]
    return [*terms[:first_cycle], *cyclic_terms, *missing_terms]


def _iter_input_notes(model: Model) -> Iterator[str]:
    is_feature_used, spans = (
        model.ensemble.layers[0].weights[0].any(axis=1),
        model.encoder.get_feature_slices(),
    )
    numeric_imputations, category_imputations = [], []
    for column_encoder in model.encoder.inputs:
        if isinstance(column_encoder, NumericEncoder):
            fill = (
                format_date(column_encoder.fill_value)
                if column_encoder.is_date
                else _format_number(column_encoder.fill_value)
            )
            numeric_imputations.append(f"{_format_name(column_encoder.name)} = {fill}")
        elif isinstance(column_encoder, TargetEncoder):
            yield from _iter_effect_notes(column_encoder, is_feature_used[spans[column_encoder.name]])
        elif len(column_encoder.labels) > 1:
            categories = zip(
                _format_feature_terms(column_encoder),
                column_encoder.frequencies[len(column_encoder.labels) == 2 :],
                is_feature_used[spans[column_encoder.name]],
                strict=False,
            )
            category_imputations += [
                f"{term} = {_format_number(frequency)}" for term, frequency, is_used in categories if is_used
            ]
    if category_imputations or any(
        column_encoder.has_missing_indicator for column_encoder in model.encoder.inputs
    ):
        yield "A bracket with “is” counts as 1 when it is true and as 0 when it is not."
    if any(
        isinstance(column_encoder, NumericEncoder) and column_encoder.is_date
        for column_encoder in model.encoder.inputs
    ):
        yield "days( ) counts the days since 1970-01-01."
    if numeric_imputations:
        yield f"For a blank, use {'; '.join(numeric_imputations)}"
    if category_imputations:
        yield f"For a blank category, use {'; '.join(category_imputations)}"
        pooled = [
            _format_name(candidate.name)
            for candidate in model.encoder.inputs
            if isinstance(candidate, CategoricalEncoder) and candidate.pools_rare_labels
        ]
        exceptions = f", except in {', '.join(pooled)}" if pooled else ""
        yield f"A category never seen in training takes those values too{exceptions}."


def _iter_effect_notes(column_encoder: TargetEncoder, is_feature_used: Mask) -> Iterator[str]:
    """Yield the lookup table of each effect that the formula uses."""
    terms, effect_columns = _format_feature_terms(column_encoder), zip(*column_encoder.effects, strict=True)
    for term, effects, is_used in zip(terms, effect_columns, is_feature_used, strict=False):
        if is_used:
            entries = (
                f"{_format_number(effect)} for {_quote_label(label)}"
                for label, effect in zip(column_encoder.labels, effects, strict=True)
            )
            yield f"{term} is {'; '.join(entries)}; otherwise 0."


def _iter_regression_lines(target: RegressionTargets, expressions: Sequence[str]) -> Iterator[str]:
    for name, text in zip(target.names, expressions, strict=True):
        value = f"exp({text})" if target.is_log else text
        if target.offset_column is not None:
            offset_name = _format_name(target.offset_column)
            value = f"{offset_name} × {value}" if target.is_log else f"{offset_name} + ({value})"
        is_constant = value.replace(".", "").isdigit()
        value = f"max(0, {value})" if name in target.non_negative_names and not is_constant else value
        yield f"{_format_name(name)} = {value}"


def _iter_classification_lines(target: ClassificationTarget, expressions: Sequence[str]) -> Iterator[str]:
    """Yield the class rules from the logits, whose order and signs every output activation preserves."""
    interpreter = target.interpreter
    if interpreter.has_output_per_class:
        yield from (
            f"score({_quote_label(label)}) = {text}"
            for label, text in zip(target.labels, expressions, strict=True)
        )
        return
    yield from (f"s{index + 1} = {text}" for index, text in enumerate(expressions))
    for class_index, label in enumerate(target.labels):
        conditions = " and ".join(map(_format_condition, interpreter.get_conditions(class_index)))
        yield f"{_format_name(target.name)} is {_quote_label(label)} if {conditions}"


def _format_condition(condition: Condition) -> str:
    if condition.above is None:
        assert condition.below is not None
        return f"s{condition.below + 1} {'≤' if condition.or_equal else '<'} 0"
    below = "0" if condition.below is None else f"s{condition.below + 1}"
    return f"s{condition.above + 1} {'≥' if condition.or_equal else '>'} {below}"


def _iter_classification_notes(target: ClassificationTarget, activation: str) -> Iterator[str]:
    if not target.interpreter.has_output_per_class:
        yield "If no line holds, there is no answer. The network's outputs are tanh(s1) and so on."
        return
    yield f"{_format_name(target.name)} is the class with the highest score."
    if activation == "softmax":
        yield "Before calibration, a class's probability is exp(score) divided by the sum over all classes."
    else:
        yield "A class's membership is (1 + tanh(score)) / 2."


@dataclass(frozen=True)
class _SymbolicExpression:
    """An operand whose arithmetic builds formula text, for the features of recoded columns."""

    text: str

    def __str__(self) -> str:
        return self.text

    def _apply_operator(self, operator: str, other: Any) -> _SymbolicExpression:
        return _SymbolicExpression(f"({self} {operator} {_format_operand(other)})")

    def _apply_reflected_operator(self, operator: str, other: Any) -> _SymbolicExpression:
        return _SymbolicExpression(f"({_format_operand(other)} {operator} {self})")

    __add__, __radd__ = partialmethod(_apply_operator, "+"), partialmethod(_apply_reflected_operator, "+")
    __sub__, __rsub__ = partialmethod(_apply_operator, "−"), partialmethod(_apply_reflected_operator, "−")
    __mul__, __rmul__ = partialmethod(_apply_operator, "×"), partialmethod(_apply_reflected_operator, "×")
    __truediv__ = partialmethod(_apply_operator, "/")


class _SymbolicNamespace:
    def __getattr__(self, function: str) -> Any:
        return partial(_format_call, function.removesuffix("imum"))


def _format_call(function: str, *arguments: Any) -> _SymbolicExpression:
    return _SymbolicExpression(f"{function}({', '.join(map(_format_operand, arguments))})")


def _format_operand(value: Any) -> str:
    return str(value) if isinstance(value, _SymbolicExpression) else _format_number(value)
