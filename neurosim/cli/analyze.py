"""`neurosim analyze`"""

from argparse import ArgumentParser, Namespace

from neurosim import api
from neurosim.cli.console import ProgressPrinter, add_project_arguments, print_result
from neurosim.core.errors import UserError
from neurosim.core.formatting import format_number
from neurosim.presentation import lipschitz_text


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    parser.add_argument("--tolerance", type=float, help="noise to forgive, in the target's units")
    parser.add_argument("--all-rows", action="store_true", help="give every row its own proof of a radius")
    parser.add_argument("--save", action="store_true", help="keep the analysis in the project file")


def run(arguments: Namespace) -> None:
    project = api.load(arguments.project)
    restored_project = project.with_restored_run(arguments.run)
    if arguments.tolerance is not None:
        restored_project = restored_project.with_settings(tolerance=arguments.tolerance)
        if restored_project.list_changes():
            raise UserError("This run was trained with its tolerance. Train again to use another.")
    analyzed_run = api.analyze(
        restored_project, all_rows=arguments.all_rows, watch=ProgressPrinter()
    ).get_run()
    analysis = analyzed_run.lipschitz
    assert analysis is not None
    if arguments.save:
        api.save(project.with_updated_run(analyzed_run), arguments.project)
    lines = [lipschitz_text.build_lipschitz_diagnostic(analysis, analyzed_run).message, ""]
    lines += [
        f"{name:18}{format_number(value, 5):>12}  {description}"
        for name, value, description in lipschitz_text.build_bounds_table(analysis)
    ]
    lines += [
        "",
        lipschitz_text.describe_units(analysis, analyzed_run.effective_experiment),
        lipschitz_text.describe_error_lower_bound(
            analysis, analyzed_run.effective_experiment.is_classification
        ),
    ]
    if analysis.before_recoding is not None:
        lines.append(lipschitz_text.describe_recoding_effect(analysis))
    if analysis.radii is not None:
        lines.append(lipschitz_text.describe_radii(analysis))
    print_result(arguments, lipschitz_text.summarize_lipschitz_analysis(analysis, analyzed_run), *lines)
