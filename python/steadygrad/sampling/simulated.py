"""A model that can only be stepped, joined with a policy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import engine
from ..errors import ModelError
from ..models.simulated import SimulatedModel
from ..policies.base import Policy
from ..policies.network import Network
from .critic import Critic, Survey, fit_critic
from .scoring import Scoring, TableScoring
from .system import System

_SHORTEST_SURVEY, _LONGEST_SURVEY = 64, 1 << 18
#: Of the numbers that a survey keeps.
_MOST_SURVEYED = 1 << 23
#: Of a lane's hidden units over one horizon.
_MOST_KEPT = 1 << 13


class SimulatedSystem(System):
    """With a `critic`, rewards give way to its residuals, which changes the limit at any beta below 1.

    With `probes` as well, the spectrum sees the state and the raw reward.
    """

    model: SimulatedModel
    policy: Policy

    def __init__(
        self, model: SimulatedModel, policy: Policy, critic: Critic | None = None, probes: bool = False
    ) -> None:
        self.model, self.policy, self.critic, self.probes = model, policy, critic, probes
        self.durations, self.fixed_lanes = model.durations, model.fixed_lanes
        self.no_time_remedy = model.no_time_remedy
        if model.spaces.finite:
            self.scoring = TableScoring(policy)
            self.has_whole_state = not model.fixed_lanes and len(policy.tables) == 1
        else:
            self.scoring = Scoring(policy.parameter_name)
            self.negligible = engine.Weighing.NEGLIGIBLE_IN_FLOAT

    def sampler(self, steps: int) -> Any:
        return self._sampler(keeps_units=not self.probes)  # the ladder's horizons are long

    def steady_sampler(self, horizon: int) -> Any:
        return self._sampler(keeps_units=horizon * sum(getattr(self.policy, "hidden", ())) <= _MOST_KEPT)

    def _sampler(self, keeps_units: bool) -> Any:
        environment = self.model.environment()
        critic = None if self.critic is None else self.critic.native()
        return engine.SimulatedSampler(
            environment, self._actor(environment, keeps_units), critic, self.probes
        )

    def tally_sampler(self, room: int) -> Any:
        """One that tallies up to `room` kinds of step in each batch."""
        return engine.TallySampler(SimulatedSystem(self.model, self.policy).sampler(room), room)

    def survey(
        self,
        steps: int,
        lanes: int,
        seed: int,
        stream: int = 0,
        on_progress: Callable[[int], None] = lambda steps: None,
    ) -> Survey:
        """`steps` steps of each lane, with raw rewards. `fit_critic` takes it."""
        sampler = SimulatedSystem(self.model, self.policy).sampler(steps)
        return Survey(*sampler.follow(self.fixed_lanes or lanes, steps, seed, stream, on_progress))

    def wait_for_reward(self) -> float:
        return self.model.wait_for_reward()

    def surveyed(self, steps: int, seed: int, stream: int) -> tuple[System, int]:
        spaces = self.model.spaces
        size = self.model.environment().state_size or spaces.observation_size or 1
        steps = min(steps, _LONGEST_SURVEY, _MOST_SURVEYED // (size + (spaces.observation_size or 1)))
        lanes = self.fixed_lanes or int(np.clip(steps // 2048, 1, 16))
        if steps // lanes < _SHORTEST_SURVEY:
            return SimulatedSystem(self.model, self.policy, Critic(np.zeros(size), np.ones(size)), True), 0
        survey = self.survey(steps // lanes, lanes, seed, stream)
        critic = fit_critic(survey, spaces.n_observations)
        return SimulatedSystem(self.model, self.policy, critic, True), survey.rewards.size

    def follow(self, steps: int, seed: int) -> dict[str, Any]:
        spaces, survey = self.model.spaces, self.survey(steps, 1, seed)

        def shown(values: Any, finite: object) -> Any:
            return values[:, 0, 0].astype(np.int64) if finite else values[..., 0]

        states = shown(survey.states, spaces.n_observations and not self.model.environment().state_size)
        return {
            "states": states[:-1],
            "next_states": states[1:],
            "observations": shown(survey.observations[:-1], spaces.n_observations),
            "actions": shown(survey.actions, spaces.n_actions),
            "rewards": survey.rewards[:, 0],
            "durations": survey.durations[:, 0] if survey.durations.size else None,
            "nodes": survey.nodes[:, 0] if survey.nodes.size else None,
        }

    def _actor(self, environment: Any, keeps_units: bool) -> Any:
        policy = self.policy
        if not policy.spaces.finite:
            assert isinstance(policy, Network)
            features = () if policy.features is None else policy.features
            return engine.network_actor(environment, policy.hidden, policy.theta, features, keeps_units)
        *memory, actions = policy.tables
        if not environment.masks:
            return engine.table_actor(environment, actions, memory[0] if memory else np.zeros((0, 0)))
        if memory:
            raise ModelError(
                "A controller cannot follow this simulator's masks. Use a policy without memory."
            )
        return engine.masked_table_actor(environment, policy.logits()[0])
