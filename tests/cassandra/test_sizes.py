"""Memory follows the file and the non-zeros, and what is too large is refused before it is allocated."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadygrad as sg
from steadygrad import limits
from steadygrad.cassandra.axis import Axis
from steadygrad.cassandra.table import Table, last_writes


@pytest.fixture(autouse=True)
def little_memory(load_text):
    load_text("values: cost states: 1 actions: 1 T: 0 identity")  # imports are not counted
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("states: 2000000000 actions: 2", limits.STATES),
        ("states: 2 actions: 2000000000", limits.ACTIONS),
        ("states: 2 actions: 2 observations: 2000000000", limits.OBSERVATIONS),
        ("states: 1000000 actions: 1000", limits.NONZEROS),
        ("states: 1000000 actions: 100 T: * uniform", limits.NONZEROS),
        ("states: 1000000 actions: 2 T: * : * reset", limits.NONZEROS),
        ("states: 1000000 actions: 2 T: * : * : * 1e-6", limits.NONZEROS),
        ("states: 1000000 actions: 20 observations: 1000000 T: * identity O: * uniform", limits.NONZEROS),
    ],
)
def test_the_limit_is_named(load_text, text, limit):
    with pytest.raises(sg.ModelError, match=f"line 1: .* limit of {limit:,}"):
        load_text(f"values: reward {text}")


def test_a_file_that_is_too_long(load_text, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10)
    with pytest.raises(sg.ModelError, match=r"14 bytes in .* limit of 10"):
        load_text("values: reward")


def test_a_huge_header_with_no_entries(load_text):
    with pytest.raises(sg.ModelError, match="no entry gives the T row"):
        load_text("values: reward states: 50000000 actions: 4")


def test_wildcards_that_are_overwritten_cost_nothing(load_text):
    columns = " ".join(f"T: * : * : {column} 0.001" for column in range(1000))
    zeros = " ".join(f"T: * : * : {column} 0" for column in range(1, 1000))
    model = load_text(
        f"values: reward states: 100000 actions: 1 observations: 100000 T: * uniform {columns} "
        f"T: * : * : * 0 T: * : * : 0 1 {zeros} O: * uniform O: * : * : * 0 O: * : * : 7 1 "
        "R: * : * : * : * 1 R: * : 5 : * : 7 3 R: * : * : * : 8 9"
    )
    assert model.transition_rows.nnz == model.observation_rows.nnz == 100_000
    assert_array_equal(model.transition_rewards[3:7], [1, 1, 3, 1])


def test_rewards_by_observation_need_no_array_of_four_axes(load_text):
    model = load_text(
        "values: reward states: 500 actions: 1 observations: 500 T: 0 uniform O: 0 uniform "
        "R: * : * : * : 3 1000"
    )
    assert_allclose(model.transition_rewards, 2)


def test_more_reward_cells_than_an_integer_can_number():
    table = Table("R", [Axis("index", 2**22)] * 4)
    table.write(0, [1, 0, 0, 0], 5.0)  # in 64 bits, this cell's number would wrap around to 0
    assert_array_equal(last_writes(table.layers, np.array([[0, 1], [0, 0], [0, 0], [0, 0]]))[1], [0, 5])
