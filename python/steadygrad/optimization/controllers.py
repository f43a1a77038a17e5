"""The method "exact" for a controller, whose gradient alone leads to poor local maxima."""

import math
import time
from contextlib import suppress
from functools import partial

import numpy as np

from ..errors import ConvergenceError
from ..models.finite import FiniteModel
from ..models.wiring import wiring_of
from ..policies import Controller
from ..policies.archive import Arrays
from .climbing import SHORT_ROUND, ascend, climb
from .graphs.conversion import controller_of, graph_of
from .graphs.graph import Graph
from .graphs.search import Search
from .graphs.world import World
from .objective import Objective
from .rows import improve_rows
from .run import CONVERGED, OUT_OF_STEPS, OUT_OF_TIME, Run, Stop

#: One minus the discount that each round plans with, unless the model's own is stronger.
_LEAKS = (0.05, 0.02, 5e-3, 1e-3, 1e-4)
_PASSES = 3
#: A graph is fragile if, at this leak, its controller falls this share of the stake short of it.
_LONG_RUN, _SHORTFALL = 1e-3, 0.02
#: Slips in a horizon: after a fragile graph, and in a second search if gradients cannot mend that either.
_GENTLE, _ROUGH = 0.1, 1.0
#: The search has converged after this many rounds in a row that gain less than this share of the stake.
_IDLE_ROUNDS, _PROGRESS = 3, 2e-4
_FEWEST_ROUNDS = 5
#: The search's share of the budget, and the same where a small, fixed size leaves more to gradients.
_SHARES = (0.9, 0.75)
#: A controller grows to at most this many parameters, or until a solve takes this share of the time.
_MOST_PARAMETERS, _SOLVE_SHARE = 4e6, 0.05
#: Each second of the budget, up to a limit, pays for this many multiplications in one step of a solve,
#: and for this many entries in a chain that may need factorising.
_PRODUCTS, _ENTRIES, _MOST_SECONDS = 5e6, 5e5, 60
#: Gradients are tried from softer versions of the graph and from random starts, up to this size.
_POLISHED_PARAMETERS, _RANDOM_STARTS = 30_000, 4
#: A plain graph is easier to read, so a blurred one must gain this share more.
_WORTH_BLURRING = 1e-6


def can_plan(run: Run) -> bool:
    """A graph takes no notice of bounds, and needs dense beliefs."""
    is_bounded = any(np.isfinite(bound).any() for bound in run.bounds)
    return isinstance(run.model, FiniteModel) and World.fits(run.model) and not is_bounded


def find_controller(objective: Objective) -> str:
    """Search among graphs, and then let gradients find what randomness adds."""
    run = objective.run
    run.bounds = np.array([-np.inf]), np.array([np.inf])  # for any number of parameters
    rounds = _Rounds(objective)
    try:
        rounds.run_all()
        reason = CONVERGED
    except Stop as stop:
        reason = str(stop)
        rounds.publish()
    if (
        rounds.search is None
        or rounds.search.cramped
        or rounds.fragile
        or not rounds.published
        or reason != CONVERGED
    ):
        _polish(objective, rounds.start)
    earned = objective.best.steady.average_reward
    if (
        reason == CONVERGED
        and rounds.shake == _GENTLE
        and rounds.search
        and _falls_short(rounds.search, earned)
    ):
        run.keep({"shake": np.array(_ROUGH)})
        return find_controller(objective)
    return reason


