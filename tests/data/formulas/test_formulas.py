"""Worked values and error messages of the formula language."""

from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neurosim
from neurosim.data.formulas import FormulaError, compile_condition, compile_formula, evaluate_column
from neurosim.data.formulas.functions import FUNCTION_NAMES
from neurosim.data.table import Table, make_column, make_table

PARSED_TABLE = neurosim.read(
    {
        "a": [1, -2.5, None],
        "net income": [4, 0, 2],
        "x [m]": [1, 2, 3],
        "day": ["2024-02-29", "2023-12-31 18:30", ""],
        "level": ["high", "low", "medium"],
    }
).table
TABLE = Table((*PARSED_TABLE.columns, make_column("shop", ["North", "", "5"])))


def evaluate_cells(formula, table=TABLE):
    column = evaluate_column(compile_formula(formula, table), table, "result")
    return [column.format_cell(row) for row in range(table.row_count)]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("=[a] / [Net  Income]", ["0.25", "", ""]),
        ("-2^2 + 2^3^2 + 50%", ["68.5"] * 3),
        ("[x [m]]] * a", ["1", "-5", ""]),
        ("LN([a])", ["0", "", ""]),
        ("IFERROR([a] / [net income]; 0)", ["0.25", "0", "0"]),
        ("0.1 + 0.2 = 0.3", ["1"] * 3),
        ("999999999999998 = 999999999999999", ["0"] * 3),
        ("ROUND(1.005, 2) & ROUND(-2.5) & ROUNDUP(1201, -2)", ["1.01-31300"] * 3),
        ("OR(ISBLANK([a]), [a] > 0)", ["1", "0", "1"]),
        ("AND([a] > 0, [net income] > 3)", ["1", "0", "0"]),
        ('IF([a] > 0, [a], "")', ["1", "", ""]),
        ('IFS([a] > 0, "up", [a] < 0, "down")', ["up", "down", ""]),
        ('[shop] <> "north"', ["0", "1", "1"]),
        ("[shop] = 5", ["0", "0", "1"]),
        ('[a] = ""', ["0", "0", "1"]),
        ('[level] >= "Medium"', ["1", "0", "1"]),
        ('"high" > [level]', ["0", "1", "1"]),
        ('[day] >= "2024-01-01"', ["1", "0", ""]),
        ("[day] + 1", ["2024-03-01", "2024-01-01 18:30:00", ""]),
        ("QUARTER([day]) & HOUR([day])", ["10", "418", ""]),
        ('DATEDIF("2000-03-01", [day], "Y")', ["23", "23", ""]),
        ('UPPER(LEFT([shop], 2)) & """"', ['NO"', '"', '5"']),
        ("VALUE([shop]) + AVERAGE(1, 2, 6)", ["", "", "8"]),
    ],
)
def test_formula_gives_worked_values(formula, expected):
    assert evaluate_cells(formula) == expected


def test_date_parts_match_the_standard_library():
    dates = [date(1900, 1, 1) + timedelta(days) for days in range(0, 200_000, 23)]
    table = make_table({"d": np.array(dates, "datetime64[D]")})
    actual = evaluate_cells("YEAR(d) * 100000 + MONTH(d) * 1000 + DAY(d) * 10 + WEEKDAY(d, 2)", table)
    assert actual == [day.strftime("%Y%m%d%u") for day in dates]
    assert evaluate_cells("DATE(YEAR(d), MONTH(d), DAY(d))", table) == list(map(str, dates))


@pytest.mark.parametrize(
    ("formula", "message", "marked_text"),
    [
        ("1 + [net incme] * 2", "Did you mean [net income]?", "[net incme]"),
        ("1 + SQR([a])", "Did you mean SQRT?", "SQR([a])"),
        ("2 + [shop] * 2", "takes a number and a number, but it was given text and a number", "[shop] * 2"),
        ('IF([a] > 0, 1, "x")', "two values of the same type", 'IF([a] > 0, 1, "x")'),
        ("[a] > 0 AND [a] < 5", "Write AND before its conditions", "AND"),
        ("[a] != 0", "Write <>", "!"),
        ("[a] * 1,5", "decimals with a point", ","),
        ("LN([a]", "closing ) is missing", ""),
        ('[day] > "01/02/2024"', "given a date and text", '[day] > "01/02/2024"'),
        ("__import__(1)", "no function", "__import__(1)"),
        ("1" * 2001, "2,000 characters", "1"),
    ],
)
def test_error_marks_its_position(formula, message, marked_text):
    with pytest.raises(FormulaError) as raised:
        compile_formula(formula, TABLE)
    assert message in raised.value.reason
    assert formula[raised.value.start : raised.value.end] == marked_text


@pytest.mark.parametrize("formula", ["-" * 1990 + "1", "1+" * 990 + "1", "IFS(" + "1,1," * 400 + "1,1)"])
def test_deep_nesting_is_refused(formula):
    with pytest.raises(FormulaError, match="nest up to 100"):
        compile_formula(formula, TABLE)


def test_condition_must_be_true_or_false():
    with pytest.raises(FormulaError, match="true or false"):
        compile_condition("[a] + 1", TABLE)


OPERANDS = st.sampled_from(["[a]", "[day]", "[shop]", "[level]", '""', '"low"', "0", "-1", "1e308", "TRUE"])
EXPRESSIONS = st.recursive(
    OPERANDS,
    lambda children: (
        st.builds("({}{}{})".format, children, st.sampled_from([*"+-*/^&=<>", "<>"]), children)
        | st.builds(
            "{}({})".format, st.sampled_from(FUNCTION_NAMES), st.lists(children, max_size=3).map(",".join)
        )
    ),
    max_leaves=5,
)


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.text(max_size=20) | st.text('[]"()a1.,;%e+-<=& ', max_size=12) | EXPRESSIONS)
def test_arbitrary_text_gives_a_column_or_a_formula_error(formula):
    try:
        assert len(evaluate_cells(formula)) == TABLE.row_count
    except FormulaError as error:
        assert 0 <= error.start <= error.end <= len(formula)
