"""Copies of a user's source. The compiler itself tells which values the constants got."""

import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tilewright.kernels.cxx import blanked
from tilewright.ops.sources import Sources
from tilewright.tiling.errors import Mistake


def compiled(sources, folder, **constants):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    files, defines = sources.copies(tuple(constants.items()))
    (build := folder / "build").mkdir(exist_ok=True)
    for name, text in files:
        (build / name).write_text(text, "utf-8", "surrogateescape")
    command = [
        "g++",
        "-std=c++17",
        "-fsyntax-only",
        "-x",
        "c++",
        *(f"-D{n}={v}" for n, v in defines),
        files[0][0],
    ]
    return subprocess.run(command, cwd=build, capture_output=True, errors="replace").stderr


DECLARATIONS = """
#define A 1 // a comment
#  define B (1 + \\
    2)
#ifndef C
#define C 1
#endif
#define C2(x) x
constexpr int D = 1, KEPT = 2, E{3};
static const unsigned long F = C2(1'000) /* ; */ * sizeof(";");
template <int a, int b> struct Pair { static constexpr int value = a; };
int constexpr G =
    Pair<1, 2>::value;
template <const int A2 = 1> struct Holder {
    int get() const { int H = 1; H = 2; return H; }
    static constexpr int H = 1;
};
constexpr int parameter(const int I = 1) { return I; }
constexpr int local() { const int I = 1; return I; }
constexpr int assigned() { int J = 1; J = 2; return J; }
constexpr auto J = 1;
const char *text = R"x(constexpr int D = 1; ")x"; // constexpr int K = 1;
static_assert(A + B + C + D + E + F + G + Holder<>::H + local() + J + K == 11 * 7);
static_assert(KEPT == 2 && parameter() == 1 && assigned() == 2);
static_assert(__LINE__ == 25);
"""


def test_each_kind_of_declaration_is_set_and_nothing_else(tmp_path):
    (path := tmp_path / "kernel.cpp").write_text(DECLARATIONS)
    sources = Sources([path])
    assert compiled(sources, tmp_path, **dict.fromkeys("ABCDEFGHIJK", "7")) == ""
    assert "static assertion failed" in compiled(sources, tmp_path, K="7")
    assert path.read_text() == DECLARATIONS


def test_includes_are_copied_and_messages_name_the_originals(tmp_path):
    (folder := tmp_path / 'odd "name" ü' / "src").mkdir(parents=True)
    (shared := tmp_path / "shared").mkdir()
    (shared / "n.h").write_bytes("#pragma once\n// 注释\nconstexpr int N = 1;\n".encode("gbk"))
    (folder.parent / "a.h").write_text(
        '#pragma once\n#include <n.h>\n#include "src/kernel.cpp"\nstatic_assert(N == 2);'
    )
    text = '#pragma once\n#include <cstddef>\n#include "n.h"\n#include "../a.h"\n// #include "gone.h"\n'
    (folder / "kernel.cpp").write_text(text)
    sources = Sources([folder / "kernel.cpp"], [shared])
    shutil.rmtree(shared)
    assert "error" not in compiled(sources, tmp_path, N="2")
    assert f"{folder.parent}/a.h:4:" in compiled(sources, tmp_path, N="3")


def test_a_header_keeps_a_name_that_the_source_declares_itself(tmp_path):
    (tmp_path / "a.h").write_text(
        "namespace a { constexpr int N = 1, M = 1; } namespace b { const int M = 1; }"
    )
    text = '#include "a.h"\nconstexpr int N = 1; static_assert(N + a::M + b::M == 21 && a::N == 1);'
    (tmp_path / "kernel.cpp").write_text(text)
    assert compiled(Sources([tmp_path / "kernel.cpp"]), tmp_path, N="7", M="7") == ""


def test_a_constant_of_two_headers_is_refused_unless_the_source_declares_it(tmp_path):
    (tmp_path / "a.h").write_text("namespace a { constexpr int N = 1, M = 1, K = 1; }")
    (tmp_path / "b.h").write_text("namespace b {\nconstexpr int N = 2, M = 2; }")
    text = '#include "a.h"\n#include "b.h"\nconstexpr int M = 3; static_assert(M + a::K + b::M == 16);'
    (tmp_path / "kernel.cpp").write_text(text)
    sources = Sources([tmp_path / "kernel.cpp"])
    with pytest.raises(Mistake, match=r"N is declared at both .*a\.h:1 and .*b\.h:2: rename one"):
        sources.copies((("N", "7"),))
    assert compiled(sources, tmp_path, M="7", K="7") == ""


PIECES = [
    *"(){}[]<>,;=\"'\\#/*\n ",
    "const ",
    "constexpr ",
    "template",
    "#define ",
    "#include ",
    "N",
    "int ",
    'R"(',
]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_keeps_its_lines(tmp_path_factory, text):
    assert [len(line) for line in blanked(text).split("\n")] == [len(line) for line in text.split("\n")]
    (path := tmp_path_factory.getbasetemp() / "fuzzed.cpp").write_text(text)
    [(_, unchanged)], _ = Sources([path]).copies()
    [(_, edited)], _ = Sources([path]).copies((("N", "7"),))
    assert unchanged.partition("\n")[2] == text + "\n"
    assert edited.count("\n") == unchanged.count("\n")
