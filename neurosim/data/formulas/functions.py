"""The functions and operators of the formula language, by name."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from neurosim.data.formulas import numeric_functions as numeric
from neurosim.data.formulas import text_functions as text
from neurosim.data.formulas.syntax import Function, ValueType

_TYPE_CODES = {"n": ValueType.NUMBER, "c": ValueType.CONDITION, "d": ValueType.DATE, "t": ValueType.TEXT}
# Each operator's result if its left operand is less than, equal to or greater than its right operand.
COMPARISONS = {
    "=": (0.0, 1.0, 0.0),
    "<>": (1.0, 0.0, 1.0),
    "<": (1.0, 0.0, 0.0),
    "<=": (1.0, 1.0, 0.0),
    ">": (0.0, 0.0, 1.0),
    ">=": (0.0, 1.0, 1.0),
}
# The overloads of each name, in order of preference. A formula cannot call a lower-case name.
FUNCTIONS: dict[str, list[Function]] = {}


def _define_function(
    name: str, signatures: str, compute: Callable[..., Any], template: str = "", **options: Any
) -> None:
    """Add an overload for each of `signatures`, such as "dn:d" for (date, number) -> date.

    The default `template` calls the spreadsheet function of the same name.
    """
    for signature in signatures.split():
        *parameter_types, result_type = (_TYPE_CODES[code] for code in signature.replace(":", ""))
        call = f"{name}({','.join(f'{{{index}}}' for index in range(len(parameter_types)))})"
        function = Function(name, tuple(parameter_types), result_type, compute, template or call, **options)
        FUNCTIONS.setdefault(name, []).append(function)


_POWER_TEMPLATE = "IF({1}=0,1+0*{0},IF(AND({0}<0,{1}<>INT({1})),NA(),{0}^{1}))"

_define_function("+", "nn:n dn:d nd:d", numeric.add_numbers, "{0}+{1}")
_define_function("-", "nn:n dd:n dn:d", numeric.subtract_numbers, "{0}-{1}")
_define_function("-", "n:n", np.negative, "-{0}")
_define_function("*", "nn:n", np.multiply, "{0}*{1}")
_define_function("/", "nn:n", np.divide, "{0}/{1}")
_define_function("^", "nn:n", numeric.compute_power, _POWER_TEMPLATE)
_define_function("&", "tt:t", text.concatenate_texts, "{0}&{1}")
for _operator, _results in COMPARISONS.items():
    _compare = partial(numeric.compare_numbers, results=_results)
    _define_function(_operator, "nn:c dd:c", _compare, f"IF({{0}}{_operator}{{1}},1,0)")
_define_function("=", "tt:c", text.is_equal_text, "IF(EXACT(LOWER(TRIM({0})),LOWER(TRIM({1}))),1,0)")

_define_function("IF", "ncc:c nnn:n ndd:d", numeric.select_number)
_define_function("IF", "ntt:t", text.select_text, 'IFERROR(IF({0},{1},{2}),"")')
_define_function(
    "AND",
    "nn:c",
    numeric.compute_conjunction,
    "IF(OR(IFERROR({0},1)=0,IFERROR({1},1)=0),0,1+0*{0}+0*{1})",
    is_variadic=True,
)
_define_function(
    "OR",
    "nn:c",
    numeric.compute_disjunction,
    "IF(OR(IFERROR({0},0)<>0,IFERROR({1},0)<>0),1,0*{0}+0*{1})",
    is_variadic=True,
)
_define_function("NOT", "n:c", numeric.negate_condition, "IF({0},0,1)")
_define_function("ISBLANK", "n:c d:c", numeric.is_missing_number, "IF(ISERROR({0}),1,0)")
_define_function("ISBLANK", "t:c", text.is_missing_text, 'IF(TRIM({0})="",1,0)')
_define_function("IFERROR", "cc:c nn:n dd:d", numeric.replace_missing_number)
_define_function("IFERROR", "tt:t", text.replace_missing_text, 'IF(TRIM({0})="",{1},{0})')

_define_function("ABS", "n:n", np.absolute)
_define_function("SIGN", "n:n", numeric.compute_sign)
_define_function("SQRT", "n:n", np.sqrt)
_define_function("EXP", "n:n", np.exp)
_define_function("LN", "n:n", np.log)
_define_function("LOG", "nn:n", numeric.compute_logarithm, defaults=(10.0,))
_define_function("LOG10", "n:n", partial(numeric.compute_logarithm, base=10.0))
_define_function("POWER", "nn:n", numeric.compute_power, _POWER_TEMPLATE)
_define_function("SIN", "n:n", np.sin)
_define_function("COS", "n:n", np.cos)
_define_function("PI", ":n", lambda: np.float64(math.pi))
_define_function("MOD", "nn:n", numeric.compute_modulo)
_define_function("INT", "n:n d:d", numeric.compute_floor)
for _name, _direction in (("ROUND", 0), ("ROUNDUP", 1), ("ROUNDDOWN", -1)):
    _define_function(_name, "nn:n", partial(numeric.round_number, direction=_direction), defaults=(0.0,))
_define_function("MIN", "nn:n dd:d", numeric.select_minimum, is_variadic=True)
_define_function("MAX", "nn:n dd:d", numeric.select_maximum, is_variadic=True)
_define_function("SUM", "nn:n", numeric.add_numbers, is_variadic=True)

# Spreadsheets add 1900 to a year below it, and truncate fractions differently from each other.
_define_function("DATE", "nnn:d", numeric.build_date, "IF({0}<1900,NA(),DATE(INT({0}),INT({1}),INT({2})))")
for _index, _name in enumerate(("YEAR", "MONTH", "DAY")):
    _define_function(_name, "d:n", partial(numeric.get_date_part, part_index=_index))
_define_function("QUARTER", "d:n", numeric.compute_quarter, "INT((MONTH({0})+2)/3)")
_define_function(
    "WEEKDAY",
    "dn:n",
    numeric.compute_weekday,
    "IF(OR({1}=1,{1}=2,{1}=3),WEEKDAY({0},{1}),NA())",
    defaults=(1.0,),
)
_define_function("HOUR", "d:n", partial(numeric.get_time_part, unit_seconds=3600.0, unit_count=24.0))
_define_function("MINUTE", "d:n", partial(numeric.get_time_part, unit_seconds=60.0, unit_count=60.0))
_define_function("DAYS", "dd:n", numeric.subtract_numbers, "{0}-{1}")
# The compiler selects one of these by the unit argument of DATEDIF.
_define_function("datedif d", "dd:n", numeric.count_whole_days, 'DATEDIF(INT({0}),INT({1}),"D")')
for _unit, _months in (("m", 1.0), ("y", 12.0)):
    _count = partial(numeric.count_whole_months, unit_months=_months)
    _define_function(f"datedif {_unit}", "dd:n", _count, f'DATEDIF(INT({{0}}),INT({{1}}),"{_unit.upper()}")')

_define_function("CONCAT", "tt:t", text.concatenate_texts, "{0}&{1}", is_variadic=True)
_define_function("LEFT", "tn:t", text.get_prefix, 'IFERROR(LEFT({0},{1}),"")', defaults=(1.0,))
_define_function("RIGHT", "tn:t", text.get_suffix, 'IFERROR(RIGHT({0},{1}),"")', defaults=(1.0,))
_define_function("MID", "tnn:t", text.get_substring, 'IFERROR(MID({0},{1},{2}),"")')
_define_function("LEN", "t:n", text.count_characters)
_define_function("UPPER", "t:t", text.convert_to_upper)
_define_function("LOWER", "t:t", text.convert_to_lower)
_define_function("TRIM", "t:t", text.trim_spaces)
_define_function(
    "CONTAINS", "tt:c", text.contains_text, 'IF(OR({1}="",ISNUMBER(FIND(LOWER({1}),LOWER({0})))),1,0)'
)
# A spreadsheet's VALUE also reads dates, percentages and currency, depending on the locale.
_define_function(
    "VALUE",
    "t:n",
    text.convert_to_number,
    'IF(SUMPRODUCT(LEN({0})-LEN(SUBSTITUTE(LOWER({0}),MID("0123456789.e+- ",ROW($1:$15),1),"")))'
    '<LEN({0}),NA(),IF(OR(TRIM({0})="",ISNUMBER(FIND("-",SUBSTITUTE(LOWER(TRIM({0})),"e-","e"),2))),'
    'NA(),_xlfn.NUMBERVALUE({0},".",",")))',
)
_define_function("text", "n:t", text.convert_to_text, 'IFERROR(SUBSTITUTE({0}&"",MID(1/2,2,1),"."),"")')

# The compiler rewrites these as calls of other functions.
MACRO_NAMES = ("AVERAGE", "DATEDIF", "IFS")
FUNCTION_NAMES = tuple(sorted([*filter(str.isupper, FUNCTIONS), *MACRO_NAMES]))
