"""Optional packages, imported only when used."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, which comes with the extra steadygrad[{extra}]. "
            f'In a checkout, run: pip install ".[{extra}]"'
        ) from error
