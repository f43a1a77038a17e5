"""The default estimator: counts where states recur, whole episodes where they end, or a ladder of traces."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..sampling.memory import memory_of
from ..sampling.runs import Runner, Sample
from ..sampling.scoring import Scoring
from ..sampling.simulated import SimulatedSystem
from ..sampling.system import System
from ..sampling.totals import Channels
from ..sampling.workers import Job, Threads
from . import ladder
from .counts import Edges, from_counts
from .episodic import WholeEpisodes
from .result import Estimate, cut_short
from .tallies import Tallies
from .unseen import mark_unknown
from .walls import WALLED_IN, is_walled_in

#: A table of values is biased by about one over the visits to a state.
_VISITS_PER_STATE = 30
_FEWEST_EDGES, _MOST_EDGES = 1 << 18, 1 << 21
_LONGEST_TALLY_PILOT = 1 << 20
#: A tally has this many times the edges that its pilot met, up to a limit.
_SPARE_ROOM, _MOST_TALLIED = 16, 1 << 18
_NEGLIGIBLE = 1e-5
_PILOT_SHARE = 16
_SURVEY_SHARE = 32
_SMALLEST_PILOT = 64
#: The ladder's horizons, as multiples of the one that the pilot suggests.
_RUNGS = float(ladder.RATIO) ** np.arange(-2, 3)


@dataclass
class TrueGradient:
    """Estimates the true gradient. What one run learns of the system's memory shapes the next."""

    system: System
    memory: float | None = None
    episode_length: float = 0.0
    #: None where the system has no episodes, or they proved too long.
    episodes: WholeEpisodes | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        if isinstance(self.system, SimulatedSystem) and self.system.model.episodic:
            self.episodes = WholeEpisodes(self.system)

    def __call__(self, runner: Runner, steps: int) -> Estimate:
        job = Job(self.system, "edge_sampler", int(np.clip(steps // 16, _FEWEST_EDGES, _MOST_EDGES)))
        if job.sampler is not None and job.sampler.nodes * _VISITS_PER_STATE <= steps:
            return self._by_counts(runner, job, steps)
        before = runner.steps_taken
        if result := self._by_episodes(runner, steps):
            return result
        if self.system.has_whole_state and (room := self._room_for_edges(runner, steps)):
            return self._by_tally(runner, room, steps - (runner.steps_taken - before))
        return self._by_ladder(runner, steps - (runner.steps_taken - before))

    def _by_counts(self, runner: Runner, job: Job, steps: int) -> Estimate:
        channels = Channels(Scoring(str), (0.0,), signal="VISIT")
        # Transition counts hold from any start, so no step is spent on warming up.
        sample = runner.run(job, channels, channels.weighing(), steps, warms_up=False)
        counts = sample.totals.weighed[:, 0]
        seen = np.flatnonzero(counts.any(axis=0))
        (sources, targets, cells), rewards = job.sampler.edges(seen)
        edges = Edges(
            sources,
            targets,
            cells,
            rewards,
            counts if len(seen) == counts.shape[1] else counts.take(seen, axis=1),
        )
        policy = self.system.policy
        memory_cells = 0 if policy is None else sum(table.size for table in policy.tables[:-1])
        result = self._solved(
            edges.in_half_steps(memory_cells) if memory_cells else edges, job.sampler.cells, sample
        )
        if memory_cells:
            result = replace(result, mixing_time=max(1.0, (result.mixing_time or 0) / 2))
        walled = is_walled_in(job.sampler, counts.sum(axis=0), policy is not None)
        return cut_short(result, note=WALLED_IN) if walled else result

    def _by_episodes(self, runner: Runner, steps: int) -> Estimate | None:
        if self.episodes is None or not isinstance(runner.workers, Threads):
            return None
        if (result := self.episodes(runner, steps)) is None:
            self.episodes = None
        return result

    def _room_for_edges(self, runner: Runner, steps: int) -> int:
        """The size of tally that a simulator needs, or 0 if a pilot finds that its states seldom recur."""
        length = min(steps // _SURVEY_SHARE, _LONGEST_TALLY_PILOT)
        if length < max(_SMALLEST_PILOT, runner.chains or 1):
            return 0
        edges, sample = self._tally(runner, min(length, 2 * _MOST_TALLIED // _SPARE_ROOM), length, pilot=True)
        recur = 4 * (edges.sources.max() + 1) <= sample.totals.steps == edges.counts.sum()
        room = _SPARE_ROOM * max(len(edges.cells), 128)
        return room if recur and room <= _MOST_TALLIED else 0

    def _by_tally(self, runner: Runner, room: int, steps: int) -> Estimate:
        edges, sample = self._tally(runner, room, steps)
        assert self.system.policy is not None
        result = self._solved(edges, self.system.policy.tables[0].size, sample)
        # New states that never stop coming are a system that has not settled.
        return result if edges.counts.sum() >= (1 - _NEGLIGIBLE) * sample.totals.steps else cut_short(result)

    def _tally(self, runner: Runner, room: int, steps: int, pilot: bool = False) -> tuple[Edges, Sample]:
        tallies, job = Tallies(), Job(self.system, "tally_sampler", room)
        sample = runner.run(job, tallies, tallies.weighing(baseline=False), steps, pilot, warms_up=False)
        return tallies.edges(sample.totals), sample

    def _solved(self, edges: Edges, n_cells: int, sample: Sample) -> Estimate:
        result, visits = from_counts(edges, self.system.scoring, n_cells)
        return mark_unknown(replace(result, chains=sample.chains), self.system.scoring, visits)

    def _by_ladder(self, runner: Runner, steps: int) -> Estimate:
        system, spent = self.system.surveyed(
            steps // _SURVEY_SHARE, runner.seed, (runner.runs_made + 1 << 32) - 1
        )
        runner.steps_taken += spent
        runner.on_progress(spent)
        steps -= spent
        job = Job(system, "sampler", steps)
        if self.memory is None and steps // _PILOT_SHARE >= max(_SMALLEST_PILOT, runner.chains or 1):
            before = runner.steps_taken
            pilot = self._weigh(runner, job, np.ones(1), steps // _PILOT_SHARE, pilot=True)
            self._learn(pilot)
            steps -= runner.steps_taken - before
        middle = min(
            ladder.least_horizon(self.memory or 1, steps, self.episode_length), max(1.0, steps / 400)
        )
        horizons = np.unique(np.maximum(_RUNGS * 2 ** np.ceil(np.log2(middle)), 1))
        sample = self._weigh(runner, job, horizons, steps)
        memory = self._learn(sample)
        result = ladder.climb(sample.totals, horizons, memory, self.episode_length)
        return mark_unknown(replace(result, chains=sample.chains), self.system.scoring, sample.totals.visits)

    def _learn(self, sample: Sample) -> float:
        """Keep what shapes the next run, and return the memory."""
        self.memory = memory_of(*sample.spectrum())
        self.episode_length = max(sample.totals.episode_length, self.system.wait_for_reward())
        return self.memory

    def _weigh(
        self, runner: Runner, job: Job, horizons: np.ndarray, steps: int, pilot: bool = False
    ) -> Sample:
        channels = Channels(self.system.scoring, ladder.betas_for(horizons), self.system.durations)
        # A network holds its steps while their rewards count, and the top rung outlasts the memory by far.
        negligible = 1e-4 if self.system.scoring.has_cells else 1e-2
        weighing = channels.weighing(spectrum=True, negligible=negligible)
        # A pilot knows nothing yet, so it takes few chains, and long ones.
        mixing_time = steps / 1600 if pilot else self.memory or 1
        return runner.run(job, channels, weighing, steps, pilot, mixing_time=mixing_time)
