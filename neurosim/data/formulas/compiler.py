"""Name resolution and type checking, from a parse tree to a typed syntax tree."""

import math
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from neurosim.core.formatting import format_list, quote_text
from neurosim.data.formulas.functions import COMPARISONS, FUNCTION_NAMES, FUNCTIONS
from neurosim.data.formulas.grammar import parse_formula
from neurosim.data.formulas.numeric_functions import convert_to_serial_days
from neurosim.data.formulas.syntax import (
    Call,
    ColumnReference,
    FormulaError,
    Function,
    Literal,
    SyntaxNode,
    ValueType,
    quote_column,
)
from neurosim.data.limits import MAX_FORMULA_DEPTH
from neurosim.data.reading.dates import parse_date
from neurosim.data.table import Column, ColumnType, Table, normalize_name

_CONSTANTS = {"TRUE": Literal(ValueType.CONDITION, 1.0), "FALSE": Literal(ValueType.CONDITION, 0.0)}
_MIRRORED_OPERATORS = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_DEPTH_REASON = f"A formula can nest up to {MAX_FORMULA_DEPTH} operations. Split it into several columns."


class _CompileError(Exception):
    """An error in the innermost subtree being compiled, which supplies its position."""


def compile_formula(formula: str, table: Table) -> SyntaxNode:
    """Return the typed tree of `formula` for the columns of `table`, or raise `FormulaError`."""
    return _Compiler(formula, table).compile_tree(parse_formula(formula), 0)


def compile_condition(formula: str, table: Table) -> SyntaxNode:
    """Like `compile_formula`, but require a result that is true or false."""
    node = compile_formula(formula, table)
    if node.value_type is not ValueType.CONDITION:
        reason = f"The formula gives {node.value_type}. It must be true or false, such as [age] >= 18."
        raise FormulaError(reason, formula, 0, len(formula))
    return node


def get_value_type(column: Column) -> ValueType:
    if column.is_labeled:
        return ValueType.TEXT
    return ValueType.DATE if column.column_type is ColumnType.DATE else ValueType.NUMBER


def convert_to_text(node: SyntaxNode) -> SyntaxNode:
    """Return `node` as text if it is a number or a condition, and otherwise unchanged."""
    if node.value_type is ValueType.CONDITION:
        return _build_call("IF", node, Literal(ValueType.TEXT, "TRUE"), Literal(ValueType.TEXT, "FALSE"))
    return _build_call("text", node) if node.value_type is ValueType.NUMBER else node


def _convert_argument(node: SyntaxNode, value_type: ValueType) -> SyntaxNode | None:
    """Return `node` as an argument of `value_type`, or None if there is no implicit conversion."""
    if node.value_type is value_type or (node.value_type, value_type) == (
        ValueType.CONDITION,
        ValueType.NUMBER,
    ):
        return node
    if not (isinstance(node, Literal) and isinstance(node.value, str)) or value_type is ValueType.TEXT:
        return None
    if not node.value:
        return Literal(value_type, math.nan)
    month_first, day_first = parse_date(node.value)
    is_date = value_type is ValueType.DATE and month_first == day_first
    return Literal(value_type, convert_to_serial_days(month_first)) if is_date else None


def _match_overload(function: Function, arguments: Sequence[SyntaxNode]) -> Call | None:
    omitted_count = len(function.parameter_types) - len(arguments)
    if not 0 <= omitted_count <= len(function.defaults):
        return None
    defaults = function.defaults[len(function.defaults) - omitted_count :]
    padded = [*arguments, *(Literal(ValueType.NUMBER, value) for value in defaults)]
    converted = tuple(filter(None, map(_convert_argument, padded, function.parameter_types, strict=True)))
    return Call(function, converted) if len(converted) == len(padded) else None


def _build_call(name: str, *arguments: SyntaxNode) -> SyntaxNode:
    overloads = FUNCTIONS[name]
    if overloads[0].is_variadic and len(arguments) > 2:
        # A balanced tree, so that a long argument list does not count as deep nesting.
        middle = len(arguments) // 2
        halves = (arguments[:middle], arguments[middle:])
        return _build_call(name, *(_build_call(name, *half) if half[1:] else half[0] for half in halves))
    calls = [call for function in overloads if (call := _match_overload(function, arguments))]
    if not calls:
        raise _CompileError(_describe_mismatch(name, arguments))
    # Prefer an overload that needs no conversion, so that "" stays text beside other text.
    call = next((call for call in calls if call.arguments[: len(arguments)] == arguments), calls[0])
    if call.depth > MAX_FORMULA_DEPTH:
        raise _CompileError(_DEPTH_REASON)
    return call


def _describe_mismatch(name: str, arguments: Sequence[SyntaxNode]) -> str:
    actual = format_list([argument.value_type for argument in arguments], 6) or "nothing"
    if name == "IF":
        return f"IF takes a condition and two values of the same type, but it was given {actual}."
    overloads = FUNCTIONS[name]
    overloads = [f for f in overloads if len(f.parameter_types) == len(arguments)] or overloads
    expected = ", or ".join(format_list(function.parameter_types) or "nothing" for function in overloads)
    title = name.split()[0].upper() if name[0].isalpha() else quote_text(name)
    return f"{title} takes {expected}, but it was given {actual}."


def _build_disjunction(conditions: Sequence[SyntaxNode]) -> SyntaxNode:
    return _build_call("OR", *conditions) if conditions[1:] else (*conditions, _CONSTANTS["FALSE"])[0]


