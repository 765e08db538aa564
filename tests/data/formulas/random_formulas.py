"""Seeded random tables and well-typed formulas, in the syntax that neurosim and spreadsheets share."""

import random
import re
from datetime import datetime, timedelta

# {n}, {c}, {d} and {t} stand for a number, a condition, a date and text; {k} for a small integer. Operands
# have no parentheses, so that precedence is tested.
OPERANDS = {
    "n": ["[x]", "[y]", "[count]", "2", "0.1", "2.5", "15%", "1.005", "PI()"],
    "d": ["[start]", "[end]"],
    "t": ["[code]", "[town]", '"ab"', '"Oslo"'],
    "c": ["([x]>0)", "([count]=2)", "TRUE()"],
    "k": ["1", "2", "3"],
}
OPERATIONS = {
    "n": """{n}+{n} {n}-{n} {n}*{n} {n}/{n} ({n}+{n}) ({n})^{k} -[x]^2 [count]^2^0.5
        POWER(ABS({n}),0.3) ABS({n})
        SIGN({n}) SQRT({n}) EXP([x]/9) LN({n}) LOG({n}) LOG({n},2) LOG10({n}) SIN([y]) COS([x]) INT({n})
        MOD([y],{k}) MOD([count],-0.4) ROUND({n},{k}) ROUND({n},-1) ROUND({n},0) ROUNDUP({n},{k})
        ROUNDDOWN({n},{k}) MIN({n},{n},{n}) MAX({n},{n}) SUM({n},{n},{n}) AVERAGE({n},{n}) IF({c},{n},{n})
        IFERROR({n},{n}) YEAR({d}) MONTH({d}) DAY({d}) WEEKDAY({d}) WEEKDAY({d},{k}) HOUR({d}) MINUTE({d})
        ({d}-({d})) DAYS({d},{d}) DATEDIF({d},{d},"Y") DATEDIF({d},{d},"M") DATEDIF({d},{d},"D") LEN({t})
        VALUE(RIGHT([code],2)) ({c}*3) IFS({c},{n},TRUE(),{n})""",
    "c": """({n}<{n}) ({n}<={n}) ({n}>{n}) ({n}>={n}) ({n}={n}) ({n}<>{n}) ({d}<{d}) ({t}={t}) ({t}<>"oslo")
        AND({c},{c}) OR({c},{c},{c}) NOT({c}) (LEFT([code],{k})="AB") (RIGHT([town],2)="lo")
        (MID([code],2,{k})="b-")""",
    "d": "{d}+[count] {d}-40 DATE(2020,[count],[count]*9) MAX({d},{d}) IF({c},{d},{d}) INT({d})",
    "t": """{t}&{t} {t}&[count] CONCAT({t},{t},[x]) LEFT({t},{k}) LEFT({t}) RIGHT({t},{k}) MID({t},{k},{k})
        UPPER({t}) LOWER({t}) TRIM({t}) IF({c},{t},{t})""",
}


def generate_formula(rng, value_type, depth, template=None):
    if template is None and (not depth or value_type == "k" or rng.random() < 0.2):
        return rng.choice(OPERANDS[value_type])
    template = template or rng.choice(OPERATIONS[value_type].split())
    return re.sub(r"\{(.)\}", lambda match: generate_formula(rng, match[1], depth - 1), template)


def generate_formulas(count_per_operation, depth=3):
    rng = random.Random(0)
    return [
        generate_formula(rng, value_type, min(depth, index + 1), template)
        for value_type, templates in OPERATIONS.items()
        for template in templates.split()
        for index in range(count_per_operation)
    ]


def generate_columns(row_count):
    rng = random.Random(1)
    generators = {
        "x": lambda: round(rng.uniform(-9, 9), 1),
        "y": lambda: round(rng.uniform(-50, 300), 2) + 0.005,
        "count": lambda: rng.randrange(15),
        "start": lambda: datetime(1995, 1, 31) + timedelta(rng.randrange(9000)),
        "end": lambda: datetime(2015, 1, 1) + timedelta(minutes=rng.randrange(6_000_000)),
        "code": lambda: rng.choice(["AB-12", "ab-07", "C-340", "Ab-99"]),
        "town": lambda: rng.choice(["Oslo", "Århus", "São Paulo", "X"]),
    }
    return {name: [generate() for _ in range(row_count)] for name, generate in generators.items()}
