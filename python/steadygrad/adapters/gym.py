"""Gymnasium environments as models."""

import copy
import threading
from typing import Any

import numpy as np

from .. import arguments, limits
from .._core import engine
from ..arguments import Floats
from ..errors import ModelError
from ..extras import require
from ..models.simulated import SimulatedModel, checksum
from ..spaces import Spaces
from .gym_lanes import NATIVE_CART_POLE, Singles, Vector, lanes_of_vector

#: More would be faster, but each would see fewer episodes of a run.
_COPIES, _NATIVE_COPIES = 8, 32
_FEWEST_EPISODES = 16
#: The first steps of a run show whether endings pay this share of the rewards.
_STEPS_WATCHED, _PAID_AT_ENDINGS = 1 << 15, 0.1
#: Options that say how an environment is run, and not what it is.
_INCIDENTAL = ("render_mode", "num_envs", "vectorization_mode")
_NOTES = {
    "episode": "The average reward is the mean return per episode.",
    "average": "The average reward is the mean reward per step, with a restart after each ending.",
}
_IDLING_NOTE = (
    "This vector environment spends a step on each restart. That step earns nothing and takes no time, but "
    "it counts in `steps`, and a given beta discounts across it."
)


def from_gymnasium(
    env: Any, objective: str = "episode", *, num_envs: int | None = None, **options: Any
) -> GymnasiumModel:
    """A model from a Gymnasium environment with `Discrete` or `Box` spaces.

    Args:
        env: an id, an environment, a function that makes one, or a vector environment. Each run resets it.
        objective: "episode" for the mean return per episode, or "average" for the mean reward per step.
        num_envs: how many copies to step together. An environment is deep-copied only if this is given.
        options: for `gymnasium.make`, with an id.
    """
    if not isinstance(objective, str) or objective not in _NOTES:
        raise ModelError(f'objective must be "episode" or "average", not {objective!r}.')
    if num_envs is not None:
        num_envs = arguments.whole_number("num_envs", num_envs, 1, limits.CHAINS)
    return GymnasiumModel(_lanes_for(env, num_envs, options), objective)


def _lanes_for(env: Any, count: int | None, options: dict[str, Any]) -> Singles | Vector:
    gym = require("gymnasium", "gymnasium")
    if isinstance(env, str | gym.envs.registration.EnvSpec):
        try:
            first = gym.make(env, **options)
        except gym.error.Error as error:
            raise ModelError(f"Gymnasium cannot make {env!r}: {error}") from error
        if first.spec.vector_entry_point == NATIVE_CART_POLE and not options.keys() - {"max_episode_steps"}:
            limit = first.spec.max_episode_steps or 2**31 - 1
            return lanes_of_vector(gym.make_vec(env, count or _NATIVE_COPIES, max_episode_steps=limit))
        return Singles([first, *(gym.make(env, **options) for _ in range(1, count or _COPIES))])
    if options:
        raise ModelError(
            f"{', '.join(options)} can only go with an id. Pass them when you make the environment."
        )
    if isinstance(env, gym.vector.VectorEnv):
        if count not in (None, env.num_envs):
            raise ModelError(
                f"num_envs is {count}, but the vector environment has {env.num_envs}. Leave it out."
            )
        return lanes_of_vector(env)
    if isinstance(env, gym.Env):
        return Singles([env, *(copy.deepcopy(env) for _ in range(1, count or 1))])
    if callable(env) and isinstance(first := env(), gym.Env):
        envs = [first, *(env() for _ in range(1, count or _COPIES))]
        if len({id(each.unwrapped) for each in envs}) < len(envs):
            raise ModelError("The function returned the same environment twice. Make a new one each time.")
        return Singles(envs)
    raise ModelError(
        f"env must be a Gymnasium id, environment or vector environment, or make an environment; not {env!r}."
    )


