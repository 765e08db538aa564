"""`neurosim effects`"""

from argparse import ArgumentParser, Namespace

from neurosim import api
from neurosim.cli.console import ProgressPrinter, add_project_arguments, print_result


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    parser.add_argument(
        "--input", action="append", default=[], metavar="COLUMN", help="only this input; repeatable"
    )
    parser.add_argument(
        "--class", "--target", dest="output", metavar="NAME", help="only this class or target"
    )


def run(arguments: Namespace) -> None:
    project = api.load(arguments.project)
    effects = api.effects(
        project, arguments.input, output=arguments.output, run=arguments.run, watch=ProgressPrinter()
    )
    result = {"run": project.get_run(arguments.run).number, "effects": effects}
    print_result(arguments, result, *(effect["sentence"] for effect in effects))
