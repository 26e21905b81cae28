"""Op files for tests, and a registry that forgets them afterwards."""

import shutil
from textwrap import dedent

import pytest

from support.vectors import ROOT
from tilewright.tiling import registry

FOLDER = ROOT / "tests" / "data" / "ops"


def scale_in(folder, *edits, source_edits=()):
    """A copy of the op `scale`. Each edit is an old text and a new one."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, changes in (("scale.py", edits), ("scale.cpp", source_edits)):
        text = shutil.copy(FOLDER / name, folder / name).read_text()
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        (folder / name).write_text(text)
    return folder / "scale.py"


def op_file(folder, body, source="void kernel() {}"):
    """`body` is that of a class `Mine`."""
    (folder / "kernel.cpp").write_text(source)
    head = (
        "from typing import *\nimport numpy as np\nfrom tilewright.ops import *\n"
        '@tunable(source="kernel.cpp", entry="kernel")\nclass Mine:\n'
    )
    (folder / "mine.py").write_text(head + "".join(f"    {line}\n" for line in dedent(body).splitlines()))
    return folder / "mine.py"


@pytest.fixture(autouse=True)
def _own_registry(monkeypatch):
    registry.all_ops()
    monkeypatch.setattr(registry, "_ops", dict(registry._ops))
