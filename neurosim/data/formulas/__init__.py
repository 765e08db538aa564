"""Spreadsheet-style formulas over whole columns. docs/manual/formulas.md describes the language.

`compile_formula` returns a typed syntax tree, which `evaluate_column` or `evaluate_numbers` computes for any
table with the same columns. A formula is never executed as Python.
"""

from neurosim.data.formulas.compiler import compile_condition, compile_formula
from neurosim.data.formulas.evaluation import evaluate_column, evaluate_condition, evaluate_numbers
from neurosim.data.formulas.syntax import FormulaError, quote_column, quote_string

__all__ = [
    "FormulaError",
    "compile_condition",
    "compile_formula",
    "evaluate_column",
    "evaluate_condition",
    "evaluate_numbers",
    "quote_column",
    "quote_string",
]