class GymnasiumModel(SimulatedModel):
    """What `from_gymnasium` returns. Policies see a `Box` flattened, and a `Discrete` counted from 0."""

    no_time_remedy = (
        'No episode ended. For a task that never ends, pass objective="average" to sg.from_gymnasium; '
        "for long episodes, take more steps or a smaller num_envs."
    )

    def __init__(self, lanes: Singles | Vector, objective: str) -> None:
        self._lanes, self.objective = lanes, objective
        n_observations, observation_size = _sizes(lanes.observation_space, "observation")
        n_actions, action_size = _sizes(lanes.action_space, "action")
        self.spaces = Spaces(
            n_observations, n_actions, observation_size=observation_size, action_size=action_size
        )
        self.fixed_lanes = lanes.count
        self.episodic, self.idles = objective == "episode", lanes.idles
        self.durations = self.episodic or self.idles
        self.notes = (_NOTES[objective], *[_IDLING_NOTE] * lanes.idles)
        self._first_observation = int(lanes.observation_space.start) if n_observations else 0
        self._first_action = int(lanes.action_space.start) if n_actions else 0
        #: Of the lanes that ended last time. With a single choice, their dummy step has no score.
        self._idle: Any = None
        self._masks = (
            np.array([[True] * n_actions, np.arange(n_actions) == 0]) if lanes.idles and n_actions else None
        )
        self._thread = 0
        self._returns: Any = None
        #: Steps, endings, and the size of the rewards at each.
        self._watched = np.zeros(4)
        #: Whether a step has nothing to convert.
        self._plain = (
            bool(n_actions)
            and lanes.action_space.dtype == np.int64
            and not (self._first_action or self._first_observation or lanes.idles)
        )

    def environment(self) -> Any:
        if self.objective == "episode" and self._returns is None:
            self._returns = engine.Returns()
        return engine.callback_environment(
            self.spaces,
            self._start,
            self._step,
            masks=self._masks is not None,
            durations=self.durations,
            endings=True,
            returns=self._returns,
        )

    def fingerprint(self) -> Floats:
        """By name and plain options, since an environment need not repeat itself."""
        lanes = self._lanes
        env = (lanes.envs[0] if isinstance(lanes, Singles) else lanes.env).unwrapped
        name, options = (env.spec.id, env.spec.kwargs) if env.spec else (type(env).__name__, {})
        plain = {
            key: value
            for key, value in options.items()
            if isinstance(value, str | int | float) and key not in _INCIDENTAL
        }
        return checksum(f"{name} {self.objective} {sorted(plain.items())}")

    def last_average(self) -> tuple[float, float] | None:
        """From finished episodes alone, so that those which the run cut short add no noise."""
        counts, means, squares = np.reshape(self._returns.by_lane() if self._returns else [], (-1, 3)).T
        if counts.sum() < _FEWEST_EPISODES or not counts.all():
            return None
        # Each lane's mean is unbiased. Pooling would favour the lanes whose episodes were short.
        mean = means.mean()
        variance = (squares.sum() + counts @ np.square(means - mean)) / (counts.sum() - 1)
        return float(mean), float(np.sqrt(variance * np.sum(1 / counts)) / len(counts))

    def wait_for_reward(self) -> float:
        steps, endings, paid, paid_at_endings = self._watched.tolist()
        return float(steps / endings) if paid_at_endings > _PAID_AT_ENDINGS * paid else 0.0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_returns": None}

    def actions_for(self, actions: Any) -> Any:
        """A policy's actions, a row each, as the environment takes them: offset, or clipped and cast."""
        space = self._lanes.action_space
        if self.spaces.n_actions:
            whole = np.asarray(actions, space.dtype).ravel()
            return whole + self._first_action if self._first_action else whole
        clipped = np.minimum(np.maximum(np.reshape(actions, (-1, *space.shape)), space.low), space.high)
        return (clipped if space.dtype.kind == "f" else np.rint(clipped)).astype(space.dtype)

    def _start(self, keys: Any) -> tuple[Any, ...]:
        self._thread = threading.get_ident()
        self._idle = np.zeros(self.fixed_lanes, bool)
        self._watched = np.zeros(4)
        return None, *self._shown(self._lanes.reset((keys >> 2).tolist()))

    def _step(self, actions: Any) -> tuple[Any, ...]:
        if self._thread != threading.get_ident():
            raise ModelError("Two threads are running one Gymnasium model. Make a model for each.")
        observations, rewards, ended = self._lanes.step(actions if self._plain else self.actions_for(actions))
        if self.objective == "average" and self._watched[0] < _STEPS_WATCHED:
            sizes = np.abs(np.ravel(rewards))
            self._watched += np.array([len(sizes), np.count_nonzero(ended), sizes.sum(), sizes[ended].sum()])
        if self._plain:
            return None, observations, None, rewards, ended, ended
        durations = ended
        if self._lanes.idles:
            busy = ~self._idle
            rewards, self._idle = np.where(busy, rewards, 0), ended & busy
            durations, ended = self._idle if self.objective == "episode" else busy, ~busy
        return None, *self._shown(observations), rewards, durations, ended

    def _shown(self, observations: Any) -> tuple[Any, Any]:
        if self._first_observation:
            observations = np.subtract(observations, self._first_observation, dtype=float)
        return observations, None if self._masks is None else self._masks[self._idle.astype(int)]

    def __repr__(self) -> str:
        return f"<Gymnasium model: {self.spaces}; objective {self.objective!r}>"


def _sizes(space: Any, kind: str) -> tuple[int | None, int | None]:
    """The number of a `Discrete` or the size of a `Box`, and None."""
    spaces = require("gymnasium.spaces", "gymnasium")
    if isinstance(space, spaces.Discrete):
        return int(space.n), None
    if isinstance(space, spaces.Box):
        return None, int(np.prod(space.shape))
    wrapper = "FlattenObservation(env)" if kind == "observation" else "TransformAction(env, function, space)"
    raise ModelError(
        f"The {kind} space is {space}, but only Discrete and Box are supported. "
        f"Wrap the environment in gymnasium.wrappers.{wrapper}."
    )
