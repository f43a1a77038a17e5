"""The model and the policy that every command works on."""

import argparse
import inspect
import os
from collections.abc import Sequence
from typing import Any

import steadygrad as sg

from ..errors import ModelError
from .values import is_number, number

_OWN_DISCOUNT = object()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a .pomdp or .mdp file, or a built-in problem such as slow-queue or tandem:20",
    )
    group = parser.add_argument_group("model and policy")
    group.add_argument(
        "--discounted",
        nargs="?",
        const=_OWN_DISCOUNT,
        type=float,
        metavar="ALPHA",
        help="use the discounted value from the start, not the average reward (default ALPHA: the file's)",
    )
    group.add_argument("--restarting", action="store_true", help="lead absorbing states back to the start")
    kind = group.add_mutually_exclusive_group()
    kind.add_argument(
        "--policy", metavar="FILE", help="a saved policy (default: uniform, or the problem's own)"
    )
    kind.add_argument("--nodes", type=number, metavar="N", help="a controller with a memory of N nodes")
    kind.add_argument("--memoryless", action="store_true", help="a table from observations to actions")


def disambiguated(arguments: Sequence[str]) -> list[str]:
    """Turn `--discounted MODEL` round, because argparse would take the model for ALPHA."""
    words = list(arguments)
    for place, word in enumerate(words[1:]):
        if words[place] == "--discounted" and not word.startswith("-") and not is_number(word):
            words[place : place + 2] = word, "--discounted"
    return words


def model_and_policy(options: argparse.Namespace) -> tuple[Any, Any]:
    """The first two arguments of a verb."""
    model = _named(options.model)
    if options.restarting:
        model = _method(model, "restarting")()
    if options.discounted is not None:
        model = _method(model, "discounted")(
            None if options.discounted is _OWN_DISCOUNT else options.discounted
        )
    return model, _policy(model, options)


def _policy(model: Any, options: argparse.Namespace) -> Any:
    if options.policy is not None:
        return sg.load_policy(options.policy, model)
    if options.nodes is not None:
        return sg.policies.Controller(model, options.nodes)
    return sg.policies.Tabular(model) if options.memoryless else None


def _method(model: object, name: str) -> Any:
    if not hasattr(model, name):
        raise ModelError(f"--{name} is for finite models, and this is not one. Leave it out.")
    return getattr(model, name)


def _named(text: str) -> Any:
    """A file if there is one, and otherwise a built-in problem."""
    if os.path.exists(text) and not os.path.isdir(text):
        return sg.load(text)
    problems = {name.replace("_", "-"): getattr(sg.problems, name) for name in sg.problems.__all__}
    name, _, arguments = text.partition(":")
    build = problems.get(name.replace("_", "-"))
    if build is None:
        raise ModelError(f"{text} is neither a file nor a built-in problem: {', '.join(sorted(problems))}.")
    return _built(name, build, arguments.split(",") if arguments else [])


def _built(name: str, build: Any, words: list[str]) -> Any:
    """Call a problem's function with arguments such as `20` and `arrival=0.5`."""
    signature = inspect.signature(build)
    pairs = [word.rpartition("=") for word in words]
    try:
        call = signature.bind(
            *(number(value) for key, _, value in pairs if not key),
            **{key.strip().replace("-", "_"): number(value) for key, _, value in pairs if key},
        )
    except TypeError, ValueError:
        form = ",".join(f"{key}=NUMBER" for key in signature.parameters)
        raise ModelError(f"These arguments do not fit {name}. It takes {name}:{form}".rstrip(":")) from None
    return build(*call.args, **call.kwargs)
