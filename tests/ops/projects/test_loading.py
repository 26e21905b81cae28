import json

import numpy as np
import pytest

from support.projects import EXAMPLE, KEYED, edited, norm_body
from tilewright.kernels.cases import Case
from tilewright.ops import load
from tilewright.ops.projects import load_project, load_project_ops
from tilewright.tiling.errors import Mistake, Refused
from tilewright.tiling.workloads import parse_workload

HOST, KERNEL = "op_host/residual_rms_norm.cpp", "op_kernel/residual_rms_norm.cpp"
FIRST_INCLUDE = "#include <algorithm>"
FOR_950_TOO = (HOST, '.AddConfig("ascend910_93")', '.AddConfig("ascend950")')


def version(folder):
    return load_project(folder).kernels[0].entry.version


def default(soc="Ascend910B2"):
    return parse_workload({**norm_body(), "soc": soc}).plan().tiling


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_a_folder_gives_each_of_its_ops_under_its_kernels_name():
    assert [op.name for op in load(KEYED)] == ["keyed", "plain_kv"]
    assert load_project(KEYED).name == "keyed"
    assert load_project(KEYED, name="plain_kv").name == "plain_kv"
    with pytest.raises(Mistake, match="defines keyed, plain_kv"):
        load_project(KEYED, name="other")


def test_the_example_body_of_a_norm_can_be_tiled():
    [op] = load(EXAMPLE)
    assert parse_workload({"op": op.name, **op.example}).plan().tiling.block_dim == 32


def test_the_version_follows_the_sources_and_not_their_place_or_line_ends(tmp_path):
    copy = edited(EXAMPLE, tmp_path / "a folder é")
    for name in (HOST, KERNEL):
        (copy / name).write_bytes(b"\xef\xbb\xbf" + (copy / name).read_bytes().replace(b"\n", b"\r\n"))
    assert version(copy) == version(EXAMPLE)
    assert version(edited(EXAMPLE, copy, (KERNEL, "BUFFER_NUM = 2", "BUFFER_NUM = 1"))) != version(EXAMPLE)
    assert version(edited(EXAMPLE, copy, (HOST, "FLOAT_ROWS = 4", "FLOAT_ROWS = 5"))) != version(EXAMPLE)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (
            (HOST, FIRST_INCLUDE, '#include "some/header.h"'),
            r"(?s)norm\.cpp:2:.*some/header\.h is the project's.*--include.*tilewright lacks it",
        ),
        (
            (HOST, "SetBlockDim", "SetSomethingNew"),
            r"(?s)norm\.cpp:\d+:.*SetSomethingNew.*tilewright lacks it",
        ),
        ((HOST, FIRST_INCLUDE, "static int boom = *(volatile int*)0;"), "crashed or hung as it started"),
        ((HOST, "constexpr uint64_t FLOAT_ROWS = 4;", "extern int FLOAT_ROWS;"), "optiling::FLOAT_ROWS"),
        ((HOST, "OP_ADD(ResidualRmsNorm);", ""), "no file in op_host defines an op"),
        ((HOST, ".SetTiling(optiling::TilingFunc)", ""), "registers a tiling function for ResidualRmsNorm"),
        (
            (HOST, '"ascend910b").AddConfig("ascend910_93"', '"ascend310p"'),
            "is defined for ascend310p, and not",
        ),
    ],
)
def test_a_project_that_cannot_be_loaded_says_why(tmp_path, edit, cause):
    with pytest.raises(Mistake, match=cause):
        load(edited(EXAMPLE, tmp_path, edit))


def test_a_missing_kernel_and_a_missing_compiler_are_named(tmp_path, monkeypatch):
    (edited(EXAMPLE, tmp_path) / KERNEL).unlink()
    with pytest.raises(Mistake, match="no file in op_kernel has the kernel residual_rms_norm"):
        load(tmp_path)
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(Refused, match="no-such-compiler"):
        load(EXAMPLE)


def test_a_repositorys_common_headers_and_settings_are_found_and_others_come_by_include(tmp_path):
    root = tmp_path / "library"
    edits = [
        (HOST, FIRST_INCLUDE, '#include "op_host/common.h"\n#include "extra.h"'),
        (HOST, "platform.GetCoreNumAiv()", "COMMON + EXTRA"),
        (KERNEL, "using namespace", '#include "../other/a.h"\n#include "../inc/b.h"\nusing namespace'),
    ]
    project = edited(EXAMPLE, root / "norm" / "mine", *edits)
    write(root / "CMakeLists.txt", "")
    write(root / "common/inc/op_host/common.h", "#define COMMON 3")
    write(root / "common/inc/op_kernel/b.h", "int from_common;")
    write(root / "math/other/op_kernel/a.h", "int from_neighbour;")
    settings = [{"name": "ResidualRmsNorm", "auto_sync": {"ascend910b": False}}]
    write(root / "scripts/kernel/binary_config/ascendc_config.json", json.dumps(settings))
    write(tmp_path / "more/extra.h", "#define EXTRA 1")
    write(tmp_path / "more/register/op_def_registry.h", "#error that of the toolkit")
    write(project / "op_host/op_api/aclnn_mine.cpp", "#error no part of the tiling")
    [op] = load(project, [tmp_path / "more"])
    assert default().block_dim == 4
    variant = op.kernels[0].code.variant(default(), 2201)
    assert all(name in str(variant.files) for name in ("from_common", "from_neighbour"))
    assert not variant.auto_sync


