"""What a policy sees and what it chooses."""

from dataclasses import KW_ONLY, dataclass

from . import arguments, limits
from .arguments import Names
from .errors import ModelError


@dataclass(frozen=True)
class Spaces:
    """Finite observations and actions by their count, vector ones by their size.

    `Spaces(5, 2)` has five observations and two actions; `Spaces(observation_size=4, n_actions=2)` has
    vectors of four numbers in place of the five.
    """

    n_observations: int | None = None
    n_actions: int | None = None
    _: KW_ONLY
    observation_size: int | None = None
    action_size: int | None = None
    observation_names: Names = None
    action_names: Names = None

    def __post_init__(self) -> None:
        for kind, limit in (("observation", limits.OBSERVATIONS), ("action", limits.ACTIONS)):
            given = [field for field in (f"n_{kind}s", f"{kind}_size") if getattr(self, field) is not None]
            if len(given) != 1:
                raise ModelError(f"Give either n_{kind}s, for finite {kind}s, or {kind}_size, for vectors.")
            count = arguments.whole_number(given[0], getattr(self, given[0]), 1, limit)
            labels = arguments.names(f"{kind}_names", getattr(self, f"{kind}_names"), count)
            object.__setattr__(self, given[0], count)
            object.__setattr__(self, f"{kind}_names", labels)

    def __str__(self) -> str:
        seen = f"{self.n_observations} observations" if self.n_observations else None
        chosen = f"{self.n_actions} actions" if self.n_actions else None
        return (
            f"{seen or f'observations of size {self.observation_size}'} and "
            f"{chosen or f'actions of size {self.action_size}'}"
        )

    @property
    def finite(self) -> bool:
        """Whether both observations and actions are, so that a policy is a table."""
        return self.n_observations is not None and self.n_actions is not None

    def fits(self, other: Spaces) -> bool:
        """Whether a policy for these spaces works in the other, names aside."""
        return str(self) == str(other)


def spaces_of(model: object) -> Spaces:
    """The spaces of a model, or `model` itself if it is a `Spaces`."""
    spaces = getattr(model, "spaces", model)
    if not isinstance(spaces, Spaces):
        raise ModelError(
            f"A policy needs a model with actions, or sg.Spaces(...), not {type(model).__name__}."
        )
    return spaces
