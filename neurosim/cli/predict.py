"""`neurosim predict`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from neurosim import api
from neurosim.cli.console import ProgressPrinter, add_project_arguments, print_result, validate_output_path
from neurosim.cli.decision import add_cost_argument
from neurosim.cli.reading import add_reading_arguments, read_data
from neurosim.core.errors import UserError
from neurosim.exports.tables.writers import check_table_path
from neurosim.inference.prediction import MissingColumnsError, build_reference_dataset
from neurosim.inference.ranking import RankOrder
from neurosim.project.decision_rule import DECISION_SETTINGS


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    add_reading_arguments(parser, is_data_optional=True)
    parser.add_argument(
        "--out-of-fold", action="store_true", help="instead of DATA, score the project's table"
    )
    parser.add_argument("--reasons", action="store_true", help="add each row's top three reasons")
    parser.add_argument("--rank", choices=list(RankOrder), help="sort by the prediction or the probability")
    parser.add_argument("--out", type=Path, required=True, metavar="OUT.csv", help="a .csv or .xlsx file")
    parser.add_argument(
        "--map",
        nargs=2,
        action="append",
        default=[],
        metavar=("NEEDED", "GIVEN"),
        help="read the training column NEEDED from the column GIVEN",
    )
    parser.add_argument("--threshold", type=float, help='answers with less confidence become "Not sure"')
    parser.add_argument("--coverage", type=float, help="the share of rows that a range should cover")
    add_cost_argument(parser)
    parser.add_argument("--positive-class", metavar="LABEL", help="the class to act on")
    parser.add_argument("--decision-threshold", type=float, metavar="P", help="act above this probability")
    parser.add_argument("--capacity", type=int, metavar="N", help="act on the N most probable rows")


def run(arguments: Namespace) -> None:
    check_table_path(arguments.out)
    validate_output_path(arguments.out, arguments.project, arguments.data)
    live_settings = {
        name: value for name in ("threshold", "coverage") if (value := getattr(arguments, name)) is not None
    }
    project = api.load(arguments.project).with_restored_run(arguments.run).with_settings(**live_settings)
    rule = {name: value for name, value in vars(arguments).items() if name in DECISION_SETTINGS}
    mapping = dict(arguments.map)
    reference = build_reference_dataset(project.get_run(), mapping)
    dataset = read_data(arguments, reference_dataset=reference) if arguments.data else None
    try:
        predictions = api.predict(
            project,
            dataset,
            out=arguments.out,
            mapping=mapping,
            out_of_fold=arguments.out_of_fold,
            reasons=arguments.reasons,
            rank=arguments.rank,
            **rule,
            watch=ProgressPrinter(),
        )
    except MissingColumnsError as error:
        raise UserError(f'{error} For example: --map "{error.names[0]}" OTHER') from error
    print_result(
        arguments, {"rows": predictions.input_table.row_count, "notes": predictions.notes}, *predictions.notes
    )
