import threading

import pytest

from tilewright.kernels.builder import Builder, BuildError, build
from tilewright.tiling.launches import Variant


class Copier:
    """Its binary is the source in capitals."""

    def __init__(self, identity="1", before=lambda: None):
        self.identity, self.before, self.compiled = identity, before, []

    def compile(self, variant, folder):
        self.before()
        self.compiled.append(text := (folder / "a.cpp").read_text())
        if text == "broken":
            raise BuildError("it is broken")
        (folder / "a.out").write_text(text.upper())
        return folder / "a.out"


def variant(text, **fields):
    return Variant((("a.cpp", text),), "entry", 2201)._replace(**fields)


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_each_variant_gets_a_binary_or_an_error():
    compiler = Copier()
    with Builder(compiler) as builder:
        builder.start([variant("a"), variant("broken"), variant("a")])
        first, again = builder.binary(variant("a")), builder.binary(variant("a"))
        for _ in range(2):
            with pytest.raises(BuildError, match=r"^it is broken$"):
                builder.binary(variant("broken"))
    assert (first.read_text(), again) == ("A", first)
    assert sorted(compiler.compiled) == ["a", "broken"]


def test_the_cache_goes_by_all_that_a_binary_depends_on():
    compiler, other = Copier(), Copier("2")
    changes = [{}, {"entry": "b"}, {"arch": 3510}, {"defines": (("N", "1"),)}, {"auto_sync": False}]
    for each in [variant("b"), *(variant("a", **change) for change in changes)] * 2:
        build(compiler, each)
    build(other, variant("a"))
    assert (len(compiler.compiled), len(other.compiled)) == (6, 1)


def test_variants_are_built_side_by_side(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    with Builder(Copier(before=lambda barrier=threading.Barrier(2): barrier.wait(60))) as builder:  # noqa: B008
        builder.start(both := [variant("a"), variant("b")])
        assert [builder.binary(each).read_text() for each in both] == ["A", "B"]