class _Compiler:
    def __init__(self, formula: str, table: Table) -> None:
        self._formula, self._table = formula, table

    def compile_tree(self, tree: Any, depth: int) -> SyntaxNode:
        try:
            if depth > MAX_FORMULA_DEPTH:
                raise _CompileError(_DEPTH_REASON)
            children = [
                str(child) if isinstance(child, str) else self.compile_tree(child, depth + 1)
                for child in tree.children
            ]
            return self._compile_rule(tree.data, children)
        except _CompileError as error:
            raise FormulaError(str(error), self._formula, tree.meta.start_pos, tree.meta.end_pos) from None

    def _compile_rule(self, rule: str, children: list[Any]) -> SyntaxNode:
        subject: list[Any] = [rule, *children]
        match subject:
            case "number", digits:
                if math.isinf(float(digits)):
                    raise _CompileError("This number is too large.")
                return Literal(ValueType.NUMBER, float(digits))
            case "string", quoted:
                return Literal(ValueType.TEXT, quoted[1:-1].replace('""', '"'))
            case "column", quoted:
                return self._resolve_column(quoted[1:-1].replace("]]", "]"))
            case "name", name:
                return _CONSTANTS.get(name.upper()) or self._resolve_column(name, is_bare=True)
            case "percent", operand:
                return _build_call("/", operand, Literal(ValueType.NUMBER, 100.0))
            case "unary", operator, operand:
                return operand if operator == "+" else _build_call("-", operand)
            case "binary", left, "&", right:
                return _build_call("&", convert_to_text(left), convert_to_text(right))
            case "binary", left, operator, right if operator in COMPARISONS:
                return self._compile_comparison(left, operator, right)
            case "binary", left, operator, right:
                return _build_call(operator, left, right)
        return _compile_function_call(children[0].upper(), children[1:])

    def _resolve_column(self, name: str, is_bare: bool = False) -> ColumnReference:
        if column := self._table.find_column(name):
            return ColumnReference(get_value_type(column), column.name)
        if matches := get_close_matches(name, self._table.names, 1):
            hint = f" Did you mean {quote_column(matches[0])}?"
        else:
            hint = " Write text in double quotes." * is_bare
        raise _CompileError(f"There is no column {quote_text(name)}.{hint}")

    def _compile_comparison(self, left: SyntaxNode, operator: str, right: SyntaxNode) -> SyntaxNode:
        if isinstance(left, Literal) and not isinstance(right, Literal):
            left, operator, right = right, _MIRRORED_OPERATORS.get(operator, operator), left
        is_equality = operator in ("=", "<>")
        if is_equality and isinstance(right, Literal) and right.value == "":
            equality = _build_call("ISBLANK", left)
        elif left.value_type is not ValueType.TEXT:
            return _build_call(operator, left, right)
        elif is_equality:
            # A category can be compared with a constant such as 5 or TRUE.
            equality = _build_call("=", left, convert_to_text(right) if isinstance(right, Literal) else right)
        else:
            return self._compile_rank_comparison(left, operator, right)
        return equality if operator == "=" else _build_call("NOT", equality)

    def _compile_rank_comparison(self, left: SyntaxNode, operator: str, right: SyntaxNode) -> SyntaxNode:
        """Compile the comparison of an ordered category with one of its labels."""
        column = self._table[left.name] if isinstance(left, ColumnReference) else None
        if not (column and column.is_ordered and isinstance(right, Literal)):
            raise _CompileError(
                f'"{operator}" compares numbers, dates, or ordered categories with one of their labels. '
                "Compare other text with = or <>."
            )
        keys = [normalize_name(label) for label in column.labels]
        key = normalize_name(right.value if isinstance(right.value, str) else f"{right.value:.15g}")
        if key not in keys:
            raise _CompileError(
                f"The categories of {quote_text(column.name)} are {format_list(column.labels)}."
            )
        rank = keys.index(key)
        return _build_disjunction(
            [
                _build_call("=", left, Literal(ValueType.TEXT, label))
                for index, label in enumerate(column.labels)
                if COMPARISONS[operator][(index >= rank) + (index > rank)]
            ]
        )


def _compile_function_call(name: str, arguments: list[SyntaxNode]) -> SyntaxNode:
    if name in _CONSTANTS and not arguments:
        return _CONSTANTS[name]
    if name not in FUNCTION_NAMES:
        hint = "".join(f" Did you mean {match}?" for match in get_close_matches(name, FUNCTION_NAMES, 1))
        raise _CompileError(f"There is no function {quote_text(name)}.{hint}")
    subject: list[Any] = [name, *arguments]
    match subject:
        case ("CONCAT", *_):
            arguments = list(map(convert_to_text, arguments))
        case "AVERAGE", _, _, *_:
            count = Literal(ValueType.NUMBER, float(len(arguments)))
            return _build_call("/", _build_call("SUM", *arguments), count)
        case ("AVERAGE", *_):
            raise _CompileError("AVERAGE takes two or more numbers of the same row.")
        case "DATEDIF", start, end, Literal(value=str(unit)) if unit.lower() in ("y", "m", "d"):
            return _build_call(f"datedif {unit.lower()}", start, end)
        case ("DATEDIF", *_):
            raise _CompileError('DATEDIF takes a start date, an end date, and "Y", "M" or "D".')
        case ("IFS", *_):
            if not arguments or len(arguments) % 2:
                raise _CompileError("IFS takes pairs of a condition and a value.")
            result: SyntaxNode = Literal(ValueType.TEXT, "")
            for index in reversed(range(0, len(arguments), 2)):
                result = _build_call("IF", *arguments[index : index + 2], result)
            return result
    return _build_call(name, *arguments)
