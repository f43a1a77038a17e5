"""The verb `estimate`."""

from dataclasses import replace
from typing import Any

from .. import arguments, limits
from ..arguments import checked_seed
from ..errors import ModelError
from ..models.base import Model
from ..models.simulated import SimulatedModel
from ..policies.base import Policy
from ..report.progress import Progress
from ..sampling.joining import system_for
from ..sampling.parallel import workers_for
from ..sampling.runs import Runner
from ..sampling.system import FiniteSystem
from .budget import Budget, Method
from .default import TrueGradient
from .fixed import FixedBeta
from .result import Estimate
from .unseen import doubt_certainty


def estimate(
    model: Model,
    policy: Policy | None = None,
    *,
    steps: float | None = None,
    rtol: float | None = None,
    seconds: float | None = None,
    beta: float | None = None,
    baseline: bool = True,
    control_rewards: bool = False,
    chains: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Estimate:
    """The average reward and its gradient, with error bars, by simulation.

    Args:
        steps: how many to simulate, over all chains and with warm-up.
        rtol: run until the norm of the 95% half-widths is this share of the gradient's norm.
        seconds: run for this long. The first of the three to be reached ends the run; with none, `rtol`
            is 0.02.
        beta: None or 1 for the true gradient; less for the limit of Algorithms 1 and 2 at that beta.
        baseline: take the average reward off, which lowers the noise and leaves the limit as it is.
        control_rewards: weigh the rewards after a step 1, 1, beta, ... as in section 6.1.
        chains: how many independent chains; chosen from the length of the run by default.
        seed: gives the same bits on any threads or workers, unless a clock ends the run.
        threads: all cores by default.
        executor: a `concurrent.futures.Executor` or a `dask.distributed.Client`, to run the chains on.
        progress: whether to show a bar; by default only for long runs, on a terminal or in a notebook.
    """
    system = system_for(model, policy)
    budget = Budget(
        None if steps is None else arguments.whole_number("steps", steps, 1, limits.STEPS),
        None if seconds is None else arguments.positive("seconds", seconds),
        None if rtol is None else arguments.positive("rtol", rtol),
        isinstance(system, FiniteSystem),
    )
    beta, control_rewards = checked_beta(beta, baseline), arguments.flag("control_rewards", control_rewards)
    method: Method = (
        TrueGradient(system) if beta is None else FixedBeta(system, beta, bool(baseline), control_rewards)
    )
    chains = None if chains is None else arguments.whole_number("chains", chains, 1, limits.CHAINS)
    with Progress(progress, budget.steps) as bar:
        runner = Runner(workers_for(threads, executor), checked_seed(seed), bar, chains)
        result = budget.spend(lambda *run: doubt_certainty(method(*run), model, system.policy), runner)
    if (
        isinstance(model, SimulatedModel)
        and result.method != "episodes"
        and (average := model.last_average())
    ):
        result = replace(result, average_reward=average[0], average_reward_stderr=average[1])
    return replace(result, steps=runner.steps_taken, seed=runner.seed, notes=(*model.notes, *result.notes))


def checked_beta(beta: float | None, baseline: bool) -> float | None:
    """A beta below 1, or None for the true gradient."""
    baseline = arguments.flag("baseline", baseline)
    if beta is not None and arguments.fraction("beta", beta) < 1:
        return float(beta)
    if not baseline:
        raise ModelError("baseline=False is the paper's algorithm, which needs a beta below 1, such as 0.9.")
    return None
