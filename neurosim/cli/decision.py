"""The `--cost` flag of `train`, `tune` and `predict`."""

from argparse import SUPPRESS, ArgumentParser


def add_cost_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--cost",
        dest="costs",
        nargs=3,
        action="append",
        default=SUPPRESS,
        metavar=("ACTUAL", "PREDICTED", "AMOUNT"),
        help="the cost of one outcome, negative for a gain; other errors cost 1. Repeat it for more",
    )
