"""Reader for Weka's Attribute-Relation File Format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from neurosim.core.errors import UserError
from neurosim.core.formatting import quote_text
from neurosim.core.progress import Progress, ProgressGenerator
from neurosim.data.limits import check_size
from neurosim.data.reading.raw_table import RawTable
from neurosim.data.table import ColumnType

ARFF_START = re.compile(r"^[ \t]*@relation\b", re.IGNORECASE | re.MULTILINE)
_COLUMN_TYPES = {
    **dict.fromkeys(("numeric", "real", "integer"), ColumnType.NUMBER),
    "{": ColumnType.CATEGORY,
    "string": ColumnType.TEXT,
    "date": ColumnType.DATE,
}
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|\w+)(.*)", re.IGNORECASE)
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^,\s{{}}]+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# The `strptime` directive of each field of Java's SimpleDateFormat.
_DATE_DIRECTIVES = {
    **{"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"},
    **{"y": "%Y", "M": "%m", "d": "%d", "D": "%j", "E": "%a", "H": "%H", "h": "%I", "a": "%p"},
    **{"m": "%M", "s": "%S", "S": "%f", "Z": "%z", "X": "%z", "z": "%Z"},
}
_DATE_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")


@dataclass(frozen=True)
class _Attribute:
    name: str
    column_type: ColumnType
    labels: tuple[str, ...] = ()
    date_format: str = ""

    @property
    def sparse_default(self) -> str:
        """The cell that a sparse row omits: the value whose internal code is 0."""
        return {ColumnType.NUMBER: "0", ColumnType.DATE: "1970-01-01"}.get(
            self.column_type, self.labels[0] if self.labels else ""
        )

    def parse_cell(self, token: str) -> str:
        """Return the text of `token`; a date with a declared format is converted to ISO 8601."""
        text = _unquote(token)
        if not self.date_format or token == "?":
            return text
        try:
            return datetime.strptime(text, self.date_format).isoformat()
        except ValueError, re.PatternError:
            raise UserError(
                f"{quote_text(text)} in column {quote_text(self.name)} does not match the declared date "
                "format."
            ) from None


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _tokenize_line(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _convert_date_format(java_format: str) -> str:
    def convert_field(match: re.Match[str]) -> str:
        if match[2] is None:
            return "%%" if match[1] is None else match[1].replace("%", "%%") or "'"
        if directive := _DATE_DIRECTIVES.get(match[0]) or _DATE_DIRECTIVES.get(match[2]):
            return directive
        raise UserError(f'The field "{match[0]}" of the date format "{java_format}" is not supported.')

    return _DATE_FIELD.sub(convert_field, java_format)


def _parse_attribute(match: re.Match[str]) -> _Attribute:
    name, column_type = _unquote(match[1]), _COLUMN_TYPES.get(match[2].lower())
    if column_type is None:
        raise UserError(f'Column "{name}" is of the ARFF type "{match[2]}", which is not a table column.')
    arguments = tuple(_unquote(token) for token in _tokenize_line(match[3]) if token != "}")
    if column_type is ColumnType.DATE:
        return _Attribute(name, column_type, date_format=_convert_date_format(" ".join(arguments)))
    return _Attribute(name, column_type, arguments if column_type is ColumnType.CATEGORY else ())


def _has_weight(tokens: Sequence[str]) -> bool:
    return len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"


def _parse_row(tokens: list[str], attributes: Sequence[_Attribute], defaults: Sequence[str]) -> list[str]:
    tokens = tokens[:-3] if _has_weight(tokens) else tokens
    if tokens[:1] != ["{"]:
        return [*map(_Attribute.parse_cell, attributes, tokens, strict=False), *tokens[len(attributes) :]]
    row = list(defaults)
    for index_text, token in zip(tokens[1::2], tokens[2::2], strict=False):
        if not index_text.isdecimal() or int(index_text[:9]) >= len(row):
            raise UserError(f'A sparse row names column "{index_text}", which the file does not declare.')
        row[int(index_text)] = attributes[int(index_text)].parse_cell(token)
    return row


def read_arff_table(lines: Iterator[str]) -> ProgressGenerator[RawTable]:
    attributes, first_row_number = [], 1
    for line in lines:
        first_row_number += 1
        if line.strip().lower().startswith("@data"):
            break
        if match := _ATTRIBUTE.match(line.strip()):
            attributes.append(_parse_attribute(match))
            check_size(0, len(attributes))
    if not attributes:
        raise UserError("This ARFF file declares no attributes.")
    raw_table = RawTable(
        [attribute.name for attribute in attributes],
        first_row_number,
        ["Types were taken from the ARFF header."],
        column_types={index: attribute.column_type for index, attribute in enumerate(attributes)},
        label_orders={index: attribute.labels for index, attribute in enumerate(attributes)},
        has_only_data_rows=True,
    )
    defaults, has_weights = [attribute.sparse_default for attribute in attributes], False
    while batch := list(map(_tokenize_line, islice(lines, 1 + 50_000 // len(attributes)))):
        has_weights = has_weights or any(map(_has_weight, batch))
        raw_table.add_rows([_parse_row(tokens, attributes, defaults) for tokens in batch])
        yield Progress("Reading rows")
    if has_weights:
        raw_table.notes.append("The ARFF instance weights were ignored: every row counts once.")
    return raw_table
