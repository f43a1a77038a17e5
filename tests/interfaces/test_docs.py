"""Every Python block and command of the manual, and every example, runs."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from steadygrad.cli import main
from support import ROOT

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
#: Those that name a scheduler need other hosts.
COMMAND = re.compile(
    r"(?:^|/bin/)steadygrad (?!.*--scheduler)((?:gradient|diagnose|optimize) .*)", re.MULTILINE
)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
@pytest.mark.slow
def test_the_blocks_of_a_page_run_in_order(page):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        blank_lines = "\n" * text.count("\n", 0, block.start(1))  # so that a traceback shows the page's line
        exec(compile(blank_lines + block[1], page, "exec"), namespace)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if COMMAND.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
@pytest.mark.slow
def test_the_commands_of_a_page_run_in_order(page):
    for command in COMMAND.findall(page.read_text("utf-8")):
        assert main(shlex.split(command, comments=True)) == 0, command


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("examples/*.py")))
@pytest.mark.slow
def test_an_example_runs(name):
    run = subprocess.run([sys.executable, f"examples/{name}"], capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
