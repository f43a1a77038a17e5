"""`steadygrad optimize`."""

import json

import pytest

import steadygrad as sg
from steadygrad.cli import main

HEADER = "values: reward states: left right actions: a b "
# Each action leaves one state, and is paid for it. Alternating earns 1, and a coin 1/2.
STEPS = " T: a : * : right 1 T: b : * : left 1 "


@pytest.fixture(autouse=True)
def among_the_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blind = "observations: dark" + STEPS + "O: * : * : dark 1 R: a : left : * : * 1 R: b : right : * : * 1"
    (tmp_path / "blind.pomdp").write_text(HEADER + blind)
    (tmp_path / "seen.mdp").write_text(HEADER + STEPS + "R: a : left : * 1 R: b : right : * 1")


@pytest.fixture
def optimize(capsys):
    def run(line):
        assert main(["optimize", "--steps", "200", "--seed", "1", "--json", *line.split()]) == 0
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run


@pytest.mark.parametrize(
    ("line", "reward", "nodes", "says_so"),
    [
        ("blind.pomdp", 1, 2, True),
        ("blind.pomdp --nodes 3", 1, 3, False),
        ("blind.pomdp --memoryless", 0.5, None, False),
        ("seen.mdp", 1, None, False),
        ("blind.pomdp --method olpomdp --steps 1", 0.5, None, False),
        ("three-state --method exact", 0.8, None, False),
    ],
)
def test_the_kind_of_policy(optimize, line, reward, nodes, says_so):
    fit = optimize(line)
    assert (fit["average_reward"], fit["nodes"]) == (pytest.approx(reward, abs=1e-6), nodes)
    assert any("partially observed" in note for note in fit["notes"]) == says_so


@pytest.mark.parametrize(("model", "reward"), [("blind.pomdp", 1), ("call-admission", 0.799691)])
def test_a_saved_policy_is_a_start(optimize, model, reward):
    optimize(f"{model} --save best")
    history = optimize(f"{model} --policy best --save best")["history"]
    assert history["average_reward"][0] == pytest.approx(reward, abs=1e-6)


def test_a_checkpoint_and_a_plot(optimize, tmp_path):
    pytest.importorskip("matplotlib")
    first = optimize("blind.pomdp --checkpoint run")
    assert optimize("blind.pomdp --checkpoint run --plot curve.svg")["steps"] > first["steps"]
    assert "Learning curve" in (tmp_path / "curve.svg").read_text("utf-8")


def test_the_policy_is_printed_in_the_files_names(capsys):
    assert main(["optimize", "seen.mdp", "--steps", "100"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert rows[-2:] == [["left", "a"], ["right", "b"]]


@pytest.mark.parametrize(
    "line",
    ["seen.mdp --save missing/best", "seen.mdp --save .", "seen.mdp --save seen.mdp", "tandem:3 --save x"],
)
def test_a_policy_that_could_not_be_saved_is_refused_before_the_run(capsys, monkeypatch, line):
    monkeypatch.setattr(sg, "optimize", pytest.fail)
    assert main(["optimize", *line.split()]) == 1
    assert "--save" in capsys.readouterr().err
