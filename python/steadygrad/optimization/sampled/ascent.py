"""What the methods that step between batches share: reading, recording, pacing and stopping."""

from ..candidates import Candidate, theta_of
from ..run import Run
from .bearing import Bearing, bearing_of
from .exploration import Exploration
from .geometry import Geometry, Metric
from .moves import free_to_move
from .pace import Pace
from .reading import Reading
from .summit import Summit
from .walk import Diverged, Walk

#: A budget is cut into at least this many batches.
_FEWEST_BATCHES = 40


class Ascent:
    def __init__(self, run: Run, start: Candidate, *, with_critic: bool) -> None:
        state = run.state if start is run.candidate else {}
        self.run, self.walk, self.pace = run, Walk(run, start, with_critic), Pace.restored(state)
        self._last = start
        if not state:
            self.pace.fit_into(self.budget() / _FEWEST_BATCHES / self.walk.lanes)
        self._geometry = Geometry(run.rng, state.get("mattered"))
        self._summit, self._exploration = Summit(run), Exploration()

    def look(self, candidate: Candidate) -> tuple[Reading, Metric, Bearing]:
        """Read until there is a direction. Where `candidate` diverges, the reading is of the one before."""
        run, walk, pace = self.run, self.walk, self.pace
        while True:
            try:
                reading = walk.read(
                    candidate, min(pace.steps(walk.lanes), self.budget() / _FEWEST_BATCHES), pace.horizons
                )
            except Diverged:
                if not walk.can_shorten and candidate is self._last:
                    raise
                if not walk.can_shorten:
                    candidate, pace.radius = self._last, pace.radius / 2
                continue
            self._last, metric = candidate, self._geometry.metric(reading)
            if reading.cycles:
                run.record(candidate, reading.reward, reading.stderr, pace.stored() | self._geometry.stored())
            self._summit.see(reading)
            if not reading.is_flat:
                reading = self._exploration.encouraged(
                    reading, min(1.0, walk.affordable() / run.steps_taken) ** 2
                )
                free = free_to_move(theta_of(candidate), reading.gradients.sum(axis=(0, 1)), run.bounds)
                if (bearing := bearing_of(reading, metric, free)) is not None:
                    pace.learn(bearing, reading, run.steps_in_all, walk.lanes)
                    return reading, metric, bearing
            pace.search_on(reading.steps, run.steps_in_all)

    def budget(self) -> float:
        """The steps of the whole run, as far as they can be foreseen."""
        return self.run.steps_in_all + self.walk.affordable()
