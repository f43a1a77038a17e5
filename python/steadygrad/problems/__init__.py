"""Built-in problems, each with a sensible `default_policy()`."""

from .queues import call_admission, slow_queue, tandem
from .simulated import cart_pole, criss_cross, linear_gaussian, puck
from .three_state import three_state

__all__ = [
    "call_admission",
    "cart_pole",
    "criss_cross",
    "linear_gaussian",
    "puck",
    "slow_queue",
    "tandem",
    "three_state",
]
