"""Runs that are interrupted, killed and resumed, and files that must not be overwritten."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import steadygrad as sg
from steadygrad.optimization.graphs import search
from steadygrad.optimization.optimize import METHODS
from support import random_pomdp

#: Dies without unwinding, as under `kill -9`, at its tenth step.
DOOMED = """
import os, sys
import steadygrad as sg
from steadygrad.optimization import run

run._CHECKPOINT_SECONDS, spend = 0, run.Run.spend
run.Run.spend = lambda self, steps: os._exit(9) if self.steps_taken >= 10 else spend(self, steps)
sg.optimize(sg.problems.three_state(), checkpoint=sys.argv[1])
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run_0.95"


def chain(price=1 / 9):
    def machine(theta):
        return np.array([[0, 1], [theta[0], 0]]), np.array([1, 0]) - price * theta[0]

    return sg.MarkovChain.from_function(machine, [0.1], continuous=True)


def test_a_killed_run_resumes(path):
    assert subprocess.run([sys.executable, "-c", DOOMED, path], check=False).returncode == 9
    model = sg.problems.three_state()
    left_at = sg.exact(model, sg.load_policy(path)).average_reward
    assert left_at > 0.7
    assert sg.optimize(model, checkpoint=path, steps=1).average_reward == left_at
    fit = sg.optimize(model, checkpoint=path, steps=500)
    assert fit.average_reward == pytest.approx(0.8, abs=1e-6)
    assert fit.history.average_reward[0] == pytest.approx(0.5)
    assert (np.diff(fit.history.steps) >= 0).all()
    assert (np.diff(fit.history.average_reward) >= 0).all()


def test_ctrl_c_keeps_the_methods_own_state(path, monkeypatch):
    def counting(run):
        count = run.state.get("count", 0) + 1
        run.spend(5)
        run.record(run.candidate.with_theta([count, 0]), 0.5, 0.1, {"count": np.array(count)})
        if count == 1:
            raise KeyboardInterrupt
        return "done"

    monkeypatch.setitem(METHODS, "counting", counting)
    model = sg.POMDP(np.ones((2, 1, 1)), [[1, 0]])
    with pytest.raises(KeyboardInterrupt):
        sg.optimize(model, method="counting", checkpoint=path)
    fit = sg.optimize(model, method="counting", checkpoint=path)
    assert (fit.theta[0], fit.steps) == (2, 10)


def test_a_chain_resumes(path):
    path.touch()
    first = sg.optimize(chain(), checkpoint=path, steps=3)
    assert_array_equal(sg.optimize(chain(), checkpoint=path, steps=1).theta, first.theta)
    assert sg.optimize(chain(), checkpoint=path, steps=200).theta == pytest.approx([2], rel=1e-4)
    with pytest.raises(sg.ModelError, match="another model"):
        sg.optimize(chain(price=0.2), checkpoint=path)


def test_a_growing_controller_resumes_at_its_new_size(path):
    model = random_pomdp(2).discounted(0.9)
    first = sg.optimize(model, sg.policies.Controller(model), checkpoint=path, steps=30, seed=0)
    second = sg.optimize(model, sg.policies.Controller(model), checkpoint=path, steps=30, seed=0)
    assert first.nodes != 4
    assert second.average_reward >= first.average_reward
    assert second.steps > first.steps


@pytest.mark.parametrize(
    ("model", "build", "message"),
    [
        (random_pomdp(2), sg.policies.Tabular, "another model"),
        (random_pomdp(1, actions=2), sg.policies.Tabular, "another model"),
        (random_pomdp(1).discounted(0.9), sg.policies.Tabular, "another model"),
        (random_pomdp(1), sg.policies.Linear, "another policy"),
        (random_pomdp(1), lambda model: sg.policies.Tabular(model, mask=np.eye(2, 3) == 0), "another policy"),
        (chain(), lambda model: None, "another model"),
    ],
)
def test_the_checkpoint_of_another_run_is_left_untouched(path, model, build, message):
    sg.optimize(random_pomdp(1), checkpoint=path, steps=3)
    before = path.read_bytes()
    with pytest.raises(sg.ModelError, match=message):
        sg.optimize(model, build(model), checkpoint=path)
    assert path.read_bytes() == before


