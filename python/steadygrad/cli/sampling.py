"""The options of every command that simulates."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import ModelError
from ..extras import require
from .values import number

CONNECTION_SECONDS = 10


def add_short_run_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Returns the group, for a command to add its own options to."""
    group = parser.add_argument_group("sampling")
    group.add_argument("--steps", type=number, metavar="N", help="simulate this many steps, such as 1e8")
    group.add_argument(
        "--seed", type=number, metavar="N", help="repeat a run exactly (default: a fresh seed)"
    )
    group.add_argument("--threads", type=number, metavar="N", help="default: every core")
    return group


def add_arguments(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """The same, with a clock and a cluster."""
    group = add_short_run_arguments(parser)
    group.add_argument("--seconds", type=float, metavar="S", help="simulate for this long")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")
    return group


@contextmanager
def arguments(options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """These options as a verb's keyword arguments, with any cluster connected while they are used."""
    named = {name: getattr(options, name) for name in ("steps", "seconds", "seed", "threads")}
    if options.scheduler is None:
        yield named
        return
    with _client(options.scheduler) as client:
        yield {**named, "executor": client}


def _client(address: str) -> Any:
    distributed = require("distributed", "dask")
    try:
        return distributed.Client(address, timeout=CONNECTION_SECONDS)
    except (OSError, ValueError) as error:
        raise ModelError(
            f"No Dask scheduler answers at {address!r}: {error}. Give --scheduler the address that "
            "`dask scheduler` prints."
        ) from None
