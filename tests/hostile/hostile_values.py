"""Values that a caller may pass by mistake."""

import math

import numpy as np
import scipy.sparse as sp


def _returning(value):
    return lambda *_, **__: value


def _damaged(layout, **parts):
    matrix = sp.csr_array(np.full((2, 2), 0.5)).asformat(layout)
    for name, part in parts.items():
        setattr(matrix, name, part)
    return matrix


def anywhere():
    """By name. They are made afresh, since a call may use up an iterator."""
    sparse = {
        "a column out of range": _damaged("csr", indices=np.array([0, 10**9, 0, -5], np.int32)),
        "row starts that fall": _damaged("csr", indptr=np.array([0, 9, 4], np.int32)),
        "too few values": _damaged("csc", data=np.ones(1)),
        "a coordinate out of range": _damaged("coo", coords=(np.array([0, 0, 1, 10**9]), np.arange(4) % 2)),
        "a sparse NaN": sp.csr_array([[math.nan, 1], [0, 1]]),
        "a vast sparse shape": sp.coo_array((10**10, 10**10)),
        "an empty sparse matrix": sp.csr_array((2, 2)),
    }
    simple = [
        *(None, True, "", "text", "a\0b", b"\xff", "\ud800", 1j, ...),
        *(0, -1, 0.5, 7, 2**31, 2**63, 10**30, 1e300, -1e300, 5e-324, math.nan, math.inf, -math.inf),
        *([], [[]], {}, [None], ["a", "b"], [[1], [1, 2]], [0, 0], [-1, 2], {"a": None}, {1: 2}, {0.5}),
        *([math.nan, 1], [math.inf, 1], [1e308, -1e308], [2**63, 2**63], np.float32("nan"), np.array(0.5)),
    ]
    return {
        **{ascii(value): value for value in simple},
        **sparse,
        **{f"a list of two with {name}": [matrix, matrix] for name, matrix in sparse.items()},
        **{f"ones{shape}": np.ones(shape) for shape in [(0, 2), (3,), (2, 2), (2, 3), (2, 2, 2), (1,) * 5]},
        **{
            f"a function returning {value!r}": _returning(value)
            for value in (None, "a", math.nan, (1, 2), [])
        },
        "10**400": 10**400,
        "[10**400] * 2": [10**400] * 2,
        "an object": object(),
        "an object array": np.array([None, [1]], dtype=object),
        "a text array": np.array(["0.5", "x"]),
        "a record array": np.zeros(2, "f8,i4"),
        "an iterator": iter([0.5, 0.5]),
        "a vast range": range(10**15),
        "a vast view": np.broadcast_to(0.5, (10**6, 10**6)),
    }


def near(valid):
    """Numeric arrays of the right shape with wrong contents, and containers with one wrong item."""
    wrong = {"NaN": math.nan, "infinity": math.inf, "1e308": 1e308, "-1e308": -1e308, "1e30": 1e30, "0": 0}
    items = wrong | {"None": None, "text": "x", "-1": -1, "a matrix": np.ones((3, 3))}
    if isinstance(valid, np.ndarray):
        last = np.arange(valid.size).reshape(valid.shape) == valid.size - 1
        return {f"all {name}": np.full(valid.shape, value) for name, value in wrong.items()} | {
            f"one {name}": np.where(last, value, valid) for name, value in wrong.items()
        }
    if isinstance(valid, dict):
        return {f"an item {name}": valid | {next(iter(valid)): item} for name, item in items.items()}
    if isinstance(valid, list | tuple):
        return {f"an item {name}": [*valid[:-1], item] for name, item in items.items()}
    return {}
