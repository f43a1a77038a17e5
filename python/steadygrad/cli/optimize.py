"""A better policy, with nothing to tune."""

import argparse
import dataclasses
import os
import tempfile
from typing import TYPE_CHECKING, Any

import steadygrad as sg

from ..errors import ModelError
from . import sampling
from .models import model_and_policy

if TYPE_CHECKING:
    from ..report import Readable

_GAINS_MEMORY = (
    "The file is partially observed, so the policy is a controller, which has memory. Give --nodes N to "
    "fix its size, or --memoryless for a table from observations to actions."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("optimize")
    group.add_argument(
        "--method",
        default="auto",
        choices=("auto", "exact", "sampled", "conjpomdp", "olpomdp"),
        help="default: exact where that is affordable, and otherwise sampled",
    )
    group.add_argument("--save", metavar="FILE", help="write the policy here, for --policy or sg.load_policy")
    group.add_argument("--checkpoint", metavar="FILE", help="keep the run here, and resume it if FILE exists")
    sampling.add_arguments(parser)


def run(options: argparse.Namespace) -> Readable:
    model, policy = model_and_policy(options)
    _check_distinct(options)
    if options.save is not None:
        _check_save(options, model)
    notes = []
    if (
        policy is None
        and os.path.isfile(options.model)
        and options.method != "olpomdp"
        and model.partially_observed()
    ):
        policy = sg.policies.Controller(model)
        notes.append(_GAINS_MEMORY)
    with sampling.arguments(options) as shared:
        fit = sg.optimize(model, policy, method=options.method, checkpoint=options.checkpoint, **shared)
    if options.save is not None and fit.policy is not None:
        fit.policy.save(options.save)
        notes.append(f"The policy is saved in {options.save}.")
    return dataclasses.replace(fit, notes=(*fit.notes, *notes))


def _check_distinct(options: argparse.Namespace) -> None:
    """No file may be written over another that the command uses."""
    roles: dict[str, str] = {}
    for role in ("model", "checkpoint", "plot", "save"):
        if (name := getattr(options, role)) is None:
            continue
        if (first := roles.setdefault(os.path.realpath(os.path.expanduser(name)), role)) != role:
            raise ModelError(f"--{role} and the {first} are both {name}. Choose another name.")


def _check_save(options: argparse.Namespace, model: Any) -> None:
    """Refuse now what could otherwise be found only after a long run."""
    path = os.path.realpath(os.path.expanduser(options.save))
    if model.spaces is None:
        raise ModelError("--save writes a policy, and a Markov chain has none. Use --json to keep its theta.")
    if os.path.exists(path) and not os.path.isfile(path):
        raise ModelError(f"--save cannot write {options.save}: it is a folder or a device. Name a file.")
    try:
        tempfile.TemporaryFile(dir=os.path.dirname(path)).close()
    except OSError as error:
        raise ModelError(
            f"--save cannot write {options.save}: {error.strerror}. "
            "Choose a folder that exists and is writable."
        ) from None
