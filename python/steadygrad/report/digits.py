"""Numbers with as many digits as they deserve."""

import math

DOUBLE_DIGITS = 15


def with_error(value: float, stderr: float) -> str:
    """`value ± stderr`, with two digits of the error, and the value rounded to the same place."""
    if not (math.isfinite(value) and 0 < stderr < math.inf):
        return f"{value:.6g} ± {stderr:.2g}"
    leading = _exponent(max(abs(value), stderr))
    last = _exponent(stderr) - 1
    if leading - last >= DOUBLE_DIGITS:  # the error is no more than rounding
        return f"{value:.12g} ± {stderr:.2g}"
    if -5 <= leading <= 8:
        decimals = max(0, -last)
        return f"{value:z.{decimals}f} ± {stderr:.{decimals}f}"
    return f"{value:z.{max(0, _exponent(abs(value)) - last)}e} ± {stderr:.1e}"


def _exponent(size: float) -> int:
    """The power of ten of the first digit, after rounding to two digits."""
    return int(f"{size:.1e}".partition("e")[2]) if size else -400
