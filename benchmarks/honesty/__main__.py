"""python -m benchmarks.honesty [KIND...]: run simulations; exit with status 1 if a target is missed.

Each module of `benchmarks.honesty.kinds` is one kind. It defines
`measure(table_count: int) -> Iterator[Measurement]`, and seeds its tables with 0 to `table_count` - 1.
"""

import argparse
import importlib
import pkgutil
import sys

from benchmarks.honesty import kinds


def main() -> None:
    kind_names = [module.name for module in pkgutil.iter_modules(kinds.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", metavar="KIND", nargs="*", choices=kind_names, help=", ".join(kind_names))
    parser.add_argument("--tables", type=int, default=40, help="simulated tables per scenario")
    arguments = parser.parse_args()
    has_failure = False
    for name in arguments.kinds or kind_names:
        print(name)
        for measurement in importlib.import_module(f"{kinds.__name__}.{name}").measure(arguments.tables):
            print(measurement.format_line(), flush=True)
            has_failure |= not measurement.is_acceptable
    sys.exit(has_failure)


if __name__ == "__main__":
    main()
