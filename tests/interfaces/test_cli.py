"""The command line, in this process where it can be, and as a program where that matters."""

import _thread
import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

import steadygrad as sg
from steadygrad.cli import main
from steadygrad.models.base import Model

PROGRAM = [sys.executable, "-m", "steadygrad", "gradient"]
FILES = {
    # One state, and two actions that pay 1 and 0.
    "coin.mdp": "discount: 0.5 values: reward states: 1 actions: pay über T: * identity R: pay : 0 : 0 1",
    # Action 1 leads to state 1 and action 0 to state 0; a step later, state 1 pays 1.
    "late.mdp": "values: reward states: 2 actions: 2 T: 0 : * : 0 1 T: 1 : * : 1 1 R: * : 1 : * 1",
    "fork.mdp": "values: cost states: 3 actions: 1 start: 0 T: 0 0 .5 .5 0 1 0 0 0 1 R: 0 : 0 : * 2",
    "typo.mdp": "values: reward states: 1 actions: 1\nT: 0 : 0 : 0 2",
}


@pytest.fixture(autouse=True)
def among_the_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, "utf-8")


@pytest.fixture
def gradient(capsys):
    def run(line):
        assert main(["gradient", *line.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run


@pytest.mark.parametrize(
    ("line", "average", "slope"),
    [
        ("coin.mdp", 0.5, 0.25),
        ("coin.mdp --steps 1e9 --seed 1 --threads 2 --no-baseline --scheduler unused", 0.5, 0.25),
        ("coin.mdp --discounted", 1, 0.5),
        ("--discounted coin.mdp", 1, 0.5),
        ("--discounted 0.9 coin.mdp", 5, 2.5),
        ("coin.mdp --discounted 0", 0.5, 0.25),
        ("late.mdp", 0.5, -0.125),
        ("late.mdp --beta 0.5", 0.5, -0.0625),
        ("late.mdp --beta 0", 0.5, 0),
        ("late.mdp --beta 0 --control-rewards", 0.5, -0.125),
        ("fork.mdp --restarting", -1, 0),
    ],
)
def test_exact(gradient, line, average, slope):
    result = gradient(f"{line} --exact")
    assert_allclose([result["average_reward"], result["gradient"][0]], [average, slope], atol=1e-12)


@pytest.mark.parametrize(
    ("options", "slope"),
    [
        ("--steps 2e5", -0.125),
        ("--rtol 0.02", -0.125),
        ("--steps 2e5 --beta 0.5", -0.0625),
        ("--steps 2e5 --beta 0.5 --control-rewards --no-baseline --chains 1 --threads 1", -0.125),
    ],
)
def test_an_estimate(gradient, options, slope):
    result = gradient(f"late.mdp {options} --seed {2**63 + 1}")
    assert result["seed"] == 2**63 + 1
    assert abs(result["gradient"][0] - slope) < 4 * result["stderr"][0] < 0.02


@pytest.mark.slow
def test_options_reach_the_verb_and_a_scheduler_becomes_its_executor(gradient, monkeypatch):
    distributed = pytest.importorskip("distributed")
    received = {}

    def estimate(model, policy, executor, **options):
        received.update(options, scheduler=executor.scheduler_info()["address"])
        return sg.exact(model, policy)

    monkeypatch.setattr(sg, "estimate", estimate)
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", scheduler_port=0, dashboard_address="127.0.0.1:0"
    ) as cluster:
        gradient(
            "coin.mdp --steps 5e9 --seconds 2 --rtol 0.1 --beta 0.9 --seed 7 --threads 3 --chains 4 "
            f"--no-baseline --control-rewards --scheduler {cluster.scheduler_address}"
        )
        assert received.pop("scheduler") == cluster.scheduler_address
    numbers = {"steps": 5e9, "seconds": 2, "rtol": 0.1, "beta": 0.9, "seed": 7, "threads": 3, "chains": 4}
    assert received == {**numbers, "baseline": False, "control_rewards": True}


def test_every_command_takes_a_controller(gradient, capsys):
    model = sg.load("late.mdp")
    expected = sg.exact(model, sg.policies.Controller(model, 3)).gradient
    assert_allclose(gradient("late.mdp --nodes 3 --exact")["gradient"], expected)
    assert main(["diagnose", "late.mdp", "--nodes", "3", "--steps", "1e3", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["gradient_norm"] == pytest.approx(np.linalg.norm(expected))


def test_advice_names_options(capsys):
    assert main(["gradient", "late.mdp", "--rtol", "1e-9", "--steps", "1e4"]) == 0
    assert "`" not in capsys.readouterr().out


def test_a_saved_policy(gradient):
    sg.policies.Tabular(sg.load("coin.mdp"), np.log([3, 1])).save("policy")
    assert gradient("coin.mdp --exact --policy policy")["average_reward"] == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("name", "states"), [("three-state", 3), ("tandem:4", 16), ("tandem:size=3,arrival=.5", 9)]
)
def test_built_in_problems(gradient, name, states):
    assert len(gradient(f"{name} --exact")["stationary"]) == states


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("typo.mdp", "typo.mdp, line 2: "),
        ("absent.mdp", "neither a file nor a built-in problem: call-admission, "),
        ("tandem:big", "It takes tandem:size=NUMBER,arrival=NUMBER"),
        (
            "fork.mdp --exact",
            "Use --discounted to ask for the discounted value from the start, or --restarting to",
        ),
        ("late.mdp --discounted", "as in --discounted 0.95."),
        ("coin.mdp --exact --beta 2", "--beta must be"),
        ("coin.mdp --steps 0.5", "--steps must be"),
        ("coin.mdp --no-baseline", "--no-baseline is"),
        ("coin.mdp --policy coin.mdp", "coin.mdp"),
        ("coin.mdp --nodes 0", "--nodes must be"),
        ("tandem:3 --nodes 2", "needs a model with actions"),
        ("coin.mdp --plot figure.doc", "png"),
        ("coin.mdp --plot absent/figure.png", "Create the folder"),
    ],
)
def test_bad_input_gets_a_message_and_a_status(capsys, line, message):
    assert main(["gradient", *line.split()]) == 1
    printed = capsys.readouterr()
    assert printed.out == ""
    assert printed.err.startswith("steadygrad: error: ")
    assert message in printed.err


