"""The README and the manual: their examples run, and their links lead somewhere."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from support.server import Server, environment
from support.vectors import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
DOCUMENTED_URL = "http://127.0.0.1:8000"
# The Python blocks of a page share their names, and its shell blocks run between them.
RUN_BLOCKS = """
import json, subprocess, sys
names = {"__name__": "__main__"}
for language, code in json.load(sys.stdin):
    exec(code, names) if language == "python" else subprocess.run(["bash", "-euc", code], check=True)
"""


def blocks(page, languages="python|sh"):
    """`console` marks the commands that need an NPU, Docker or much time."""
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def run_examples(page, folder):
    examples = json.dumps(blocks(page))
    if "import torch" in examples:
        pytest.importorskip("transformers")
    for program in ("curl", "g++"):
        if f"{program} " in examples and not shutil.which(program):
            pytest.skip(f"needs {program}")
    shutil.copytree(ROOT / "examples", folder / "examples")
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "TILEWRIGHT_DB": f"sqlite:///{folder}/tilewright.db",
        "no_proxy": "127.0.0.1",
    }
    with ExitStack() as stack:
        if DOCUMENTED_URL in examples:
            examples = examples.replace(DOCUMENTED_URL, stack.enter_context(Server(folder)).url)
        command = [sys.executable, "-c", RUN_BLOCKS]
        ran = subprocess.run(
            command,
            input=examples,
            cwd=folder,
            env=environment(variables),
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.mark.parametrize("page", [page for page in PAGES[1:] if blocks(page)], ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


def test_the_readme_shows_the_real_answer(tmp_path):
    real = json.loads(run_examples(PAGES[0], tmp_path))
    ((_, shown),) = blocks(PAGES[0], "json")
    for field, value in json.loads(shown).items():
        if isinstance(value, str) and value.endswith("…"):
            assert real[field].startswith(value[:-1])
        else:
            assert real[field] == value


def test_the_readme_shows_a_real_sweep(tmp_path):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    ((_, commands),), ((_, shown),) = blocks(PAGES[0], "console"), blocks(PAGES[0], "text")
    _, *arguments = commands.splitlines()[1].split()
    command = [Path(sys.executable).with_name("tilewright"), *arguments, "--db", f"sqlite:///{tmp_path}/a.db"]
    printed = subprocess.run(command, cwd=ROOT, env=environment({}), capture_output=True, text=True).stdout
    real = [line.split() for line in printed.splitlines()]
    assert [line for line in shown.splitlines() if line.split() not in real] == []


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name} links to {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page.name} links to {file}#{anchor}"


def test_the_readme_links_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []
