"""The two errors that steadygrad raises."""


class ModelError(ValueError):
    """A bad file, matrix or argument, or a broken assumption."""


class ConvergenceError(RuntimeError):
    """A solve whose result cannot be trusted."""
