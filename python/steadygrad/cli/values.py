"""Numbers as people type them. The verbs check their ranges."""

from contextlib import suppress


def number(text: str) -> int | float:
    """An integer with all of its digits, such as a seed; or else a float, such as 1e8."""
    with suppress(ValueError):
        return int(text)
    return float(text)


def is_number(text: str) -> bool:
    try:
        number(text)
    except ValueError:
        return False
    return True
