"""Cassandra's .pomdp and .mdp files.

`source` cuts a file into statements, which `header` and `entries` read. The entries go into a `Table` as
they were written, wildcards and all; `distributions` and `rewards` then work out only the cells that matter.
"""

from .loader import load

__all__ = ["load"]
