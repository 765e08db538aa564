"""`neurosim scenarios`"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from neurosim import api
from neurosim.cli.console import add_project_arguments, align_table, print_result, validate_output_path
from neurosim.core.errors import UserError
from neurosim.data.table import Table
from neurosim.exports.tables.writers import check_table_path
from neurosim.presentation.best_inputs import build_side_by_side_table


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    edits = parser.add_mutually_exclusive_group()
    edits.add_argument("--add", metavar="NAME", help="save a scenario: typical values, changed by --set")
    edits.add_argument("--rename", nargs=2, metavar=("NAME", "NEW_NAME"), help="rename a scenario")
    edits.add_argument("--delete", metavar="NAME", help="delete a scenario")
    parser.add_argument(
        "--set", nargs=2, action="append", default=[], metavar=("COLUMN", "VALUE"), help="an input of --add"
    )
    parser.add_argument("--out", type=Path, metavar="OUT.csv", help="a .csv or .xlsx file")


def run(arguments: Namespace) -> None:
    if arguments.out:
        check_table_path(arguments.out)
        validate_output_path(arguments.out, arguments.project)
    if arguments.set and arguments.add is None:
        raise UserError("--set needs --add NAME.")
    project = loaded_project = api.load(arguments.project)
    if arguments.add is not None:
        project = api.add_scenario(project, arguments.add, dict(arguments.set), run=arguments.run)
    elif arguments.rename:
        project = api.rename_scenario(project, *arguments.rename)
    elif arguments.delete is not None:
        project = api.delete_scenario(project, arguments.delete)
    if project is not loaded_project:
        api.save(project, arguments.project)
    if not project.scenarios and not arguments.out:
        print_result(arguments, {"scenarios": {}}, "This project has no scenarios.")
        return
    predictions = api.compare_scenarios(project, out=arguments.out, run=arguments.run)
    names, *inputs = predictions.input_table.columns
    table = build_side_by_side_table(replace(predictions, input_table=Table(tuple(inputs))), names.labels)
    print_result(arguments, {"scenarios": predictions.as_dict()}, *align_table(table))
