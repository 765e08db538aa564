"""Orange's headers, which declare column types and roles in three rows or as name prefixes."""

import re
from collections.abc import Sequence

from neurosim.data.dataset import Dataset, Role
from neurosim.data.reading.cells import Row, format_raw_cell
from neurosim.data.reading.numbers import is_number
from neurosim.data.reading.raw_table import RawTable
from neurosim.data.table import ColumnType

_COLUMN_TYPES = {
    **dict.fromkeys(("c", "continuous", "n", "numeric"), ColumnType.NUMBER),
    **dict.fromkeys(("d", "discrete", "categorical"), ColumnType.CATEGORY),
    **dict.fromkeys(("s", "string", "text"), ColumnType.TEXT),
    **dict.fromkeys(("t", "time"), ColumnType.DATE),
}
_ROLES = {
    **dict.fromkeys(("class", "c"), Role.TARGET),
    **dict.fromkeys(("meta", "m", "ignore", "i", "weight", "w"), Role.IGNORED),
}
_PREFIXED_NAME = re.compile(r"([cmiw][CNDST]?|[CNDST][cmiw]?)#(\S.*)")


def _split_tokens(text: str) -> tuple[str, ...]:
    """Split `text` at the spaces that a backslash does not escape."""
    return tuple(token.replace("\\ ", " ") for token in re.split(r"(?<!\\) ", text) if token)


def read_orange_table(rows: Sequence[Row]) -> RawTable | None:
    """Return the table if `rows` start with Orange's name, type and flag rows; otherwise None."""
    if len(rows) < 3:
        return None
    names, types, flags = ([format_raw_cell(cell) for cell in row] for row in rows[:3])
    flags = [next((token for token in _split_tokens(flag) if "=" not in token), "") for flag in flags]
    has_type_row = all(not token or token in _COLUMN_TYPES or " " in token for token in types)
    has_type_row &= "class" in flags or any(token in _COLUMN_TYPES for token in types)
    if not has_type_row or any(map(is_number, names)) or any(flag and flag not in _ROLES for flag in flags):
        return None
    if all(len(flag) == 1 for flag in flags) and len(flags) >= len(names):
        return None  # two rows of one-letter categories
    raw_table = RawTable(
        names,
        first_row_number=4,
        notes=["Types and roles were taken from Orange's header rows."],
        column_types={
            index: _COLUMN_TYPES.get(token, ColumnType.CATEGORY) for index, token in enumerate(types) if token
        },
        roles={index: _ROLES[flag] for index, flag in enumerate(flags) if flag},
        label_orders={index: _split_tokens(token) for index, token in enumerate(types) if " " in token},
        has_only_data_rows=True,
    )
    raw_table.add_rows(rows[3:])
    return raw_table


def apply_name_prefixes(raw_table: RawTable, reference_dataset: Dataset | None) -> None:
    """Move prefixes such as `cD#` from the names of `raw_table` to its declared roles and types."""
    matches = {
        index: match
        for index, name in enumerate(raw_table.names)
        if (match := _PREFIXED_NAME.fullmatch(name))
        and not (reference_dataset and reference_dataset.table.find_column(name))
    }
    for index, match in matches.items():
        raw_table.names[index] = match[2]
        for letter in match[1]:
            if letter.isupper():
                raw_table.column_types[index] = _COLUMN_TYPES[letter.lower()]
            else:
                raw_table.roles[index] = _ROLES[letter]
    if matches:
        raw_table.notes.append("Types and roles were taken from Orange's prefixes of the column names.")
