"""Named arrays in an npz file: written atomically, and read without trusting it."""

import math
import os
import secrets
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from .. import arguments, limits
from ..errors import ModelError

type Arrays = dict[str, NDArray[Any]]
type PathLike = str | os.PathLike[str]

FORMAT = "steadygrad policy"
VERSION = 1
#: Arrays under this prefix belong to whoever saved the policy, such as the optimiser.
EXTRA = "extra."
#: The dtypes that a file may hold: real numbers and text.
KINDS = "biufU"

_DEFLATE_RATIO = 1100  # no deflated data expands by more


def stand_in(array: NDArray[Any] | None) -> NDArray[Any]:
    """None is stored as an empty array, so that a missing array always means damage."""
    return np.zeros(0) if array is None else array


def optional(array: NDArray[Any]) -> NDArray[Any] | None:
    """The inverse of `stand_in`."""
    return array if array.size else None


def write(path: PathLike, arrays: Arrays) -> None:
    """Write exactly that file. It keeps its old contents until the new ones are safely on disk."""
    target = Path(os.path.realpath(arguments.path("path", path)))
    draft = target.parent / f".steadygrad-{secrets.token_hex(8)}.tmp"
    try:
        if target.exists() and not target.is_file():
            raise ModelError(f"{path} is a folder or a device. Give the path of a file.")
        with open(draft, "xb") as file:
            with zipfile.ZipFile(file, "w") as bundle:
                for name, array in ({"format": FORMAT, "version": VERSION} | arrays).items():
                    with bundle.open(f"{name}.npy", "w", force_zip64=True) as member:
                        npy.write_array(member, np.asarray(array), allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise ModelError(
            f"Cannot write {path}: {error.strerror}. Choose a folder that exists and is writable."
        ) from error
    finally:
        if os.path.exists(draft):
            draft.unlink()


def read(path: PathLike) -> Arrays:
    """Every array in a policy file of a version that is known."""
    try:
        file = open(arguments.path("path", path), "rb")  # noqa: SIM115
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    with file, blaming(path), zipfile.ZipFile(file) as bundle:
        size = sum(member.file_size for member in bundle.infolist())
        if size > min(_DEFLATE_RATIO * os.fstat(file.fileno()).st_size, limits.POLICY_BYTES):
            raise ValueError(f"it declares {size:,} bytes, and the limit is {limits.POLICY_BYTES:,}")
        if _array(bundle, "format.npy").item() != FORMAT:
            raise ValueError("it is in another format")
        version = int(_array(bundle, "version.npy").item())
        if version < 1:
            raise ValueError(f"its version is {version}")
        if version <= VERSION:
            return {name.removesuffix(".npy"): _array(bundle, name) for name in bundle.namelist()}
    raise ModelError(
        f"{path} has format version {version}, newer than this release's {VERSION}. Upgrade steadygrad."
    )


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Report any failure as damage to the file: zipfile and NumPy raise a dozen kinds of error for it."""
    try:
        yield
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ModelError(
            f"{path} is damaged, or is not a saved policy: {cause}. Use a file written by policy.save."
        ) from error


def _array(bundle: zipfile.ZipFile, name: str) -> NDArray[Any]:
    if name not in bundle.NameToInfo:
        raise KeyError(name)
    with bundle.open(name) as member:
        header = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = header(member)
        if dtype.kind not in KINDS or dtype.itemsize == 0:
            raise ValueError(f"{name} holds {dtype}, not numbers or text")
        if math.prod(shape) * dtype.itemsize != bundle.getinfo(name).file_size - member.tell():
            raise ValueError(f"{name} does not hold the shape {shape} that it declares")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)
