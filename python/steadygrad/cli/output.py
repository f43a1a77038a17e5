"""How every command gives its result."""

import argparse
import dataclasses
import io
import sys
from pathlib import Path
from typing import Any

from ..errors import ModelError
from ..extras import require
from .remedies import as_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument(
        "--json", action="store_true", help="print the whole result as JSON, not a short table"
    )
    group.add_argument("--plot", type=Path, metavar="FILE", help="also save a figure, such as result.png")


def check(options: argparse.Namespace) -> None:
    """Refuse a figure that cannot be saved now, not after a long run."""
    if options.plot is None:
        return
    require("matplotlib", "plot").use("Agg")
    formats = require("matplotlib.backend_bases", "plot").FigureCanvasBase.get_supported_filetypes()
    if options.plot.suffix[1:].lower() not in formats:
        raise ModelError(f"--plot cannot write {options.plot}. End its name in one of: {', '.join(formats)}.")
    if not options.plot.parent.is_dir():
        raise ModelError(
            f"--plot cannot write {options.plot}. Create the folder {options.plot.parent} first."
        )


def show(result: Any, options: argparse.Namespace) -> None:
    """Print the result, and save its figure even if the reader has gone."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        print(result.to_json() if options.json else _table(result), flush=True)
    finally:
        if options.plot is not None:
            result.plot().savefig(options.plot)


def _table(result: Any) -> str:
    summary = result.summary()
    return dataclasses.replace(summary, notes=list(map(as_options, summary.notes))).text()
