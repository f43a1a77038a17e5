import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scipy.sparse as sp

import steadygrad as sg
from hard_models import built_in_problems
from steadygrad.cli import main
from support import EXPECTED, MODELS, public_files

QUEUE = built_in_problems()["slow_queue"]


def diagnosed(transitions, **options):
    return sg.diagnose(
        sg.POMDP([transitions], np.arange(np.shape(transitions)[0]), **options), steps=10**4, seed=0
    )


def test_the_slow_queue():
    found = sg.diagnose(*QUEUE, seed=0)
    assert found.second_eigenvalue == pytest.approx(0.9853, abs=5e-5)
    assert found.mixing_time == pytest.approx(2 / (1 - found.second_eigenvalue))
    assert [states.tolist() for states in found.classes] == [list(range(21))]
    truth, row = sg.exact(*QUEUE).gradient, len(found.betas) // 2
    assert found.bias[row] == pytest.approx(
        np.linalg.norm(sg.exact(*QUEUE, beta=found.betas[row]).gradient - truth)
    )
    runs = np.array(
        [sg.estimate(*QUEUE, steps=1e6, beta=found.betas[row], seed=seed).gradient for seed in range(40)]
    )
    assert found.noise[row] == pytest.approx(np.linalg.norm(runs.std(axis=0)), rel=0.3)
    assert found.recommendation.startswith("Give no beta")
    assert len(found.plot().axes[0].lines) == 6
    plt.close("all")


def test_eigenvalues_rank_by_modulus():
    assert diagnosed(
        np.kron([[0.1, 0.9], [0.9, 0.1]], [[0.75, 0.25], [0.25, 0.75]])
    ).second_eigenvalue == pytest.approx(0.8)


@pytest.mark.parametrize("kind", [np.array, sp.csr_array])
@pytest.mark.parametrize(("transitions", "modulus"), [([[1.0]], 0), ([[0.9, 0.1], [0.3, 0.7]], 0.6)])
def test_one_or_two_states(kind, transitions, modulus):
    assert diagnosed(kind(transitions)).second_eigenvalue == pytest.approx(modulus)


def test_a_gap_below_rounding():
    assert diagnosed([[1, 1e-17], [3e-17, 1]]).mixing_time == pytest.approx(2 / 4e-17)


@pytest.mark.parametrize("size", [50, 3000])
def test_a_cycle_is_periodic_and_still_mixes(size):
    found = diagnosed(sp.eye_array(size, format="csr")[np.roll(np.arange(size), 1)])
    assert found.second_eigenvalue == pytest.approx(1)
    assert found.mixing_time == pytest.approx(1 / (1 - np.cos(np.pi / size)), rel=1e-3)


@pytest.mark.parametrize(("size", "up"), [(300, 0.2), (3000, 0.499)])
def test_a_walk_between_walls(size, up):
    states, moves = np.arange(size), sp.eye_array(size, format="csr")
    found = diagnosed(
        up * moves[np.minimum(states + 1, size - 1)] + (1 - up) * moves[np.maximum(states - 1, 0)]
    )
    assert 1 - found.second_eigenvalue == pytest.approx(
        1 - 2 * np.sqrt(up * (1 - up)) * np.cos(np.pi / size), rel=1e-3
    )


def test_several_classes_are_named_not_refused():
    found = diagnosed([[0, 0.25, 0.75], [0, 1, 0], [0, 0, 1]], start=[1, 0, 0])
    assert [states.tolist() for states in found.classes] == [[1], [2]]
    assert "discounted()" in found.recommendation
    assert found.recommendation in found.plot().axes[0].texts[0].get_text()
    plt.close("all")


@public_files(lambda expected: "refused" not in expected and expected["states"] < 1000)
@pytest.mark.slow
def test_public_files(name):
    assert len(sg.diagnose(sg.load(MODELS / name), steps=1000).classes) == EXPECTED[name]["reachable_classes"]


def test_the_command(capsys, tmp_path):
    assert (
        main(["diagnose", "three-state", "--json", "--steps", "1e4", "--plot", str(tmp_path / "d.png")]) == 0
    )
    assert json.loads(capsys.readouterr().out)["classes"] == [[0, 1, 2]]
    assert (tmp_path / "d.png").stat().st_size > 1000
    plt.close("all")
