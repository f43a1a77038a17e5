"""Results that print as a short table, in a terminal or a notebook, and convert to JSON."""

from .digits import with_error
from .readable import Readable
from .summary import Summary

__all__ = ["Readable", "Summary", "with_error"]
