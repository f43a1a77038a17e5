"""Gymnasium's ways of running several environments, behind one: an ending shows the next episode's start."""

from typing import Any

import numpy as np

from ..errors import ModelError
from ..extras import require


class Singles:
    """Separate environments. A plain loop is faster than `SyncVectorEnv`, which also gathers their infos."""

    #: Whether the step after an ending is a dummy.
    idles = False

    def __init__(self, envs: list[Any]) -> None:
        self.envs, self.count = envs, len(envs)
        self.observation_space, self.action_space = envs[0].observation_space, envs[0].action_space
        self._discrete = hasattr(self.action_space, "n")

    def reset(self, seeds: list[int]) -> Any:
        return [env.reset(seed=seed)[0] for env, seed in zip(self.envs, seeds, strict=False)]

    def step(self, actions: Any) -> tuple[Any, Any, Any]:
        """The observations, the rewards, and whether each episode ended."""
        observations, rewards, endings = [], [], []
        for lane, action in enumerate(actions.tolist() if self._discrete else actions):
            env = self.envs[lane]
            observation, reward, terminated, truncated, _ = env.step(action)
            ended = bool(terminated or truncated)
            observations.append(env.reset()[0] if ended else observation)
            rewards.append(reward)
            endings.append(ended)
        return observations, rewards, endings


class Vector:
    """A vector environment that restarts in the step that ends an episode."""

    idles = False

    def __init__(self, env: Any) -> None:
        self.env, self.count = env, env.num_envs
        self.observation_space, self.action_space = env.single_observation_space, env.single_action_space

    def reset(self, seeds: list[int]) -> Any:
        return self.env.reset(seed=seeds[0])[0]  # Gymnasium counts up from it

    def step(self, actions: Any) -> tuple[Any, Any, Any]:
        observations, rewards, terminated, truncated, _ = self.env.step(actions)
        return observations, rewards, np.logical_or(terminated, truncated)


class MaskedVector(Vector):
    """One that restarts some of its environments on request."""

    def step(self, actions: Any) -> tuple[Any, Any, Any]:
        observations, rewards, ended = super().step(actions)
        if np.count_nonzero(ended):
            observations = np.array(observations)
            observations[ended] = self.env.reset(options={"reset_mask": ended.copy()})[0][ended]
        return observations, rewards, ended


class NativeCartPoles(Vector):
    """Gymnasium's own vector CartPole ignores `reset_mask`, so its restarts are brought forward by hand."""

    def step(self, actions: Any) -> tuple[Any, Any, Any]:
        env = self.env
        observations, rewards, ended = super().step(actions)
        for lane in ended.nonzero()[0].tolist():
            observations[lane] = env.state[:, lane] = env.np_random.uniform(env.low, env.high, 4)
            env.steps[lane] = env.prev_done[lane] = 0
        return observations, rewards, ended


class IdlingVector(Vector):
    """One that can only restart by spending a step."""

    idles = True


def lanes_of_vector(env: Any) -> Vector:
    """The best way to run this vector environment."""
    vector = require("gymnasium.vector", "gymnasium")
    # Environments of one class share their metadata, so an attribute is the better witness.
    mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode", "NextStep")
    mode = vector.AutoresetMode(mode)
    if is_native_cart_pole(type(env.unwrapped)) and env.unwrapped.max_episode_steps < 1:
        raise ModelError(
            f"With max_episode_steps={env.unwrapped.max_episode_steps}, this environment ends an episode "
            "at every step. For no limit, pass sg.from_gymnasium the id and max_episode_steps=-1."
        )
    if mode is vector.AutoresetMode.SAME_STEP:
        return Vector(env)
    if mode is vector.AutoresetMode.DISABLED or type(env) in (vector.SyncVectorEnv, vector.AsyncVectorEnv):
        return MaskedVector(env)
    return NativeCartPoles(env) if is_native_cart_pole(type(env)) else IdlingVector(env)


def is_native_cart_pole(kind: type) -> bool:
    return f"{kind.__module__}:{kind.__name__}" == NATIVE_CART_POLE


NATIVE_CART_POLE = "gymnasium.envs.classic_control.cartpole:CartPoleVectorEnv"
