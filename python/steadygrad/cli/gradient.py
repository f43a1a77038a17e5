"""The average reward and its gradient, with error bars."""

import argparse
from typing import TYPE_CHECKING

import steadygrad as sg

from . import sampling
from .models import model_and_policy
from .values import number

if TYPE_CHECKING:
    from ..report import Readable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("gradient")
    group.add_argument(
        "--exact", action="store_true", help="solve by linear algebra; sampling options are unused"
    )
    group.add_argument(
        "--beta", type=float, metavar="B", help="the limit of the estimator at B (default: the true gradient)"
    )
    group.add_argument(
        "--control-rewards",
        action="store_true",
        help="weigh the lags 1, 1, B, B^2, ... as in section 6.1 of the paper",
    )
    group = sampling.add_arguments(parser)
    group.add_argument(
        "--rtol", type=float, metavar="R", help="simulate until the relative error is this small"
    )
    group.add_argument("--chains", type=number, metavar="N", help="how many independent chains to run")
    group.add_argument(
        "--no-baseline",
        dest="baseline",
        action="store_false",
        help="subtract nothing from rewards; needs --beta",
    )


def run(options: argparse.Namespace) -> Readable:
    model, policy = model_and_policy(options)
    if options.exact:
        beta = 1.0 if options.beta is None else options.beta
        return sg.exact(model, policy, beta=beta, control_rewards=options.control_rewards)
    own = {name: getattr(options, name) for name in ("beta", "control_rewards", "rtol", "chains", "baseline")}
    with sampling.arguments(options) as shared:
        return sg.estimate(model, policy, **own, **shared)
