"""`neurosim update`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from neurosim import api, operations
from neurosim.cli.console import ProgressPrinter, print_notices
from neurosim.cli.reading import add_reading_arguments, read_data
from neurosim.cli.training import report_run, train_and_save, validate_project_output
from neurosim.core.progress import run_to_completion
from neurosim.data.updating import build_update_reference, select_update_options
from neurosim.presentation.updates import summarize_update


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("project", type=Path, metavar="PROJECT.h5")
    add_reading_arguments(parser)
    parser.add_argument("--append", action="store_true", help="add the rows, instead of replacing the table")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="NEW.h5", help="where to save; it may be PROJECT.h5"
    )


def run(arguments: Namespace) -> None:
    validate_project_output(arguments.out, arguments.data)
    project = api.load(arguments.project)
    incoming = read_data(
        arguments,
        build_update_reference(project.dataset),
        defaults=select_update_options(project.dataset, arguments.data),
    )
    update, check = run_to_completion(
        operations.update_table(project, incoming, arguments.append), ProgressPrinter()
    )
    summary = summarize_update(update, check)
    print_notices(*(message for message in summary["messages"] if message not in incoming.read_notes))
    project = train_and_save(project.with_dataset(update.dataset), api.train, arguments.out)
    report_run(arguments, project, update=summary)
