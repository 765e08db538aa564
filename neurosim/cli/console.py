"""Results go to standard output; progress and notices to standard error."""

import json
import math
import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from neurosim.core.errors import UserError
from neurosim.core.files import check_writable
from neurosim.core.progress import Progress
from neurosim.data.table import Table

_PROGRESS_INTERVAL_SECONDS = 2.0


def print_notices(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)


def print_result(arguments: Namespace, result: dict[str, Any], *lines: str) -> None:
    """Print `result` as JSON under --json, and otherwise `lines`."""
    text = json.dumps(_replace_non_finite(result), indent=2) if arguments.json else "\n".join(lines)
    print(text, flush=True)


def align_columns(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]


def align_table(table: Table) -> list[str]:
    rows = [[column.format_cell(row) for column in table.columns] for row in range(table.row_count)]
    return align_columns([list(table.names), *rows])


def _replace_non_finite(value: Any) -> Any:
    """Replace NaN and infinity in `value` with None, because JSON cannot represent them."""
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_non_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class ProgressPrinter:
    """Prints progress at most every `_PROGRESS_INTERVAL_SECONDS`, so short jobs print nothing."""

    def __init__(self) -> None:
        self._last_print_time = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        if time.monotonic() - self._last_print_time >= _PROGRESS_INTERVAL_SECONDS:
            self._last_print_time = time.monotonic()
            print_notices(
                progress.stage + ("" if progress.fraction is None else f" ({progress.fraction:.0%})")
            )


def add_project_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("project", type=Path, metavar="PROJECT.h5")
    parser.add_argument("--run", type=int, metavar="N", help="the run to use; by default the current one")


def validate_output_path(out: Path, *sources: Path | None) -> None:
    """Raise `UserError` if `out` cannot be written, or is one of `sources`."""
    if out.is_dir() or not out.parent.is_dir():
        raise UserError(f"Cannot write {out}: name a file in a folder that exists.")
    if out.exists() and any(source and source.exists() and out.samefile(source) for source in sources):
        raise UserError(f"--out would overwrite {out}, which this command reads. Choose another name.")
    check_writable(out)
