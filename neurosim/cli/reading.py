"""Command-line flags for `ReadOptions`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from neurosim import api
from neurosim.cli.console import ProgressPrinter, print_notices
from neurosim.data.dataset import Dataset
from neurosim.data.editing import with_missing_code
from neurosim.data.read_options import DECIMAL_MARKS, SEPARATORS, ReadOptions

_DAY_FIRST = {"day-first": True, "month-first": False}


def add_reading_arguments(parser: ArgumentParser, is_data_optional: bool = False) -> None:
    parser.add_argument(
        "data",
        nargs="?" if is_data_optional else None,
        type=Path,
        metavar="DATA",
        help="a text table, workbook, or ARFF, Parquet, SPSS, Stata or SAS file",
    )
    add = parser.add_argument_group("reading", "Each is worked out from the file unless given.").add_argument
    add("--encoding", metavar="NAME", help="such as cp1252; needed only for text that is not Unicode")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--separator", choices=list(SEPARATORS), help="what stands between cells; none for one column")
    add("--decimal", choices=list(DECIMAL_MARKS), help="the decimal mark")
    add("--dates", choices=list(_DAY_FIRST), help="how to read 01/02/2024")
    add("--header-row", type=int, metavar="N", help="the row of column names; 0 if there is none")
    add("--uneven-rows", choices=["skip", "pad"], help="what to do with rows of the wrong length")
    add("--unreadable-as-missing", action="store_true", help="blank cells such as '12 kg' among numbers")
    add("--text-column", action="append", default=[], metavar="COLUMN", help="read it as labels")
    add("--missing", action="append", default=[], metavar="CODE", help="a value that means a blank")
    add("--keep-spellings", action="store_true", help="let Male and male be different categories")
    add("--keep-codes", action="store_true", help="keep -999, postal codes and the like as numbers")
    add("--keep-all-rows", action="store_true", help="keep what looks like units, totals or footnotes")
    add("--utc", action="store_true", help="convert times with an offset to UTC, not keep the clock time")


def read_data(
    arguments: Namespace,
    reference_dataset: Dataset | None = None,
    path: Path | None = None,
    defaults: ReadOptions | None = None,
) -> Dataset:
    """Read the DATA argument or, with the same flags, a second file at `path`.

    `defaults` supplies the options whose flags are absent.
    """
    flag_options = ReadOptions(
        encoding=arguments.encoding,
        sheet=None if path else arguments.sheet,
        separator=SEPARATORS.get(arguments.separator),
        decimal=DECIMAL_MARKS.get(arguments.decimal),
        day_first=_DAY_FIRST.get(arguments.dates),
        header_row=arguments.header_row,
        uneven_rows=arguments.uneven_rows,
        unreadable_as_missing=arguments.unreadable_as_missing,
        text_columns=tuple(arguments.text_column),
        merge_labels=not arguments.keep_spellings,
        keep_codes=arguments.keep_codes,
        keep_all_rows=arguments.keep_all_rows,
        convert_to_utc=arguments.utc,
    )
    options = {
        name: value for name, value in vars(flag_options).items() if value != getattr(ReadOptions, name)
    }
    options = vars(defaults or ReadOptions()) | options
    dataset = api.read(path or arguments.data, like=reference_dataset, watch=ProgressPrinter(), **options)
    for name in arguments.text_column if path is None else ():
        dataset.get_role(name)  # raises UserError if the table has no such column
    for code in arguments.missing:
        dataset = with_missing_code(dataset, dataset.table.names, code)
    print_notices(*dataset.read_notes)
    return dataset
