"""`neurosim optimize`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from neurosim import api
from neurosim.cli.console import (
    ProgressPrinter,
    add_project_arguments,
    align_table,
    print_result,
    validate_output_path,
)
from neurosim.core.errors import UserError
from neurosim.core.formatting import quote_text
from neurosim.exports.tables.writers import check_table_path
from neurosim.inspection.best_inputs.problem import DEFAULT_SOLUTION_COUNT
from neurosim.presentation.best_inputs import build_solution_table

_REPEATABLE_FLAGS = {
    "--weight": (("NAME", "WEIGHT"), "the weight of a --goal; 1 by default"),
    "--fix": (("COLUMN", "VALUE"), "keep an input at this value"),
    "--bound": (("COLUMN", "LOW", "HIGH"), "keep an input in this range; by default the training range"),
}


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    goals = parser.add_mutually_exclusive_group(required=True)
    for name in ("maximize", "minimize"):
        goals.add_argument(
            f"--{name}", dest="goal", action="store_const", const=name, help=f"{name} the prediction"
        )
    goals.add_argument("--match", dest="goal", metavar="VALUE", help="bring the prediction close to VALUE")
    goals.add_argument(
        "--goal",
        dest="goals",
        nargs=2,
        action="append",
        metavar=("NAME", "GOAL"),
        help="maximize, minimize or a value, for one target or class; repeat it to trade off several",
    )
    subjects = parser.add_mutually_exclusive_group()
    subjects.add_argument("--class", dest="name", metavar="LABEL", help="the class whose probability counts")
    subjects.add_argument("--target", dest="name", metavar="COLUMN", help="the target, if there are several")
    for flag, (metavar, help) in _REPEATABLE_FLAGS.items():
        parser.add_argument(flag, nargs=len(metavar), action="append", default=[], metavar=metavar, help=help)
    parser.add_argument(
        "--constraint", action="append", default=[], metavar="EXPRESSION", help='such as "[a] + [b] <= 9"'
    )
    parser.add_argument("--extrapolate", action="store_true", help="allow rows unlike the training rows")
    parser.add_argument(
        "--solutions", type=int, default=DEFAULT_SOLUTION_COUNT, metavar="N", help="the most rows to return"
    )
    parser.add_argument("--out", type=Path, metavar="OUT.csv", help="a .csv or .xlsx file")
    parser.add_argument("--save", metavar="NAME", help="save the best solution in the project as a scenario")


def _group_by_name(flag: str, items: list[list[str]]) -> dict[str, Any]:
    values_by_name: dict[str, Any] = {}
    for name, *values in items:
        if name in values_by_name:
            raise UserError(f"{flag} names {quote_text(name)} more than once.")
        values_by_name[name] = values if values[1:] else values[0]
    return values_by_name


def run(arguments: Namespace) -> None:
    if arguments.out:
        check_table_path(arguments.out)
        validate_output_path(arguments.out, arguments.project)
    try:
        weights = {name: float(text) for name, text in _group_by_name("--weight", arguments.weight).items()}
    except ValueError:
        raise UserError("--weight takes a name and a number.") from None
    project = api.load(arguments.project)
    predictions = api.optimize(
        project,
        _group_by_name("--goal", arguments.goals) if arguments.goals else arguments.goal,
        target=arguments.name,
        weights=weights,
        fix=_group_by_name("--fix", arguments.fix),
        bounds=_group_by_name("--bound", arguments.bound),
        constraints=arguments.constraint,
        extrapolate=arguments.extrapolate,
        solutions=arguments.solutions,
        out=arguments.out,
        run=arguments.run,
        watch=ProgressPrinter(),
    )
    if arguments.save is not None:
        values = {column.name: column.format_cell(0) for column in predictions.input_table.columns}
        api.save(api.add_scenario(project, arguments.save, values, run=arguments.run), arguments.project)
    result = {"solutions": predictions.as_dict(), "notes": predictions.notes}
    print_result(arguments, result, *predictions.notes, "", *align_table(build_solution_table(predictions)))
