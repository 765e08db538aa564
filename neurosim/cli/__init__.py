"""The command-line interface. Each command is a module that defines `add_arguments` and `run`."""

import os
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from neurosim.cli.streams import configure_streams
from neurosim.core.errors import UserError

COMMANDS = {
    "inspect": "say how a table is read",
    "train": "train a network and measure its test error",
    "tune": "search the hidden size, then train the winner",
    "update": "replace or extend a project's table, and train again",
    "runs": "list, compare or rename the runs of a project",
    "analyze": "compare the network's Lipschitz constant with the sample's",
    "effects": "say how each input changes the prediction",
    "predict": "answer new rows",
    "optimize": "find the inputs that maximize, minimize or match the prediction",
    "scenarios": "save and compare named rows of inputs",
    "forecast": "continue a series",
    "export": "write a report or a stand-alone model",
}
_EXIT_USER_ERROR = 2
_EXIT_INTERRUPTED = 130
_EXIT_BROKEN_PIPE = 141


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        sys.stdout.flush()  # Raises BrokenPipeError here, where `main` handles it.
        super().exit(status, message)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    configure_streams()
    try:
        if arguments and arguments[0] in COMMANDS:
            _run_command(arguments[0], arguments[1:])
            return 0
        return _open_window(arguments)
    except UserError as error:
        print(f"neurosim: {error}", file=sys.stderr)
        return _EXIT_USER_ERROR
    except MemoryError:
        print("neurosim: There is not enough memory. Use fewer rows or a smaller network.", file=sys.stderr)
        return _EXIT_USER_ERROR
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    except BrokenPipeError:
        # Python flushes both streams at exit, which would raise the error again.
        null_descriptor = os.open(os.devnull, os.O_WRONLY)
        for stream in (sys.stdout, sys.stderr):
            os.dup2(null_descriptor, stream.fileno())
        return _EXIT_BROKEN_PIPE


def _run_command(name: str, arguments: Sequence[str]) -> None:
    command = import_module(f"neurosim.cli.{name}")
    parser = _Parser(prog=f"neurosim {name}", description=COMMANDS[name], allow_abbrev=False)
    command.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    command.run(parser.parse_args(arguments))


def _open_window(arguments: Sequence[str]) -> int:
    command_list = "\n".join(f"  {name:11}{description}" for name, description in COMMANDS.items())
    parser = _Parser(
        prog="neurosim",
        usage="neurosim [FILE]\n       neurosim COMMAND ...",
        description="Opens the window, or runs a command with no window.",
        epilog=f"commands (each has its own --help):\n{command_list}",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="a project or a table to open")
    if arguments and not arguments[0].startswith("-") and not Path(arguments[0]).exists():
        raise UserError(f'"{arguments[0]}" is neither a file nor a command ({", ".join(COMMANDS)}).')
    path = parser.parse_args(arguments).file
    from neurosim.gui.app import launch_application

    return launch_application(path)
