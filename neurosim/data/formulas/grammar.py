"""The formula grammar, with spreadsheet precedence. Lark is imported on first use."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from neurosim.core.formatting import quote_text
from neurosim.data.formulas.syntax import FormulaError
from neurosim.data.limits import MAX_FORMULA_LENGTH, MAX_STEPS

if TYPE_CHECKING:
    from lark import Lark, Token, Tree

# As in a spreadsheet, -2^2 is 4 and 2^3^2 is 64.
_GRAMMAR = r"""
start: "="? comparison
!?comparison: joined | comparison ("=" | "<>" | "<=" | ">=" | "<" | ">") joined -> binary
!?joined: sum | joined "&" sum -> binary
!?sum: product | sum ("+" | "-") product -> binary
!?product: power | product ("*" | "/") power -> binary
!?power: signed | power "^" signed -> binary
!?signed: scaled | ("+" | "-") signed -> unary
?scaled: atom | scaled "%" -> percent
?atom: NUMBER -> number
     | STRING -> string
     | COLUMN -> column
     | NAME -> name
     | NAME "(" (comparison (("," | ";") comparison)*)? ")" -> call
     | "(" comparison ")"
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
STRING: /"([^"]|"")*"/
COLUMN: /\[([^\]]|\]\])*\]/
NAME: /[^\W\d]\w*/
%ignore /\s+/
"""
_CHARACTER_HINTS = {
    '"': 'This text has no closing ".',
    "[": "This column name has no closing ].",
    "'": 'Write text in double quotes: "north".',
    "“": 'Write text in straight double quotes: "north".',
    "!": 'Write <> for "is not equal to".',
}


@cache
def _build_parser() -> Lark:
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", lexer="basic", propagate_positions=True)


@lru_cache(maxsize=2 * MAX_STEPS)
def parse_formula(formula: str) -> Tree[Token]:
    """Return the untyped parse tree of `formula`, or raise `FormulaError`."""
    from lark import Tree, UnexpectedCharacters, UnexpectedToken

    if len(formula) > MAX_FORMULA_LENGTH:
        reason = f"A formula can have up to {MAX_FORMULA_LENGTH:,} characters. Split it into several columns."
        raise FormulaError(reason, formula, MAX_FORMULA_LENGTH, len(formula))
    if not formula.strip():
        raise FormulaError("The formula is empty. Write one such as [debt] / [income].", formula, 0, 0)
    try:
        (tree,) = _build_parser().parse(formula).children
    except UnexpectedCharacters as error:
        start, character = error.pos_in_stream or 0, error.char
        reason = _CHARACTER_HINTS.get(character, f"A formula cannot have {character!r} here.")
        raise FormulaError(reason, formula, start, start + 1) from None
    except UnexpectedToken as error:
        raise _build_token_error(formula, error.token, error.expected) from None
    assert isinstance(tree, Tree)
    return tree


def _build_token_error(formula: str, token: Token, expected_types: set[str]) -> FormulaError:
    expects_value = "NUMBER" in expected_types
    if token.type == "$END":
        reason = "A value is missing at the end." if expects_value else "A closing ) is missing."
        return FormulaError(reason, formula, len(formula), len(formula))
    if expects_value:
        reason = f"A value is missing before {quote_text(token)}."
    elif token.upper() in ("AND", "OR"):
        reason = f"Write {token.upper()} before its conditions: {token.upper()}([a] > 0, [b] > 0)."
    elif token.type == "NAME":
        reason = f"An operator is missing before {quote_text(token)}. Write column names in [brackets]."
    elif token.type in ("NUMBER", "STRING", "COLUMN", "LPAR"):
        reason = f"An operator or a comma is missing before {quote_text(token)}."
    elif token.type == "RPAR":
        reason = "This ) has no opening (."
    else:
        reason = f"{quote_text(token)} separates only a function's arguments. Write decimals with a point."
    return FormulaError(reason, formula, token.start_pos or 0, token.end_pos or 0)
