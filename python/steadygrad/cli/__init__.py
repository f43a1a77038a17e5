"""The command line.

Each command is a module with `add_arguments(parser)` and `run(options)`, listed in `program.COMMANDS`.
They reach the library through the lazy names of `steadygrad`, so that `--help` loads neither NumPy nor SciPy.
"""

from .program import main

__all__ = ["main"]
