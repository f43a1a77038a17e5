"""Random files, against dense arrays to which each entry is applied in turn."""

from unittest import mock

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose


class File:
    """Writes a file, and keeps beside it the arrays that the file means."""

    def __init__(self, rng, actions, states, observations):
        self.rng, self.start = rng, np.full(states, 1 / states)
        self.lines = [f"values: reward states: {states} actions: {actions}"]
        self.arrays = {"T": np.zeros((actions, states, states)), "R": np.zeros((actions, states, states))}
        if observations:
            self.lines.append(f"observations: {observations}")
            self.arrays["O"] = np.zeros((actions, states, observations))
            self.arrays["R"] = np.zeros((actions, states, states, observations))
        if states > 1 and rng.random() < 0.7:
            self.start = rng.multinomial(2, self.start) / 2
            self.lines.append("start: " + " ".join(map(str, self.start)))

    def write(self, letter, indices, values, word=None):
        text = word or " ".join(map(str, np.ravel(values)))
        self.lines.append(f"{letter}: {' : '.join(map(str, indices))} {text}")
        self.arrays[letter][tuple(slice(None) if index == "*" else index for index in indices)] = values

    def write_at_random(self):
        letter = self.rng.choice(list(self.arrays))
        shape = self.arrays[letter].shape
        given = self.rng.choice([len(shape) - 2, len(shape) - 1, len(shape), len(shape)])
        indices = ["*" if self.rng.random() < 0.4 else self.rng.integers(size) for size in shape[:given]]
        choices = [0, 0, 1, -2.5, 7] if letter == "R" else [0, 0, 0, 0.125, 0.25]
        forms = [(self.rng.choice(choices, shape[given:]), None)]
        if letter != "R" and given < 3:
            forms.append((1 / shape[-1], "uniform"))
        if letter == "T" and given < 3:
            forms.append((np.eye(shape[-1]), "identity") if given == 1 else (self.start, "reset"))
        self.write(letter, indices, *forms[self.rng.integers(len(forms))])

    def mend_rows(self):
        """Make each row sum to 1 by changing as few cells as it takes, so that the others still show."""
        for letter in sorted(self.arrays.keys() - {"R"}):
            for place in np.ndindex(self.arrays[letter].shape[:2]):
                row = self.arrays[letter][place]
                for column in self.rng.permutation(len(row)):
                    if abs(row.sum() - 1) > 1e-14:
                        self.write(letter, [*place, column], max(0.0, round(1 - row.sum() + row[column], 15)))


@settings(max_examples=300)
@given(st.integers(0, 2**32), st.integers(1, 3), st.integers(1, 4), st.integers(0, 3), st.integers(0, 30))
def test_against_dense_arrays(load_text, dense, seed, actions, states, observations, entries):
    file = File(np.random.default_rng(seed), actions, states, observations)
    for _ in range(entries):
        file.write_at_random()
    file.mend_rows()
    with (
        mock.patch("steadygrad.cassandra.distributions.ROWS_AT_ONCE", 5),
        mock.patch("steadygrad.cassandra.rewards.CELLS_AT_ONCE", 1 + seed % 20),
    ):
        transitions, seen, rewards = dense(load_text("\n".join(file.lines)))
    paid = file.arrays["R"]
    if observations:
        assert_allclose(seen, file.arrays["O"], atol=1e-13)
        paid = np.einsum("ajy,aijy->aij", file.arrays["O"], paid)
    assert_allclose(transitions, file.arrays["T"], atol=1e-13)
    assert_allclose(rewards, (file.arrays["T"] * paid).sum(axis=2), atol=1e-12)
