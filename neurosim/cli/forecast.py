"""`neurosim forecast`"""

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
from neurosim.exports.tables.writers import check_table_path, format_tsv
from neurosim.forecasting.forecaster import get_series_fit
from neurosim.presentation.forecasting import summarize_horizon
from neurosim.presentation.run_diagnostics import format_diagnostics


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    parser.add_argument(
        "--steps",
        type=int,
        metavar="N",
        help="how far ahead; by default the run's horizon: 12, or two seasons",
    )
    parser.add_argument("--out", type=Path, metavar="OUT.csv", help="a .csv or .xlsx file; else printed")
    parser.add_argument("--coverage", type=float, help="the share of values that a range should cover")
    parser.add_argument(
        "--plan", type=Path, metavar="FILE", help="a table of future values of the known inputs"
    )
    parser.add_argument("--total", action="store_true", help="with several series, add rows for their sum")


def run(arguments: Namespace) -> None:
    if arguments.out:
        check_table_path(arguments.out)
        validate_output_path(arguments.out, arguments.project, arguments.plan)
    project = api.load(arguments.project).with_restored_run(arguments.run)
    if arguments.coverage is not None:
        project = project.with_settings(coverage=arguments.coverage)
    fit = get_series_fit(project.get_run())
    steps = project.get_run().horizon if arguments.steps is None else arguments.steps
    predictions = api.forecast(
        project, steps, plan=arguments.plan, total=arguments.total, out=arguments.out, watch=ProgressPrinter()
    )
    selected_run = project.with_settings(horizon=steps).get_run()
    verdict = format_diagnostics(selected_run)
    print_notices(*fit.notes, verdict)
    rows = [] if arguments.out else format_tsv(predictions.table).splitlines()
    result = {
        "steps": steps,
        "notes": predictions.notes,
        "columns": predictions.as_dict(),
        "verdict": verdict,
    }
    print_result(arguments, result | summarize_horizon(selected_run), *predictions.notes, *rows)