class _Rounds:
    """Rounds of ever more effort and ever less discount. The best graph of each becomes a controller."""

    def __init__(self, objective: Objective) -> None:
        self._objective, self._run = objective, objective.run
        assert isinstance(self._run.candidate, Controller)
        assert isinstance(self._run.model, FiniteModel)
        self.start, self._model = self._run.candidate, self._run.model
        share = _SHARES[not self.start.grows and self.start.n_parameters <= _POLISHED_PARAMETERS]
        self._seconds = max(self._run.seconds_left, 0)
        self._steps, self._deadline = share * self._run.steps, time.perf_counter() + share * self._seconds
        self._most_nodes = self._affordable_nodes() if self.start.grows else self.start.nodes
        self.search: Search | None = None
        self.published = self.fragile = False
        self.shake = float(self._run.state.get("shake", 0))
        self._latest: Graph | None = None

    def run_all(self) -> None:
        state, idle = self._run.state, 0
        number, effort = state.get("round", np.zeros(2, int)).tolist()
        while idle < _IDLE_ROUNDS or number < _FEWEST_ROUNDS:
            began, search = time.perf_counter(), self._search_for(number)
            search.most_nodes, search.on_state = self._most_nodes, partial(self._keep, number, effort)
            if not ("round" in state and search.resume(state)):
                for _ in range(_PASSES):
                    search.plan(effort)
                search.draw()
            state = {}
            if not self.published:  # so that even a short run has something to show
                self.publish()
            search.regrow()
            idle = 0 if self.publish() else idle + 1
            if self.fragile and not self.shake:
                self.shake, idle = _GENTLE, 0
            now = time.perf_counter()
            number, effort = number + 1, effort + (4 * (now - began) < self._deadline - now)

    def publish(self) -> bool:
        """Solve the best graph as a controller, and take it if it is the best yet. Returns if by much."""
        search, objective = self.search, self._objective
        if search is None or search.best is None or search.best is self._latest:
            return False
        self._latest, began = search.best, time.perf_counter()
        with suppress(ConvergenceError):
            controller = controller_of(search.best, self.start)
            trial = objective.solve(controller)
            self._allow_for(time.perf_counter() - began, controller.nodes)
            self.fragile = _falls_short(search, trial.steady.average_reward)
            rival = objective.best.candidate
            assert isinstance(rival, Controller)
            dearer = search.cost(controller.nodes) - search.cost(rival.nodes)
            lead = (trial.gain - objective.best.gain) / search.world.scale - dearer
            if lead > 0 and trial.gain > 0:
                objective.accept(trial)
                self.published = True
                return lead > _PROGRESS * search.stake
        return False

    def _keep(self, number: int, effort: int, state: Arrays) -> None:
        self._run.keep(state | {"round": np.array([number, effort]), "shake": np.array(self.shake)})

    def _allow_for(self, seconds: float, nodes: int) -> None:
        """Keep time for a last solve, after one of this many nodes took this long."""
        self._deadline = min(self._deadline, self._run.deadline - 2.5 * seconds)
        if self.start.grows and (room := _SOLVE_SHARE * self._seconds / seconds) < 4:
            self._most_nodes = min(self._most_nodes, int(nodes * max(1, room**0.5)))

    def _search_for(self, number: int) -> Search:
        leak, old = _LEAKS[min(number, len(_LEAKS) - 1)], self.search
        if (
            old is not None
            and max(leak, old.world.own_leak) == old.world.leak
            and old.world.shake == self.shake
        ):
            return old
        world = World(self._model, leak, self._tick, self.shake)
        search = Search(world, self._run.rng, self._most_nodes, self.start.grows)
        answer = self._objective.best.candidate
        assert isinstance(answer, Controller)
        search.begin_with(graph_of(answer, world))
        if old is not None and old.best is not None:
            search.begin_with(old.best.within(world))
        self.search = search
        return search

    def _tick(self, steps: int) -> None:
        if steps and self._run.steps_taken + steps > self._steps:
            raise Stop(OUT_OF_STEPS)
        if time.perf_counter() >= self._deadline:
            raise Stop(OUT_OF_TIME)
        if steps:
            self._run.spend(steps)

    def _affordable_nodes(self) -> int:
        model, wiring = self._model, wiring_of(self._model)
        seconds = math.ceil(min(self._seconds, _MOST_SECONDS))
        squares = [_MOST_PARAMETERS / model.n_observations, _PRODUCTS * seconds / wiring.seen.nnz]
        if model.restart is None or model.restart.min() < _LEAKS[-2]:
            squares.append(_ENTRIES * seconds / min(wiring.move.nnz, model.n_states**2))
        return max(self.start.nodes, int(math.sqrt(min(squares))))


def _falls_short(search: Search, reward: float) -> bool:
    """Whether the best graph counts on never slipping: a softmax's slips, however rare, add up for ever."""
    world = search.world
    if world.own_leak > 0 or world.leak > _LONG_RUN or search.best is None:
        return False
    return search.best.value - (reward - world.centre) / world.scale > _SHORTFALL * search.stake


def _polish(objective: Objective, start: Controller) -> None:
    """With too few nodes for the best graph, random choices stand in for memory."""
    best, rng = objective.best.candidate, objective.run.rng
    assert isinstance(best, Controller)
    if best.n_parameters > _POLISHED_PARAMETERS:
        return
    objective.margin = _WORTH_BLURRING
    starts = [
        np.concatenate([np.log(table + blur / table.shape[1]).ravel() for table in best.tables])
        for blur in (0.01, 0.2)
    ]
    if not start.grows:
        starts += [start.theta, *rng.standard_normal((_RANDOM_STARTS, best.n_parameters))]
    for theta in starts:
        if (trial := objective.moved(best, theta)) is not None:
            improve_rows(objective, climb(objective, trial, 3 * SHORT_ROUND))
    with suppress(ConvergenceError):
        ascend(objective, objective.best)