def test_other_files_are_left_untouched(path):
    model = random_pomdp(1)
    model.default_policy().save(path)
    for contents, message in ((path.read_bytes(), "not a checkpoint"), (b"notes", "damaged")):
        path.write_bytes(contents)
        with pytest.raises(sg.ModelError, match=message):
            sg.optimize(model, checkpoint=path)
        assert path.read_bytes() == contents


def test_a_path_that_cannot_be_written_is_refused_before_the_run(path, monkeypatch):
    monkeypatch.setitem(METHODS, "exact", pytest.fail)
    with pytest.raises(sg.ModelError, match="Cannot write"):
        sg.optimize(random_pomdp(1), checkpoint=path / "run")


def queue(arrival=0.48, fee=3.0):
    def step(jobs, admit, rng):
        if rng.random() >= arrival:
            return max(jobs - 1, 0), -0.1 * jobs
        return min(jobs + admit, 5), fee * admit

    return sg.Simulator(step, 0, n_actions=2, n_observations=6, compile=False)


def lake(name="FrozenLake-v1", **options):
    pytest.importorskip("gymnasium")
    return sg.from_gymnasium(name, **options)


@pytest.mark.parametrize(
    ("build", "same", "change"),
    [
        (queue, {"fee": 3}, {"arrival": 0.49}),
        (queue, {}, {"fee": 3.001}),
        (sg.problems.cart_pole, {"force": 10}, {"force": 10.0000001}),
        (lake, {"num_envs": 2, "render_mode": "ansi"}, {"is_slippery": False}),
        (lake, {}, {"objective": "average"}),
    ],
)
def test_a_simulator_resumes_only_if_it_is_unchanged(path, build, same, change):
    first = sg.optimize(build(), checkpoint=path, steps=2000, seed=0)
    with pytest.raises(sg.ModelError, match="another model"):
        sg.optimize(build(**change), checkpoint=path, steps=2000)
    assert sg.optimize(build(**same), checkpoint=path, steps=2000, seed=0).steps > first.steps


def test_pruning_goes_on_from_the_graph_that_it_had_reached(path, monkeypatch):
    even, heard = np.full((2, 2), 0.5), [[0.65, 0.35], [0.35, 0.65]]
    model = sg.POMDP([np.eye(2), even, even], [[-0.1, -100, 10], [-0.1, 10, -100]], [heard, even, even])
    sizes, pruned = [], search.pruned

    def interrupted(graph, size):
        sizes.append(len(graph))
        if len(sizes) in (2, 3):
            raise KeyboardInterrupt
        return pruned(graph, size)

    monkeypatch.setattr(search, "pruned", interrupted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            sg.optimize(model, sg.policies.Controller(model, 1), checkpoint=path, steps=500, seed=0)
        monkeypatch.setattr(search.Search, "plan", pytest.fail)
    assert sizes[0] > sizes[1] == sizes[2]


@pytest.mark.parametrize("seed", range(5))
def test_the_verdict_outlasts_an_episode_when_the_budget_is_spent(seed):
    fit = sg.optimize(sg.from_gymnasium("CartPole-v1"), steps=20_000, seed=seed)
    assert 8 <= fit.average_reward <= 500


def test_bounds_that_leave_out_the_resumed_parameters_blame_the_checkpoint(path):
    moves = {"fail": [[0, 1], [0, 0]], "repair": [[0, 0], [1, 0]]}
    chain = sg.MarkovChain.from_rates({"fail": 1.0, "repair": 1.0}, moves, [1, 0])
    sg.optimize(chain, bounds=(1, 3), checkpoint=path)
    with pytest.raises(sg.ModelError, match="repair resumes from the checkpoint at 3"):
        sg.optimize(chain, bounds=(1, 2), checkpoint=path)
