"""Parses the arguments, runs a command, and turns every failure into a message and a status."""

import argparse
import os
import sys
from collections.abc import Sequence

from .. import __version__
from ..errors import ConvergenceError, ModelError
from . import diagnose, gradient, models, optimize, output
from .remedies import as_options

COMMANDS = {"gradient": gradient, "diagnose": diagnose, "optimize": optimize}

# The statuses that a shell reports for a program killed by SIGINT and by SIGPIPE.
INTERRUPTED, PIPE_CLOSED = 130, 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `steadygrad` with these arguments, by default the program's own, and return its exit status."""
    try:
        options = _parser().parse_args(models.disambiguated(sys.argv[1:] if arguments is None else arguments))
        output.check(options)
        output.show(COMMANDS[options.command].run(options), options)
    except KeyboardInterrupt:
        print("steadygrad: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more on exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (ModelError, ConvergenceError, ImportError, OSError) as error:
        print(f"steadygrad: error: {as_options(str(error))}", file=sys.stderr)
        return 1
    except MemoryError:
        print("steadygrad: error: this machine has too little memory for the model.", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="steadygrad", description="Gradients of the long-run average reward of stochastic systems."
    )
    parser.add_argument("--version", action="version", version=f"steadygrad {__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", required=True)
    for name, command in COMMANDS.items():
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        models.add_arguments(subparser)
        command.add_arguments(subparser)
        output.add_arguments(subparser)
    return parser
