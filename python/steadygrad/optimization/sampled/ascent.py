"""What the methods that step between batches share: reading, recording, pacing and stopping."""

from ..candidates import Candidate, theta_of
from ..run import Run
from .bearing import Bearing, bearing_of
from .exploration import Exploration
from .geometry import Geometry, Metric
from .moves import free_to_move
from .pace import Pace
from .peak import Peak
from .reading import Reading
from .summit import Summit
from .walk import Diverged, Walk

#: A budget is cut into at least this many batches.
_FEWEST_BATCHES = 40


class Ascent:
    """`runaways` counts the times that the chains ran away."""

    def __init__(self, run: Run, start: Candidate, *, with_critic: bool) -> None:
        state = run.state if start is run.candidate else {}
        self.run, self.walk, self.pace = run, Walk(run, start, with_critic), Pace.restored(state)
        #: The latest candidate that was read, and the one at which its chains started.
        self._last = self._origin = start
        self.runaways = 0
        if not state:
            self.pace.fit_into(self.budget() / _FEWEST_BATCHES / self.walk.lanes)
        self._geometry = Geometry(run.rng, state.get("mattered"))
        self._summit, self._exploration, self._peak = Summit(run), Exploration(), Peak()

    def look(self, candidate: Candidate) -> tuple[Reading, Metric, Bearing]:
        """Read until there is a direction. Where `candidate` fails, the reading is of an earlier one."""
        run, walk, pace = self.run, self.walk, self.pace
        while True:
            try:
                reading = walk.read(
                    candidate, min(pace.steps(walk.lanes), self.budget() / _FEWEST_BATCHES), pace.horizons
                )
            except Diverged:
                if (fallback := self._fallback(candidate)) is None:
                    raise
                candidate = self._origin = fallback
                self.runaways += 1
                continue
            self._last, metric = candidate, self._geometry.metric(reading)
            if reading.cycles:
                run.record(candidate, reading.reward, reading.stderr, pace.stored() | self._geometry.stored())
            self._summit.see(reading)
            if self._peak.is_far_above(reading):
                candidate = self._retreat() or candidate
                continue
            if self._peak.see(reading):
                run.peak = candidate
            if reading.is_short:
                self._origin = candidate
            if not reading.is_flat:
                reading = self._exploration.encouraged(
                    reading, metric, min(1.0, walk.affordable() / run.steps_taken) ** 2
                )
                free = free_to_move(theta_of(candidate), reading.gradients.sum(axis=(0, 1)), run.bounds)
                if (bearing := bearing_of(reading, metric, free)) is not None:
                    pace.learn(bearing, reading, run.steps_in_all, walk.lanes)
                    return reading, metric, bearing
            pace.search_on(reading.steps, run.steps_in_all)

    def budget(self) -> float:
        """The steps of the whole run, as far as they can be foreseen."""
        return self.run.steps_in_all + self.walk.affordable()

    def _retreat(self) -> Candidate | None:
        if (peak := self._peak.take()) is not None:
            self.pace.radius /= 2
            self.walk.leash.release()
        return peak

    def _fallback(self, candidate: Candidate) -> Candidate | None:
        """What to read next, now that the chains ran away under `candidate`."""
        if (peak := self._retreat()) is not None:
            return peak
        if not self.walk.leash.is_on:  # the steps since then were taken on a growing backlog
            return self._origin
        if self.walk.leash.can_tighten:
            return candidate
        self.pace.radius /= 2
        return None if candidate is self._last else self._last
