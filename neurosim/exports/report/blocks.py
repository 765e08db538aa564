"""Document model of a report. All strings are plain text, which renderers must escape."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurosim.core.formatting import format_count, format_number, truncate_text
from neurosim.data.table import ColumnType, Table
from neurosim.plots.figure import Figure
from neurosim.plots.palette import LIGHT
from neurosim.presentation.diagnostics import Diagnostic, Severity

MAX_TABLE_ROWS = 60
# A table with more rows goes to the appendix.
_MAX_SHORT_TABLE_ROWS = 12
# In characters of table text: the width of the page, and the padding of a cell.
_TABLE_WIDTH, _CELL_PADDING = 110, 2.5
# A table cell must fit on one page.
_MAX_CELL_LENGTH = 300
_UNPRINTABLE_PATTERN = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
RIGHT_TO_LEFT = r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
# The position between a right-to-left name and the closing quote or punctuation that follows it.
_RIGHT_TO_LEFT_END_PATTERN = re.compile(rf'(?<={RIGHT_TO_LEFT})(?="|[,:] | [·(])')

# (border, background) colours of a `DiagnosticBlock`.
SEVERITY_COLORS = {
    Severity.GOOD: (LIGHT.good, LIGHT.good_soft),
    Severity.NEUTRAL: (LIGHT.faint, LIGHT.window),
    Severity.WARNING: (LIGHT.warning, LIGHT.warning_soft),
}


@dataclass(frozen=True)
class TextBlock:
    text: str
    is_note: bool = False


@dataclass(frozen=True)
class HeadingBlock:
    text: str


@dataclass(frozen=True)
class ListBlock:
    items: tuple[str, ...]


@dataclass(frozen=True)
class DiagnosticBlock:
    message: str
    explanation: str = ""
    severity: Severity = Severity.NEUTRAL


@dataclass(frozen=True)
class MetricsBlock:
    """Headline metrics as (name, value, note). The first is the primary metric."""

    entries: tuple[tuple[str, str, str], ...]


@dataclass(frozen=True)
class TableBlock:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    note: str = ""
    title: str = ""
    # Whether the table goes to the appendix even if it is short.
    is_detail: bool = False

    @property
    def is_long(self) -> bool:
        return len(self.rows) > _MAX_SHORT_TABLE_ROWS

    def compute_column_fractions(self) -> list[float]:
        """Return each column's share of the width. If needed, headers wrap first, then wide columns."""
        widths = _CELL_PADDING + np.array(
            [
                max([1.2 * _measure_text(word) for word in name.split()] + [0, *map(_measure_text, cells)])
                for name, *cells in zip(self.header, *self.rows, strict=True)
            ]
        )
        if (free_width := _TABLE_WIDTH - widths.sum()) >= 0:
            deficits = np.maximum(0, [1.2 * _measure_text(x) + _CELL_PADDING for x in self.header] - widths)
            widths += deficits * min(1, free_width / max(1, deficits.sum()))
            widths += (_TABLE_WIDTH - widths.sum()) / len(widths)
        else:
            ascending = np.sort(widths)
            caps = (_TABLE_WIDTH - ascending.cumsum() + ascending) / np.arange(len(widths), 0, -1)
            widths = np.minimum(widths, caps.max())
        return (widths / widths.sum()).tolist()


def _measure_text(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


@dataclass(frozen=True)
class FigureBlock:
    caption: str
    figure: Figure
    height_inches: float = 2.7
    title: str = ""


@dataclass(frozen=True)
class PanelsBlock:
    """One row of up to `column_count` figures."""

    panels: tuple[FigureBlock, ...]
    column_count: int


@dataclass(frozen=True)
class CodeBlock:
    lines: tuple[str, ...]


Block = (
    TextBlock
    | HeadingBlock
    | ListBlock
    | DiagnosticBlock
    | MetricsBlock
    | TableBlock
    | FigureBlock
    | PanelsBlock
    | CodeBlock
)


@dataclass(frozen=True)
class Section:
    title: str
    blocks: tuple[Block, ...]


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    sections: tuple[Section, ...]
    # The user's paragraphs, shown below the title.
    notes: tuple[str, ...] = ()
    # Whether the first section is the summary, which shares a page with the title and has no heading.
    has_summary: bool = False


def build_table_block(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    total_row_count: int | None = None,
    *,
    title: str,
    is_detail: bool = False,
) -> TableBlock:
    """Return a block of at most `MAX_TABLE_ROWS` of `rows`, with a note of the omitted row count."""
    visible_rows = tuple(
        tuple(truncate_text(cell, _MAX_CELL_LENGTH) for cell in row) for row in rows[:MAX_TABLE_ROWS]
    )
    omitted_count = (total_row_count or len(rows)) - len(visible_rows)
    return TableBlock(
        tuple(header),
        visible_rows,
        f"And {format_count(omitted_count, 'more row')}." if omitted_count else "",
        title,
        is_detail,
    )


def convert_table_to_block(table: Table, excluded_column: str | None = None, *, title: str) -> TableBlock:
    columns = [column for column in table.columns if column.name != excluded_column]
    rows = [
        [
            format_number(c.values[row]) if c.column_type is ColumnType.NUMBER else c.format_cell(row)
            for c in columns
        ]
        for row in range(min(table.row_count, MAX_TABLE_ROWS))
    ]
    return build_table_block([column.name for column in columns], rows, table.row_count, title=title)


def build_diagnostic_block(diagnostic: Diagnostic) -> DiagnosticBlock:
    return DiagnosticBlock(diagnostic.message, diagnostic.explanation, diagnostic.severity)


def format_code_point(character: str) -> str:
    return f"[U+{ord(character):04X}]"


def is_right_to_left(paragraph: str) -> bool:
    """Return whether the first letter of `paragraph` is in a right-to-left script."""
    directions = map(unicodedata.bidirectional, paragraph)
    return next((direction for direction in directions if direction in ("L", "R", "AL")), "L") != "L"


def sanitize_text(text: str) -> str:
    """Return `text` on one line, with control characters replaced by their code points.

    A left-to-right mark ends each right-to-left name, so that what follows the name keeps its order.
    """
    if not is_right_to_left(text):
        text = _RIGHT_TO_LEFT_END_PATTERN.sub("\u200e", text)
    return " ".join(_UNPRINTABLE_PATTERN.sub(lambda match: format_code_point(match[0]), text).split())
