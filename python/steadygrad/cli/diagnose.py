"""How the system mixes, and bias and noise against beta."""

import argparse
from typing import TYPE_CHECKING

import steadygrad as sg

from . import sampling
from .models import model_and_policy

if TYPE_CHECKING:
    from ..report import Readable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    sampling.add_short_run_arguments(parser)


def run(options: argparse.Namespace) -> Readable:
    length = {} if options.steps is None else {"steps": options.steps}
    return sg.diagnose(*model_and_policy(options), **length, seed=options.seed, threads=options.threads)
