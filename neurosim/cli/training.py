"""Code shared by `train` and `tune`: one flag per setting, and the printed result."""

import csv
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

from neurosim import api, operations
from neurosim.cli.console import (
    ProgressPrinter,
    align_columns,
    print_notices,
    print_result,
    validate_output_path,
)
from neurosim.cli.decision import add_cost_argument
from neurosim.cli.reading import add_reading_arguments, read_data
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_count, format_duration, format_list
from neurosim.core.progress import run_to_completion
from neurosim.data.dataset import Task
from neurosim.data.issues import find_data_issues
from neurosim.data.preparation import describe_unused_formulas
from neurosim.data.reading import SUFFIXES
from neurosim.model_selection.error_breakdown import get_breakdown_column
from neurosim.model_selection.evaluation import evaluate_run
from neurosim.presentation.decision import describe_decision
from neurosim.presentation.forecasting import build_forecast_diagnostics, describe_forecast_model
from neurosim.presentation.metric_tables import build_breakdown_table
from neurosim.presentation.run_diagnostics import build_verdict
from neurosim.project.project import Project
from neurosim.project.run import Run
from neurosim.settings.search import SearchConfig
from neurosim.settings.settings import PRESETS, Settings
from neurosim.settings.spec import get_setting_specs


def add_training_arguments(parser: ArgumentParser) -> None:
    add_reading_arguments(parser)
    parser.add_argument(
        "--out", type=Path, metavar="PROJECT.h5", help="where to save; replaces an existing file"
    )
    column_options: dict[str, Any] = {"action": "append", "metavar": "COLUMN"}
    parser.add_argument("--target", help="what to predict; repeat it for several numbers", **column_options)
    parser.add_argument("--input", default=[], help="use a column that would be left out", **column_options)
    parser.add_argument("--ignore", default=[], help="leave a column out", **column_options)
    parser.add_argument(
        "--deselect",
        default=[],
        help="leave out an input that was found unimportant; each fold chooses again",
        **column_options,
    )
    parser.add_argument("--task", choices=list(map(str, Task)), help="guessed from the target by default")
    parser.add_argument("--preset", choices=list(PRESETS), help="settings to start from")
    parser.add_argument("--test-file", type=Path, metavar="FILE", help="test on these rows")
    add_cost_argument(parser)
    _add_step_arguments(parser)
    add_setting_arguments(parser, Settings, "settings")


def _add_step_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "preparation steps", "Each can be repeated. See docs/manual/formulas.md."
    )
    add = partial(group.add_argument, action="append", default=[])
    add("--derive", metavar='"NAME = EXPRESSION"', help="add a formula column: ratio = [debt] / [income]")
    add("--where", metavar='"EXPRESSION"', help="keep the rows for which it is true: [age] >= 18")
    add("--merge", nargs=3, metavar=("COLUMN", "LABEL", "INTO"), help="replace a category by another")
    add("--order", nargs=2, metavar=("COLUMN", "A,B,C"), help="declare the order of the categories")


def _get_step_options(arguments: Namespace) -> dict[str, Any]:
    merge: dict[str, dict[str, str]] = {}
    for name, label, merged_label in arguments.merge:
        merge.setdefault(name, {})[label] = merged_label
    order = {name: next(csv.reader([labels], skipinitialspace=True)) for name, labels in arguments.order}
    return {"derive": arguments.derive, "where": arguments.where, "merge": merge, "order": order}


def add_setting_arguments(
    parser: ArgumentParser, settings_class: type, title: str, skip: Collection[str] = ()
) -> None:
    group = parser.add_argument_group(title)
    for name, spec in get_setting_specs(settings_class).items():
        if spec.type is object or name in skip:
            continue
        default = spec.format_value(getattr(settings_class, name))
        argument_options: dict[str, Any] = {"default": SUPPRESS, "help": f"{spec.help} Default: {default}."}
        if spec.type is bool:
            argument_options["action"] = BooleanOptionalAction
        elif spec.is_column_name and spec.is_sequence:
            # Column names may contain commas, so the flag is repeated instead.
            argument_options |= {"action": "append", "metavar": "COLUMN"}
            if spec.default is None:
                flag, help_text = f"--no-{name.replace('_', '-')}", "Uses none, and detects none."
                group.add_argument(
                    flag, dest=name, action="store_const", const=[], default=SUPPRESS, help=help_text
                )
        else:
            metavar = "|".join(
                spec.choices or ["COLUMN" if spec.is_column_name else "LABEL" if spec.type is str else "N"]
            )
            argument_options |= {"type": spec.parse_value, "metavar": metavar + ",..." * spec.is_sequence}
        group.add_argument("--" + name.replace("_", "-"), **argument_options)


def validate_project_output(out: Path, *sources: Path | None) -> None:
    validate_output_path(out, *sources)
    if out.suffix.lower() in SUFFIXES:
        raise UserError(f"--out names a project, and {out.name} is a table's name. End it with .h5.")


def run_training(arguments: Namespace, operation: Callable[..., Project], **overrides: Any) -> Project:
    if arguments.out:
        validate_project_output(arguments.out, arguments.data, arguments.test_file)
    specs = get_setting_specs(Settings) | get_setting_specs(SearchConfig)
    source_dataset = read_data(arguments)
    project = api.prepare(
        source_dataset,
        arguments.target,
        task=arguments.task,
        inputs=arguments.input,
        ignore=arguments.ignore,
        deselect=arguments.deselect,
        preset=arguments.preset,
        **_get_step_options(arguments),
        test_file=arguments.test_file
        and read_data(arguments, reference_dataset=source_dataset, path=arguments.test_file),
        **{name: value for name, value in vars(arguments).items() if name in specs} | overrides,
    )
    return train_and_save(project, operation, arguments.out)


def train_and_save(project: Project, operation: Callable[..., Project], out: Path | None) -> Project:
    """Print the notices on the data, apply `operation`, and save the result to `out` unless it is None."""
    seconds, dataset = (
        operations.estimate_job_seconds(project, is_search=operation is api.tune),
        project.dataset,
    )
    print_notices(*describe_unused_formulas(dataset))
    print_notices(*(issue.message for issue in run_to_completion(find_data_issues(dataset))))
    targets = format_list([f'"{column.name}"' for column in dataset.targets])
    job = f"Forecasting {targets}" if project.settings.forecast else f"Predicting {targets} as {dataset.task}"
    print_notices(f"{job} from {format_count(len(dataset.usable_rows), 'row')}.")
    if seconds > operations.LONG_JOB_SECONDS:
        print_notices(f"This will take about {format_duration(seconds)}. Ctrl+C stops it.")
    project = operation(project, watch=ProgressPrinter())
    if out:
        api.save(project, out)
    return project


def report_run(arguments: Namespace, project: Project, *leading_lines: str, **extra_results: Any) -> None:
    run = project.get_run()
    if run.series is not None:
        print_notices(*run.series.notes, describe_forecast_model(run))
    diagnostics = build_forecast_diagnostics(run) if run.series else build_verdict(run)
    print_result(
        arguments,
        api.results(project) | extra_results,
        *leading_lines,
        *(diagnostic.message for diagnostic in diagnostics),
        *describe_decision(run),
        *_format_breakdown(run),
    )


def _format_breakdown(run: Run) -> list[str]:
    evaluation, column_name = evaluate_run(run), get_breakdown_column(run)
    if evaluation is None or column_name is None:
        return []
    table = build_breakdown_table(evaluation, column_name)
    rows = [[column.format_cell(row) for column in table.columns] for row in range(table.row_count)]
    return ["", *align_columns([list(table.names), *rows])]
