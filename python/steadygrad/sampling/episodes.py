"""The whole episodes in a survey."""

from dataclasses import dataclass

import numpy as np

from ..arguments import Floats, Indices
from ..policies.base import Policy
from ..policies.network import Network
from .critic import Survey


@dataclass(frozen=True)
class Steps:
    """Some steps of a survey.

    Attributes:
        places: counted through the survey lane by lane.
        episodes: the number of the episode that each belongs to.
        ages, earned: the steps and the reward of that episode before it.
    """

    places: Indices
    episodes: Indices
    ages: Indices
    earned: Floats

    def only(self, kept: Indices) -> Steps:
        return Steps(*(part[kept] for part in vars(self).values()))


class Episodes:
    """Those that ended, lane by lane. An episode ends at a step that takes time.

    Attributes:
        observations: a row for each step of the survey.
        returns: the total reward of each episode.
        shares: one over the episodes that its lane ended. The survey's end cuts a long episode more often
            than a short one, which biases the plain mean, but not the mean of each lane's mean.
        longest: the most steps in any episode, ended or not.
    """

    def __init__(self, survey: Survey, idles: bool) -> None:
        """If the lanes `idle`, the step after an ending belongs to no episode."""
        length, lanes = survey.rewards.shape
        self.observations, self._actions = _by_lane(survey.observations[:-1]), _by_lane(survey.actions)
        self._nodes = survey.nodes.T.ravel()
        owners, ends = np.nonzero(survey.durations.T)
        follows = np.diff(owners, prepend=-1) == 0
        starts = np.where(follows, np.roll(ends, 1) + 1 + idles, 0)
        self._firsts, self._lengths = owners * length + starts, ends + 1 - starts
        totals = np.hstack([np.zeros((lanes, 1)), survey.rewards.T.cumsum(axis=1)])
        self._earned = totals[:, :-1].ravel()
        self.returns = totals[owners, ends + 1] - totals[owners, starts]
        self.shares = 1 / np.bincount(owners)[owners]
        ended = np.zeros(lanes, np.int64)
        np.maximum.at(ended, owners, ends + 1)
        self.longest = int(max(self._lengths.max(initial=0), length - ended.min()))

    def steps(self, episodes: Indices) -> Steps:
        """All the steps of these episodes."""
        lengths = self._lengths[episodes]
        firsts = self._firsts[episodes].repeat(lengths)
        ages = np.arange(len(firsts)) - (lengths.cumsum() - lengths).repeat(lengths)
        places = firsts + ages
        return Steps(places, episodes.repeat(lengths), ages, self._earned[places] - self._earned[firsts])

    def seen_at(self, steps: Steps) -> Floats:
        """A row for each step."""
        return self.observations.take(steps.places, axis=0)

    def pull_back(self, policy: Policy, steps: Steps, weights: Floats) -> tuple[Floats, Floats | None]:
        """The sum of score times weight; and for a policy on finite spaces, the visits to each cell."""
        spaces = policy.spaces
        seen, taken = self.seen_at(steps), self._actions.take(steps.places, axis=0)
        seen = seen[:, 0].astype(np.int64) if spaces.n_observations else seen
        taken = taken[:, 0].astype(np.int64) if spaces.n_actions else taken
        if not spaces.finite:
            assert isinstance(policy, Network)
            return policy.weighed_score(seen, taken, weights), None
        *memory, actions = policy.tables
        if memory:
            nodes = self._nodes[steps.places]
            rows = np.where(steps.ages > 0, np.roll(nodes, 1), 0) * (len(memory[0]) // len(actions)) + seen
            cells = np.append(rows * len(actions) + nodes, memory[0].size + nodes * actions.shape[1] + taken)
        else:
            cells = seen * actions.shape[1] + taken
        size = sum(table.size for table in policy.tables)
        sums = np.bincount(cells, np.tile(weights, len(policy.tables)), size).astype(np.float64)
        return policy.pull_back(sums), np.bincount(cells, minlength=size).astype(np.float64)


def _by_lane(values: Floats) -> Floats:
    """From (time, component, lane) to a row for each step, so that an episode's rows lie together."""
    return np.ascontiguousarray(values.transpose(2, 0, 1)).reshape(-1, values.shape[1])
