"""Algorithms 1 and 2 at a given beta."""

from dataclasses import dataclass, replace

from .._core import engine
from .result import Estimate
from .runs import Runner
from .system import System
from .totals import Channels, Totals
from .workers import Job


@dataclass(frozen=True)
class FixedBeta:
    """Estimates the limit at `beta`."""

    system: System
    beta: float
    baseline: bool
    control_rewards: bool

    def __call__(self, runner: Runner, steps: int) -> Estimate:
        system = self.system
        channels = Channels(system.scoring, (self.beta,), system.durations)
        weighing = channels.weighing(
            baseline=self.baseline, control_rewards=self.control_rewards, negligible=system.negligible
        )
        sample = runner.run(Job(system, "sampler", steps), channels, weighing, steps)
        result = replace(at_fixed_beta(sample.totals, self.beta), chains=sample.chains)
        return system.scoring.mark_unknown(result, sample.totals.visits)


def at_fixed_beta(totals: Totals, beta: float) -> Estimate:
    """The means and standard errors of totals with one beta."""
    average_reward, average_reward_stderr = totals.average_reward()
    gradient, stderr, freedom = engine.combine(totals.gradients()[:, 0], totals.durations)
    return Estimate(
        gradient, stderr, average_reward, average_reward_stderr, freedom, beta, "trace", 1 / (1 - beta)
    )
