"""What the fuzzers run. A target takes any bytes, and raises only if it has found a fault."""

import io
import warnings
import zipfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

import steadygrad as sg
from steadygrad import limits

TESTS = Path(__file__).parents[1]

#: A few bytes can rightly ask for gigabytes. Under these limits, none can.
SMALL_LIMITS = {
    "STATES": 2_000,
    "ACTIONS": 200,
    "OBSERVATIONS": 2_000,
    "NONZEROS": 100_000,
    "PARAMETERS": 100_000,
    "POLICY_BYTES": 10_000_000,
}

MODEL_WORDS = [
    *("discount:", "values:", "states:", "actions:", "observations:", "T:", "O:", "R:"),
    *("start:", "start include:", "start exclude:", "reward", "cost", "uniform", "identity", "reset"),
    *(" * ", " : ", "0.5", "1e100", "1e-320", "nan", "-0", "2000000000", "9" * 30, "²", "٣", "\ufeff"),
]
POLICY_WORDS = ["null", "true", "1e999", "2000000000", "<f8", ">f4", "<i8", "<u8", "|b1", "<U1", "()", "(0,)"]

_MODELS = [
    "values: cost states: a b actions: 2 start exclude: a T: * identity T: 1 : b reset R: 0 : * 1 -2",
    "discount: 1 values: reward states: 2 actions: go observations: x y start: .5 .5\n"
    "T: go uniform O: * : 0 0.3 0.7 O: go : 1 : y 1 R: * : 0 1 2 3 4 R: go : 1 : * : x - 1e3 # end",
    "values: reward states: 3 actions: 1 start: 2 T: 0 0 1 0 0 0 1 1 0 0 T: 0 : * : 1 0 T: * : 0 : 0 1",
]

#: Between the members of a flattened archive.
_MARK = b"\xfeMEMBER"


def model_seeds():
    examples = sorted((TESTS.parent / "examples").glob("*.*mdp"))
    return [path.read_bytes() for path in examples] + [text.encode() for text in _MODELS]


def read_model(data, path):
    path.write_bytes(data)
    with _only_refusals():
        model = sg.load(path)
        _check_accepted(lambda: np.isclose(model.start.sum(), 1) and repr(model))


def policy_seeds():
    saved = [path.read_bytes() for path in sorted((TESTS / "fixtures").glob("*.npz"))]
    return saved + [_flattened(data) for data in saved]


def read_policy(data, path):
    path.write_bytes(_zipped(data) if data.startswith(_MARK) else data)
    with _only_refusals():
        policy = sg.load_policy(path)
        _check_accepted(lambda: np.isfinite(policy.theta).all() and repr(policy))
        size = policy.spaces.observation_size
        assert np.isfinite(policy.runner(0)(0 if size is None else np.ones(size))).all()


TARGETS = {
    "model": (read_model, model_seeds, MODEL_WORDS),
    "policy": (read_policy, policy_seeds, POLICY_WORDS),
}


@contextmanager
def _only_refusals():
    with mock.patch.multiple(limits, **SMALL_LIMITS), warnings.catch_warnings(action="error"):
        try:
            yield
        except sg.ModelError as error:
            if isinstance(error.__cause__, MemoryError):
                raise


def _check_accepted(is_sound):
    """What has been accepted must be usable, so here a refusal is a fault too."""
    try:
        assert is_sound()
    except sg.ModelError as error:
        raise AssertionError from error


# Checksums would stop nearly every change to an archive's members, so half of the seeds are flattened,
# and zipped again after they have been changed.
def _flattened(data):
    with zipfile.ZipFile(io.BytesIO(data)) as bundle:
        return b"".join(_MARK + name.encode() + b"\n" + bundle.read(name) for name in bundle.namelist())


def _zipped(data):
    members = (member.partition(b"\n") for member in data.split(_MARK)[1:])
    contents = {name.hex() if b"\0" in name else name.decode("latin-1"): body for name, _, body in members}
    with zipfile.ZipFile(file := io.BytesIO(), "w") as bundle:
        for name, body in contents.items():
            bundle.writestr(zipfile.ZipInfo(name), body)
    return file.getvalue()
