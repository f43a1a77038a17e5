import io
import os
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import steadygrad as sg
from steadygrad.policies import Controller, FromFunction, Linear, Tabular
from steadygrad.policies.loading import load_with_extras
from support import ROOT

SPACES = sg.Spaces(3, 2, action_names=("größer", "<b>\0"))
MASK = [[True, True], [False, True], [True, True]]


def thresholds(theta):
    return np.where(MASK, np.outer(np.arange(3) - theta[0], [0, theta[1]]), -np.inf)


#: Also what the files in tests/fixtures hold.
POLICIES = {
    "tabular": Tabular(SPACES, np.arange(6) / 7, mask=MASK),
    "linear": Linear(SPACES, [1, -2, 0.5, 0], np.arange(6).reshape(3, 2) / 3, mask=MASK),
    "from_function": FromFunction(SPACES, thresholds, [1.5, 2], parameter_names=["level", "slope"]),
    "controller": Controller(SPACES, 2, np.arange(16) % 5),
}
each_kind = pytest.mark.parametrize("kind", POLICIES)


def assert_same(loaded, policy, rtol=0):
    assert (type(loaded), loaded.spaces) == (type(policy), policy.spaces)
    assert loaded.parameter_name(1) == policy.parameter_name(1)
    assert_array_equal(loaded.theta, policy.theta)
    for ours, theirs in zip(loaded.tables, policy.tables, strict=True):
        assert_array_equal(ours, theirs)
    cells = np.eye(sum(table.size for table in policy.tables))
    assert_allclose(loaded.pull_back(cells), policy.pull_back(cells), rtol)


@pytest.fixture
def saved(tmp_path):
    POLICIES["tabular"].save(tmp_path / "policy")
    return tmp_path / "policy"


def rewrite(path, **changes):
    with np.load(path) as file:
        arrays = {name: array for name, array in (dict(file) | changes).items() if array is not None}
    with open(path, "wb") as file:
        np.savez(file, **arrays)


@each_kind
def test_exactly_that_file_is_written_and_loads(kind, tmp_path):
    POLICIES[kind].save(str(tmp_path / "run_0.95"))
    assert os.listdir(tmp_path) == ["run_0.95"]
    assert_same(sg.load_policy(tmp_path / "run_0.95", SPACES), POLICIES[kind])


@each_kind
def test_files_of_version_one_load(kind):
    assert_same(sg.load_policy(ROOT / "tests" / "fixtures" / f"{kind}.npz"), POLICIES[kind], rtol=1e-9)


def test_extras_and_growth_survive(tmp_path):
    Controller(SPACES).save(tmp_path / "run", extras={"theta": [1, 2], "method": "exact"})
    policy, extras = load_with_extras(tmp_path / "run")
    assert policy.grows
    assert {name: array.tolist() for name, array in extras.items()} == {"theta": [1, 2], "method": "exact"}


def test_a_function_policy_needs_its_function_to_move(tmp_path):
    POLICIES["from_function"].save(path := tmp_path / "rule")
    with pytest.raises(sg.ModelError, match="f=f"):
        sg.load_policy(path).with_theta([0, 1])
    with pytest.raises(sg.ModelError, match="not the function"):
        sg.load_policy(path, f=lambda theta: 2 * thresholds(theta))
    assert_array_equal(sg.load_policy(path, f=thresholds).with_theta([0, 1]).logits()[0], thresholds([0, 1]))


def test_a_built_in_problem_supplies_its_function(tmp_path):
    model = sg.problems.call_admission(capacity=2)
    model.default_policy().with_theta([1, 2, 3]).save(tmp_path / "rule")
    assert_same(sg.load_policy(tmp_path / "rule", model).with_theta([0, 0, 0]), model.default_policy())


@pytest.mark.parametrize("other", [sg.Spaces(2, 3), sg.Spaces(3, 2, action_names=("left", "right"))])
def test_a_policy_for_another_model_is_refused(saved, other):
    with pytest.raises(sg.ModelError, match="another model"):
        sg.load_policy(saved, other)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2, "kind": None}, "version 2, newer"),
        ({"format": None}, "not a saved policy"),
        ({"kind": "Oracle"}, "'Oracle', is unknown"),
        ({"mask": None}, "lacks 'mask'"),
        ({"theta": np.full(6, np.nan)}, r"theta\[0\] is nan"),
        ({"theta": np.zeros(5)}, "5 entries"),
        ({"theta": np.array([print])}, "holds object"),
        ({"spaces": '{"n_observations": 50000000, "n_actions": 1000}'}, "limit"),
    ],
)
def test_wrong_contents_are_refused(saved, changes, message):
    rewrite(saved, **changes)
    with pytest.raises(sg.ModelError, match=message):
        sg.load_policy(saved)


def test_a_huge_declared_array_is_refused_before_it_is_allocated(saved):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    rewrite(saved, theta=None)
    with zipfile.ZipFile(saved, "a") as bundle:
        bundle.writestr("theta.npy", header.getvalue())
    with pytest.raises(sg.ModelError, match="that it declares"):
        sg.load_policy(saved)


def test_damage_anywhere_is_refused_or_harmless(saved):
    whole = saved.read_bytes()
    for place in range(0, len(whole), 7):
        saved.write_bytes(whole[:place])
        with pytest.raises(sg.ModelError, match="damaged"):
            sg.load_policy(saved)
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x11]) + whole[place + 1 :])
        try:
            loaded = sg.load_policy(saved)
        except sg.ModelError:
            continue
        assert_same(loaded, POLICIES["tabular"])


def test_an_interrupted_save_leaves_the_old_file(saved, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        POLICIES["linear"].save(saved)
    assert os.listdir(saved.parent) == [saved.name]
    assert_same(sg.load_policy(saved), POLICIES["tabular"])


def test_bad_paths_are_refused(tmp_path):
    for path in (tmp_path, tmp_path / "missing" / "policy", None):
        for use in (POLICIES["tabular"].save, sg.load_policy):
            with pytest.raises(sg.ModelError, match=r"path|folder"):
                use(path)
