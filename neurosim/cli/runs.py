"""`neurosim runs`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from neurosim import api
from neurosim.analysis.metrics import METRICS
from neurosim.cli.console import align_columns, print_result
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_number
from neurosim.core.progress import run_to_completion
from neurosim.data.table import Column, ColumnType
from neurosim.presentation.run_table import build_run_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("project", type=Path, metavar="PROJECT.h5")
    parser.add_argument(
        "--score", choices=list(METRICS), help="the score to go by; by default the current run's"
    )
    parser.add_argument(
        "--compare", nargs="+", type=int, metavar="N", help="the runs to compare; by default all"
    )
    parser.add_argument("--rename", nargs=2, metavar=("N", "NAME"), help="rename run N, and save the project")


def _format_cell(column: Column, row: int) -> str:
    if column.column_type is ColumnType.NUMBER and not column.missing[row]:
        return format_number(float(column.values[row]), 4)
    return column.format_cell(row)


def run(arguments: Namespace) -> None:
    project = api.load(arguments.project)
    if arguments.rename:
        number, name = arguments.rename
        if not number.isdecimal():
            raise UserError(f'--rename takes a run number and a name; "{number}" is not a number.')
        project = api.rename(project, name, run=int(number))
        api.save(project, arguments.project)
    result = api.compare(project, arguments.compare, score=arguments.score)
    table = run_to_completion(build_run_table(project.runs, METRICS[result["score"]]))
    rows = [[_format_cell(column, row) for column in table.columns] for row in range(table.row_count)]
    print_result(arguments, result, result["verdict"], "", *align_columns([list(table.names), *rows]))
