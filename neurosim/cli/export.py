"""`neurosim export`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from neurosim import api
from neurosim.cli.console import (
    ProgressPrinter,
    add_project_arguments,
    print_notices,
    print_result,
    validate_output_path,
)
from neurosim.exports.formats import EXPORT_FORMATS, get_export_format
from neurosim.settings.report import REPORT_SECTIONS


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    suffix_help = "; ".join(
        f"{suffix}: {export_format.label}" for suffix, export_format in EXPORT_FORMATS.items()
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help=f"by its ending. {suffix_help}"
    )
    group = parser.add_argument_group("report options; by default those saved in the project")
    group.add_argument("--title", metavar="TEXT", help="the report's title")
    group.add_argument("--notes", metavar="TEXT", help="text to print below the title")
    group.add_argument(
        "--sections",
        type=lambda text: text.replace(",", " ").split(),
        metavar="LIST",
        help=f"all, or some of {', '.join(REPORT_SECTIONS)}, separated by commas",
    )
    group.add_argument("--save", action="store_true", help="keep these options in the project file")


def run(arguments: Namespace) -> None:
    get_export_format(arguments.out)
    validate_output_path(arguments.out, arguments.project)
    project = api.load(arguments.project)
    options = {name: getattr(arguments, name) for name in ("title", "notes", "sections")}
    message, *notices = api.export(
        project, arguments.out, run=arguments.run, watch=ProgressPrinter(), **options
    )
    if arguments.save:
        api.save(api.configure_report(project, **options), arguments.project)
    print_notices(*notices)
    result = {"run": project.get_run(arguments.run).number, "out": str(arguments.out), "notices": notices}
    print_result(arguments, result, message)
