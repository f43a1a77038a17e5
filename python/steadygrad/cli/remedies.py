"""The library's advice, reworded for someone at a shell."""

import re

_VALUED = "steps|seconds|rtol|beta|seed|threads|chains|nodes"
_REWORDINGS = [
    (r"[\w.]+(?:\(\))? \((--[a-z-]+)\)", r"\1"),  # a call with its option in brackets
    (r"\b(?:model\.)?(discounted|restarting)\(\)", r"--\1"),
    (r"\b(?:model\.)?discounted\(([\w.]+)\)", r"--discounted \1"),
    (r"\bsg\.exact\b(?:\(\))?", "--exact"),
    (r"\bbaseline=False\b", "--no-baseline"),
    (r"\bcontrol_rewards=True\b", "--control-rewards"),
    (rf"(?<![\w/-])({_VALUED})=(?=[\d.\s,])", r"--\1="),
    (rf"`({_VALUED})`", r"--\1"),
    (rf"^({_VALUED})(?= must\b)", r"--\1"),
]


def as_options(message: str) -> str:
    """`message`, with calls and keyword arguments such as `discounted(0.9)` turned into options."""
    for pattern, option in _REWORDINGS:
        message = re.sub(pattern, option, message)
    return message
