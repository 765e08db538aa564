"""`neurosim train`"""

from argparse import ArgumentParser, Namespace

from neurosim import api
from neurosim.cli.training import add_training_arguments, report_run, run_training


def add_arguments(parser: ArgumentParser) -> None:
    add_training_arguments(parser)


def run(arguments: Namespace) -> None:
    # The automatic test method is hold-out for a large table or a series, which would ignore --folds.
    implies_kfold = "folds" in arguments and "test" not in arguments and not arguments.test_file
    report_run(arguments, run_training(arguments, api.train, **{"test": "kfold"} if implies_kfold else {}))
