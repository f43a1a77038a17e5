"""Problems with continuous or unbounded states, which the engine steps many lanes at a time."""

from typing import Any

from .. import arguments, limits
from .._core import engine
from ..arguments import Floats
from ..errors import ModelError
from ..models.simulated import SimulatedModel, checksum
from ..policies import MLP, Linear
from ..spaces import Spaces


class NativeProblem(SimulatedModel):
    """The engine's environment of that name, built from `parameters` in their order."""

    def __init__(self, name: str, spaces: Spaces, **parameters: float) -> None:
        self.name, self.spaces, self.parameters = name, spaces, parameters

    def environment(self) -> Any:
        return getattr(engine, self.name)(*self.parameters.values())

    def fingerprint(self) -> Floats:
        return checksum(f"{self.name} {[*map(float, self.parameters.values())]}")

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(f'{name}={value:g}' for name, value in self.parameters.items())})"


def linear_gaussian(*, decay: float = 0.7, noise: float = 1.0, action_cost: float = 0.1) -> NativeProblem:
    """x' = decay x + u + noise w, with w standard normal, and the reward -(x^2 + action_cost u^2).

    The default policy draws u from N(k x + b, sigma^2), and its theta is (k, b, log sigma).
    """
    spaces = Spaces(observation_size=1, action_size=1, observation_names=("x",), action_names=("u",))
    parameters = {"decay": _number("decay", decay), "noise": _number("noise", noise, 0)}
    return NativeProblem(
        "linear_gaussian", spaces, **parameters, action_cost=_number("action_cost", action_cost)
    )


def cart_pole(*, force: float = 10.0, half_length: float = 0.5, gravity: float = 9.8) -> NativeProblem:
    """Gymnasium's CartPole-v1 as a continuing task: -1 on a fall, then a restart. `Linear` by default."""
    seen = ("position", "velocity", "angle", "spin")
    return NativeProblem(
        "cart_pole",
        Spaces(observation_size=4, n_actions=2, observation_names=seen, action_names=("left", "right")),
        force=arguments.positive("force", force),
        half_length=arguments.positive("half_length", half_length),
        gravity=_number("gravity", gravity),
    )


def puck(
    *, force: float = 5.0, drag: float = 0.005, restitution: float = 0.9, period: int = 300
) -> NativeProblem:
    """Push a disc towards a target in a walled square, after Baxter, Bartlett and Weaver.

    The reward is minus the distance. Every `period` decisions, the disc and the target are drawn afresh.
    The default policy is an `MLP` with 8 hidden units.
    """
    seen = ("x", "y", "x velocity", "y velocity", "x to target", "y to target")
    pushes = ("-x -y", "+x -y", "-x +y", "+x +y")
    model = NativeProblem(
        "puck",
        Spaces(observation_size=6, n_actions=4, observation_names=seen, action_names=pushes),
        force=arguments.positive("force", force),
        drag=arguments.fraction("drag", drag),
        restitution=arguments.fraction("restitution", restitution),
        period=arguments.whole_number("period", period, 1, limits.STEPS),
    )
    return model.with_default_policy(MLP(model, (8,)))


def criss_cross(load: float = 0.9, second_rate: float = 1.0) -> NativeProblem:
    """Two servers and three classes of job. The reward is minus the jobs, at each uniformised tick.

    Classes 1 and 3 each arrive at rate `load`. The first server works at rate 2 on the one that the policy
    chooses, never an empty one while the other waits. Class 1 then becomes class 2, which the second server
    finishes at `second_rate`. The policy sees the square root of each class's jobs. `Linear` by default.
    """
    load, second_rate = arguments.positive("load", load), arguments.positive("second_rate", second_rate)
    if load >= min(1, second_rate):
        raise ModelError(f"At load {load} the queues grow for ever. Keep it below 1 and below second_rate.")
    seen, served = ("root of class 1", "root of class 2", "root of class 3"), ("serve 1", "serve 3")
    spaces = Spaces(observation_size=3, n_actions=2, observation_names=seen, action_names=served)
    model = NativeProblem("criss_cross", spaces, load=load, second_rate=second_rate)
    return model.with_default_policy(Linear(model))


def _number(name: str, value: float, least: float = -float("inf")) -> float:
    number = arguments.finite_floats(name, value)
    if number.ndim > 0 or number < least:
        raise ModelError(f"{name} must be one number, at least {least}, not {value}.")
    return float(number)
