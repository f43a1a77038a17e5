"""The largest sizes that steadygrad takes. Each is refused before anything of that size is allocated."""

from .errors import ModelError

STATES = 50_000_000
ACTIONS = 1_000_000
OBSERVATIONS = 50_000_000
NONZEROS = 200_000_000
DENSE_ENTRIES = 800_000_000
PARAMETERS = 50_000_000
#: With a beta. Without one, a stream keeps six times as many sums for each.
STREAM_PARAMETERS = 2_500_000
LAYERS = 1000
#: Of a Gaussian policy, in size. Beyond it, scores leave the range of single precision.
LOG_SCALE = 40
POLICY_BYTES = 8_000_000_000
STEPS = 10**18
PATH_STEPS = 200_000_000
CHAINS = 1_000_000
#: Numbers in a `Simulator`'s state, observation or action.
SIMULATOR_STATE = 10_000
THREADS = 4096
FILE_BYTES = 1_000_000_000
#: The most that an exact solve spends on one factorisation: 8 GB, and some minutes.
FACTOR_ENTRIES = 1_000_000_000
FACTOR_FLOPS = 10**13


def check_size(what: str, size: float, limit: int, remedy: str = "Use a smaller model.") -> None:
    """Refuse `size` of `what` (a plural noun) if it is over `limit`."""
    if size > limit:
        count = f"{size:,.0f}" if size < 1e30 else "More than 1e30"
        raise ModelError(f"{count} {what} are over the limit of {limit:,}. {remedy}")
