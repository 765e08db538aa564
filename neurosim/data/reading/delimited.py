"""Block-wise reader for CSV and other delimited text."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from io import StringIO
from itertools import chain, islice
from typing import TextIO

from neurosim.core.errors import UserError
from neurosim.core.progress import Progress, ProgressGenerator, scale_progress
from neurosim.data.dataset import Dataset
from neurosim.data.limits import MAX_LINE_CHARACTERS, MAX_ROWS, check_limit
from neurosim.data.read_options import ReadOptions
from neurosim.data.reading.arff import ARFF_START, read_arff_table
from neurosim.data.reading.cells import RawColumn
from neurosim.data.reading.header import create_raw_table
from neurosim.data.reading.raw_table import RawTable
from neurosim.data.reading.separator import detect_separator, split_rows

_FIRST_BLOCK_SIZE = 1 << 17
_BLOCK_SIZE = 1 << 22
_PARSER_THREAD_COUNT = 2
# Below this many characters, importing pyarrow takes longer than it saves.
_MIN_ARROW_FILE_SIZE = 1 << 20
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_UNSUPPORTED_FORMATS = {
    r"```": "is wrapped in a Markdown code fence (```). Remove the fence lines",
    r"\|.*\|\s*[\r\n]\s*\|[-:| ]+\|": "is a Markdown table. Paste it into a spreadsheet and save it as CSV",
    r"<(?:!doctype|html|\?xml|table)": "is a web page or XML, not a table. Save it as CSV or xlsx",
    r'\[\s*[\[{]|\{\s*"': "is JSON, not a table. Save it as CSV or xlsx",
    r"%PDF|[^\0]*\0": "is not a table in text form. Save it as CSV (UTF-8) or xlsx",
}


def _find_last_row_end(text: str) -> int:
    """Return the offset after the last line ending in `text` that is outside a quoted cell."""
    end = last_line_end = text.rfind("\n") + 1 or text.rfind("\r", 0, -1) + 1
    is_inside_quotes = '"' in text and text.count('"', 0, end) % 2 == 1
    while is_inside_quotes and end > max(0, last_line_end - _FIRST_BLOCK_SIZE):
        start = text.rfind("\n", 0, end - 1) + 1
        is_inside_quotes, end = text.count('"', start, end) % 2 == 0, start
    # An unpaired inch mark also makes the quote count odd, so the search stops at the maximum cell length.
    return last_line_end if is_inside_quotes else end or last_line_end


def _iter_blocks(file: TextIO) -> Iterator[str]:
    size, remainder = _FIRST_BLOCK_SIZE, ""
    while chunk := file.read(size):
        text = remainder + chunk
        end = len(text) if len(chunk) < size else _find_last_row_end(text)
        remainder = text[end:]
        check_limit(len(remainder), MAX_LINE_CHARACTERS, "characters in a line", "Check that it is a table.")
        # The first block must have enough rows for header detection, however long they are.
        if (
            size == _FIRST_BLOCK_SIZE
            and len(chunk) == size
            and text.count("\n") < 8
            and len(text) < 4 * _BLOCK_SIZE
        ):
            remainder = text
        elif end:
            yield text[:end]
            size = _BLOCK_SIZE
    if remainder:
        yield remainder


def _prefetch_blocks(
    parse: Callable[[str], list[RawColumn] | None], blocks: Iterator[str]
) -> Iterator[tuple[str, list[RawColumn] | None]]:
    """Yield each block with its parsed columns, in order, while worker threads parse the next blocks."""
    with ThreadPoolExecutor(_PARSER_THREAD_COUNT) as executor:
        pending: deque[tuple[str, Future[list[RawColumn] | None]]] = deque()
        while True:
            pending.extend(
                (next_block, executor.submit(parse, next_block))
                for next_block in islice(blocks, _PARSER_THREAD_COUNT + 1 - len(pending))
            )
            if not pending:
                return
            block, future = pending.popleft()
            yield block, future.result()


def read_delimited_table(
    file: TextIO, size: int, options: ReadOptions, reference_dataset: Dataset | None
) -> ProgressGenerator[tuple[RawTable, ReadOptions]]:
    """Read `file`, of about `size` characters. Return its raw table and the options resolved so far."""
    blocks = _iter_blocks(file)
    head = next(blocks, "").lstrip("\ufeff").rstrip("\x1a")
    for pattern, message in _UNSUPPORTED_FORMATS.items():
        if re.match(pattern, head.lstrip(), re.IGNORECASE):
            raise UserError(f"This {message}.")
    if ARFF_START.search(head):
        lines = (line for block in chain([head], blocks) for line in StringIO(block, newline=""))
        return (yield from read_arff_table(lines)), replace(options, decimal=".")
    separator_match = _SEPARATOR_LINE.match(head)
    head = head[separator_match.end() :] if separator_match else head
    separator = options.separator or (
        separator_match[1] if separator_match else detect_separator(head, options, reference_dataset)
    )
    rows = split_rows(head, separator)
    raw_table, resolved_options = create_raw_table(
        rows, replace(options, separator=separator), reference_dataset
    )
    characters_read, arrow_reader = len(head), None
    if size > _MIN_ARROW_FILE_SIZE and raw_table.row_count:
        from neurosim.data.reading.arrow_csv import create_arrow_reader

        raw_table.expected_row_count = min(MAX_ROWS, int(1.3 * raw_table.row_count * size / characters_read))
        arrow_reader, resolved_options = yield from scale_progress(
            create_arrow_reader(raw_table, len(rows[-1]), resolved_options, reference_dataset), 0, 0
        )

    def parse_with_arrow(block: str) -> list[RawColumn] | None:
        # Only the `csv` module path distinguishes empty lines from rows of empty cells, which prediction
        # needs.
        has_empty_lines = reference_dataset is not None and ("\n\n" in block or "\n\r\n" in block)
        return arrow_reader.parse_block(block) if arrow_reader and not has_empty_lines else None

    for block, columns in _prefetch_blocks(parse_with_arrow, blocks):
        yield Progress("Reading rows", min(1.0, characters_read / size))
        if columns:
            raw_table.add_columns(columns)
        else:
            raw_table.add_rows(split_rows(block, separator, raw_table.first_row_number + raw_table.row_count))
        characters_read += len(block)
    raw_table.unescape_formulas()
    return raw_table, resolved_options
