"""The fuzzers' seeds stay valid, and their targets tell a fault from a refusal."""

import pytest

import steadygrad as sg
from fuzz.targets import TARGETS


@pytest.mark.parametrize(("name", "load"), [("model", sg.load), ("policy", sg.load_policy)])
def test_seeds_load_whole_and_are_no_fault_when_cut_short(name, load, tmp_path):
    target, seeds, _ = TARGETS[name]
    for seed in seeds():
        target(seed[: len(seed) // 2], tmp_path / "input")
        target(seed, tmp_path / "input")
        load(tmp_path / "input")


def test_running_out_of_memory_is_a_fault_even_if_it_is_reported_as_damage(tmp_path, monkeypatch):
    def exhausted(*_, **__):
        raise MemoryError

    target, seeds, _ = TARGETS["policy"]
    monkeypatch.setattr("numpy.lib.format.read_array", exhausted)
    with pytest.raises(sg.ModelError):
        target(seeds()[0], tmp_path / "input")