def test_a_table_and_a_figure(capsys, tmp_path):
    assert main(["gradient", "fork.mdp", "--restarting", "--exact", "--plot", "figure.png"]) == 0
    assert "negated" in capsys.readouterr().out
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_help_loads_neither_numpy_nor_scipy():
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--discounted [ALPHA]" in run.stdout
    assert "steadygrad.cli" in run.stderr
    assert "numpy" not in run.stderr
    assert "scipy" not in run.stderr


def test_a_terminal_that_knows_only_ascii():
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    run = subprocess.run([*PROGRAM, "coin.mdp", "--exact"], capture_output=True, env=environment, check=True)
    assert rb"\xfcber" in run.stdout


def test_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run([*PROGRAM, "coin.mdp", "--exact"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


def test_ctrl_c(capsys, monkeypatch):
    estimate = sg.estimate

    def interrupted(*pair, **options):
        threading.Timer(0.1, _thread.interrupt_main).start()
        return estimate(*pair, **options)

    monkeypatch.setattr(sg, "estimate", interrupted)
    assert main(["gradient", "coin.mdp", "--steps", "1e12"]) == 130
    assert capsys.readouterr() == ("", "steadygrad: interrupted\n")


def test_only_a_finite_model_restarts(capsys, monkeypatch):
    monkeypatch.setattr(sg.problems, "three_state", Model)
    assert main(["gradient", "three-state", "--restarting"]) == 1
    assert "--restarting is for finite models" in capsys.readouterr().err


def test_an_infinite_interval_is_null_in_json(gradient):
    assert gradient("coin.mdp --steps 3 --beta 0.5")["stderr"] == [None, None]


@pytest.mark.parametrize("option", ["--checkpoint", "--save"])
def test_a_figure_may_not_overwrite_the_policy(option, capsys):
    assert main(["optimize", "coin.mdp", "--plot", "run.png", option, "./run.png"]) == 1
    assert "are both" in capsys.readouterr().err
