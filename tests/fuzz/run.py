"""Coverage-guided fuzzing: python tests/fuzz/run.py {model,policy} [libFuzzer's options]

The corpus, and the input behind any fault, are kept in build/fuzz.
"""

import resource
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["steadygrad"]):
    import targets

    from steadygrad import load, load_policy  # noqa: F401

HANG_SECONDS = 20
MEMORY_BYTES = 1 << 30


def main(name, *options):
    target, seeds, words = targets.TARGETS[name]
    home = targets.TESTS.parent / "build" / "fuzz" / name
    (corpus := home / "corpus").mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds()):
        (corpus / f"seed-{index}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
    (home / "words").write_text("".join(f'"{word}"\n' for word in escaped))

    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    defaults = [f"-dict={home}/words", f"-artifact_prefix={home}/", f"-timeout={HANG_SECONDS}"]
    with tempfile.NamedTemporaryFile(dir=home) as file:
        atheris.Setup(
            [sys.argv[0], str(corpus), *defaults, *options], lambda data: target(data, Path(file.name))
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
