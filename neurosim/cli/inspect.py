"""`neurosim inspect`"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from neurosim.cli.console import ProgressPrinter, align_columns, print_notices, print_result
from neurosim.cli.reading import add_reading_arguments, read_data
from neurosim.core.formatting import format_count
from neurosim.core.progress import run_to_completion
from neurosim.data.issues import find_data_issues
from neurosim.data.summaries import describe_read_options, summarize_column
from neurosim.data.table import ColumnType


def add_arguments(parser: ArgumentParser) -> None:
    add_reading_arguments(parser)


def run(arguments: Namespace) -> None:
    dataset = read_data(arguments)
    notices = [issue.message for issue in run_to_completion(find_data_issues(dataset), ProgressPrinter())]
    print_notices(*notices)
    columns, rows = [], [["column", "type", "role", "missing", "values"]]
    for column, role in zip(dataset.table.columns, dataset.roles, strict=True):
        summary = summarize_column(column)
        mean = {"mean": summary.mean} if column.column_type is ColumnType.NUMBER else {}
        columns.append(
            {"name": column.name, "kind": column.column_type, "role": role, "missing": summary.missing_count}
            | mean
        )
        rows.append(
            [
                column.name,
                column.column_type,
                role,
                f"{summary.missing_count:,}",
                " ".join(summary.description.split()),
            ]
        )
    result = {
        "rows": dataset.table.row_count,
        "columns": columns,
        "task": dataset.task,
        "notices": [*dataset.read_notes, *notices],
        "read_as": asdict(dataset.resolved_options),
    }
    size_text = (
        f"{dataset.name}: {format_count(dataset.table.row_count, 'row')}, "
        f"{format_count(len(columns), 'column')}."
    )
    task = f" The target is read as {dataset.task}." if dataset.targets else ""
    print_result(
        arguments, result, size_text + task, describe_read_options(dataset), "", *align_columns(rows)
    )
