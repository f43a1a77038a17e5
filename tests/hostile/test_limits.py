"""Past a limit, a call is refused by name, in a process with too little memory and time to attempt it."""

import os
import subprocess
import sys

import pytest

from steadygrad import limits
from support import ROOT

pytestmark = pytest.mark.slow  # and sanitizers reserve more memory than the cap

CHILD = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (600_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20,) * 2)
import zipfile
import numpy as np, scipy.sparse as sp, steadygrad as sg

def load(text, size=None):
    with open("model", "w") as file:
        file.write("values: reward " + text)
        file.truncate(size)
    sg.load("model")

def load_policy(size):
    with zipfile.ZipFile("policy", "w") as bundle:
        bundle.writestr("theta.npy", bytes(size // 1000))
        bundle.filelist[0].file_size = size
    sg.load_policy("policy")

def small():
    return sg.problems.three_state()

try:
    eval(sys.argv[1])
except sg.ModelError as error:
    print(error)
"""

REFUSED = [
    ("STATES", "load('states: 2000000000 actions: 2')"),
    ("STATES", "sg.POMDP([sp.coo_array((50_000_001,) * 2)], [0])"),
    ("STATES", "sg.MarkovChain(m := sp.coo_array((50_000_001,) * 2), [0], [m])"),
    ("ACTIONS", "load('states: 2 actions: 1000001')"),
    ("OBSERVATIONS", "sg.Spaces(50_000_001, 2)"),
    ("NONZEROS", "load('states: 1000000 actions: 1 T: * uniform')"),
    ("NONZEROS", "sg.POMDP([np.broadcast_to(1 / 15_000, (15_000,) * 2)], [0])"),
    ("DENSE_ENTRIES", "sg.POMDP([np.broadcast_to(0, (10**5,) * 2)], [0])"),
    ("PARAMETERS", "sg.policies.Tabular(sg.Spaces(25_000_001, 2))"),
    ("PARAMETERS", "sg.policies.MLP(small(), (10**5, 10**5))"),
    ("PARAMETERS", "sg.policies.Controller(small(), 10**5)"),
    ("STREAM_PARAMETERS", "sg.MCG(2_500_001, 0.9)"),
    ("LAYERS", "sg.policies.MLP(small(), range(1, 10**12))"),
    ("LOG_SCALE", "sg.policies.Linear(sg.Spaces(observation_size=1, action_size=1), [0, 0, 41])"),
    ("FILE_BYTES", "load('', size=1_000_000_001)"),
    ("POLICY_BYTES", "load_policy(8_000_000_001)"),
    ("STEPS", "sg.estimate(small(), steps=10**18 + 1)"),
    ("PATH_STEPS", "sg.simulate(small(), steps=200_000_001)"),
    ("CHAINS", "sg.estimate(small(), steps=1e9, chains=1_000_001)"),
    ("THREADS", "sg.estimate(small(), threads=4097)"),
    (
        "SIMULATOR_STATE",
        "sg.Simulator(lambda s, a, rng: (s, 0), np.zeros(10_001), n_actions=2, compile=False)",
    ),
]


@pytest.mark.parametrize(("limit", "call"), REFUSED)
def test_the_limit_is_named(limit, call, tmp_path):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each thread has buffers
    command = [sys.executable, "-c", CHILD, call]
    child = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    assert f"{getattr(limits, limit):,}" in child.stdout


@pytest.mark.parametrize("name", [name for name in vars(limits) if name.isupper()])
def test_the_manual_states_the_limit(name):
    assert f"| {getattr(limits, name):,} | `{name}` |" in (ROOT / "docs" / "limits.md").read_text("utf-8")