@pytest.mark.parametrize(
    ("line", "is_on"), [("OPTIONS --cce-auto-sync=off", False), ("# --cce-auto-sync=off", True)]
)
def test_the_projects_own_build_decides_on_automatic_syncs(tmp_path, line, is_on):
    write(tmp_path / "op_host/CMakeLists.txt", line)
    [op] = load(edited(EXAMPLE, tmp_path))
    assert op.kernels[0].code.variant(default(), 2201).auto_sync is is_on


def test_a_file_for_the_950_that_does_not_compile_costs_only_the_950(tmp_path):
    write(tmp_path / "op_host/tiling_arch35.cpp", '#include "closed/library.h"')
    load(edited(EXAMPLE, tmp_path, FOR_950_TOO))
    assert default().block_dim == 32
    with pytest.raises(Mistake, match=r"(?s)cannot be tiled for a 950: .*closed/library\.h"):
        default("Ascend950PR_9599")


def test_any_other_file_that_does_not_compile_stops_the_load_since_it_may_register_a_tiling(tmp_path):
    write(tmp_path / "op_host/second_tiling.cpp", "#error broken")
    with pytest.raises(Mistake, match=r"second_tiling\.cpp:1:.*broken"):
        load(edited(EXAMPLE, tmp_path))


def test_a_folder_for_the_950_that_defines_the_op_anew_is_a_build_of_its_own(tmp_path):
    edits = [FOR_950_TOO, (HOST, "platform.GetCoreNumAiv()", "2"), (KERNEL, "BUFFER_NUM = 2", "NEWER = 2")]
    project, newer = edited(EXAMPLE, tmp_path / "mine"), edited(EXAMPLE, tmp_path / "newer", *edits)
    for part in ("op_host", "op_kernel"):
        (newer / part).rename(project / part / "arch35")
    [op] = load(project)
    assert (default().block_dim, default("Ascend950PR_9599").block_dim) == (32, 2)
    variants = (op.kernels[0].code.variant(default(), arch) for arch in (2201, 3510))
    assert ["NEWER" in str(variant.files) for variant in variants] == [False, True]


def test_an_op_that_does_not_compile_leaves_the_others_of_its_folder(tmp_path, caplog):
    write(tmp_path / "op_host/cube.cpp", "TCubeTiling tiling;\nOP_ADD(Cube);")
    assert [op.name for op in load_project_ops(edited(EXAMPLE, tmp_path))] == ["residual_rms_norm"]
    assert "lacks the tiling of cube" in caplog.text


def extension(folder, body):
    head = f"from tilewright.ops import tunable\n@tunable(project={str(EXAMPLE)!r})\nclass Mine:\n"
    write(folder / "mine.py", head + body)
    return load(folder / "mine.py")[0]


def test_an_op_file_adds_data_and_a_reference(tmp_path):
    op = extension(
        tmp_path,
        "  def data(self): return {'x': 1, 'gamma': lambda random: [5] * self.shapes['gamma'][0]}\n"
        "  def reference(self, x, residual, gamma): return {'y': x * gamma, 'sum': x + self.attrs.epsilon}",
    )
    body = {**norm_body((1, 16)), "attrs": {"epsilon": 2}}
    case = Case(parse_workload(body))
    assert case.difference("y", np.full(16, 5, np.float16)) is None
    assert case.difference("sum", np.full(16, 3, np.float16)) is None
    assert case.difference("sum", np.full(16, 5, np.float16))
    assert op.kernels[0].entry.version != version(EXAMPLE)


def test_an_op_file_adds_a_stock_call(tmp_path):
    torch = pytest.importorskip("torch")
    op = extension(
        tmp_path,
        "  def stock(self, x, residual, gamma): return {'y': x * gamma, 'sum': x + self.attrs.epsilon}",
    )
    request = parse_workload({**norm_body((1, 16)), "attrs": {"epsilon": 2}}).request
    tensors = {name: torch.full(it.shape, 3.0) for name, it in op.tensors(request).items()}
    assert [result[0, 0] for _, result in op.stock(request)(tensors)()] == [9, 5]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("  pass", "needs a method reference or data"),
        ("  def launch(self): pass", "line 4: the project decides launch"),
        ("  def data(self): return {'z': 1}", "line 4: .*keys are among x, residual"),
        ("  def reference(self, **inputs):\n    return 1 / 0", "line 5: ZeroDivisionError"),
        ("  def reference(self, **inputs): return {}", "line 4: .*with the keys y, sum"),
    ],
)
def test_a_mistake_in_such_a_file_is_told_by_its_line(tmp_path, body, cause):
    with pytest.raises(Mistake, match=cause):
        extension(tmp_path, body)
        Case(parse_workload(norm_body())).before("y")
