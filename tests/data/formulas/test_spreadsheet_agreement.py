"""Compares random formulas with LibreOffice Calc, which receives the same text with cell references."""

import re
import subprocess

import numpy as np
import openpyxl
import xlsxwriter

import neurosim
from neurosim.data.formulas import compile_formula, evaluate_column, evaluate_numbers
from neurosim.data.formulas.syntax import ValueType
from tests.data.formulas.random_formulas import generate_columns, generate_formulas

ROW_COUNT = 12
ERROR_TEXT = "error"


def compute_in_libreoffice(columns, formulas, directory):
    """Return each formula's values. They are `ERROR_TEXT` where the spreadsheet has an error."""
    with xlsxwriter.Workbook(directory / "formulas.xlsx", {"use_future_functions": True}) as workbook:
        results, data = workbook.add_worksheet("results"), workbook.add_worksheet("data")
        for index, values in enumerate(columns.values()):
            data.write_column(0, index, values)
        references = {name: f"data!{chr(ord('A') + index)}" for index, name in enumerate(columns)}
        for formula_index, formula in enumerate(formulas):
            template = re.sub(r"\[(\w+)\]", lambda match: references[match[1]] + "{0}", formula)
            for row in range(ROW_COUNT):
                cell = template.format(row + 1)
                text = f'=IFERROR(IF(ISTEXT({cell}),"text "&{cell},({cell})*1),"{ERROR_TEXT}")'
                results.write_formula(
                    formula_index, row, text, workbook.add_format({"num_format": "0.0"}), ""
                )
    profile = f"-env:UserInstallation={(directory / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", directory / "out"]
    subprocess.run([*command, directory / "formulas.xlsx"], check=True, capture_output=True, timeout=600)
    sheet = openpyxl.load_workbook(directory / "out" / "formulas.xlsx", data_only=True)["results"]
    return list(sheet.values)


def test_random_formulas_agree_with_libreoffice(tmp_path):
    columns, formulas = generate_columns(ROW_COUNT), generate_formulas(6)
    table = neurosim.read(columns).table
    expected_values = compute_in_libreoffice(columns, formulas, tmp_path)
    mismatches, error_count = [], 0
    for formula, expected in zip(formulas, expected_values, strict=True):
        node, is_error = compile_formula(formula, table), np.array([x == ERROR_TEXT for x in expected])
        error_count += is_error.sum()
        if node.value_type is ValueType.TEXT:
            # One row at a time, because spellings that differ in case are merged within a column.
            actual = [evaluate_column(node, table.take([row]), "").format_cell(0) for row in range(ROW_COUNT)]
            is_equal = is_error | [a == e[5:].strip() for a, e in zip(actual, expected, strict=True)]
        else:
            actual = evaluate_numbers(node, table)
            numbers = [np.nan if value == ERROR_TEXT else value for value in expected]
            is_equal = np.isclose(actual, numbers, rtol=1e-11, atol=1e-9, equal_nan=True)
            # AND and OR can ignore an undefined operand, and text functions turn one into "".
            is_equal |= is_error & bool(re.search(r"\b(AND|OR|LEN)\(|\]=|\)=\"|<>\"", formula))
        mismatches += [(formula, row, actual[row], expected[row]) for row in np.flatnonzero(~is_equal)[:1]]
    assert not mismatches
    assert error_count < 0.15 * len(formulas) * ROW_COUNT
