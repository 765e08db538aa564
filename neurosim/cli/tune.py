"""`neurosim tune`"""

import re
from argparse import ArgumentParser, Namespace

from neurosim import api
from neurosim.cli.training import add_setting_arguments, add_training_arguments, report_run, run_training
from neurosim.core.errors import UserError
from neurosim.settings.search import SearchConfig


def add_arguments(parser: ArgumentParser) -> None:
    add_training_arguments(parser)
    parser.add_argument(
        "--sizes", type=_parse_size_range, default={}, metavar="2-20", help="the hidden sizes to try"
    )
    add_setting_arguments(parser, SearchConfig, "search", skip=("smallest", "largest"))


def _parse_size_range(text: str) -> dict[str, int]:
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[-–]\s*(\d{1,9})\s*)?", text)
    if match is None:
        raise UserError(f'--sizes takes a range such as 2-20, not "{text}".')
    return {"smallest": int(match[1]), "largest": int(match[2] or match[1])}


def run(arguments: Namespace) -> None:
    project = run_training(arguments, api.tune, **arguments.sizes)
    search_result = project.get_run().search_result
    assert search_result is not None
    metric = search_result.get_metric(project.get_run().effective_experiment.is_classification)
    lines = [
        f"{candidate.label}: validation {metric.noun} {metric.format_error(candidate.error)}"
        for candidate in search_result.candidates
    ]
    lines.append(
        f"Best: {search_result.best.label}. Simplest within a standard error: {search_result.simplest.label}."
    )
    report_run(arguments, project, *lines)
