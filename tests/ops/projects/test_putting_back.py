"""A project is built with the exported header and its one line, as its owner would build it."""

import pytest

from support.exports import made_up_result
from support.projects import EXAMPLE, PROBE, edited, norm_body, probe, served, tensor
from tilewright.formats.export import export
from tilewright.kernels.check import require_safe
from tilewright.ops.projects import load_project
from tilewright.ops.projects.host import build_host
from tilewright.ops.projects.process import TilingProcess
from tilewright.ops.projects.toolkit import TOOLKIT_HEADERS
from tilewright.ops.sources import Sources
from tilewright.tiling.workloads import parse_workload

HOST, KERNEL = "op_host/residual_rms_norm.cpp", "op_kernel/residual_rms_norm.cpp"
WINNER = {"cores": 8, "ub_bytes": 16384}


def with_the_line(project, folder, results, *edits):
    host, start = f"op_host/{project.name}.cpp", "(gert::TilingContext* context) {\n"
    line = (host, start, start + "    TILEWRIGHT_APPLY_WINNER(context);  // tuned\n\n")
    edited(
        project,
        folder,
        line,
        (host, '#include "register', '#include "tilings.h"\n#include "register'),
        *edits,
    )
    (folder / "op_host/tilings.h").write_text("".join(export(results, "header", verify=require_safe)))
    return folder


def built(folder):
    """Its tiling function, from a workload to a block count and bytes; and what the last call logged."""
    sources = Sources(list(folder.glob("op_host/*.cpp")), generated=TOOLKIT_HEADERS)
    process = TilingProcess(build_host(sources.copies()[0], sources.root_names), folder)
    [[child]] = process._idle.values()
    return lambda workload: launch(process.tile(workload.request, workload.platform)), child.log


def launch(tiling):
    return tiling.block_dim, tiling.data


@pytest.fixture
def norm():
    served(EXAMPLE)
    return parse_workload(norm_body())


def test_a_winner_applies_to_its_own_call_and_every_other_falls_through(tmp_path, norm):
    tile, log = built(with_the_line(EXAMPLE, tmp_path, [made_up_result(norm_body(), WINNER)]))
    assert tile(norm) == launch(norm.plan(WINNER).tiling) != launch(norm.plan().tiling)
    others = [
        norm_body((65, 256)),
        norm_body(dtype="bfloat16"),
        {**norm_body(), "attrs": {"epsilon": 1e-5}},
        {**norm_body(), "soc": "Ascend910B1"},
        {**norm_body(), "cores": 40},
        {**norm_body(), "ub_bytes": 100000},
    ]
    for other in map(parse_workload, others):
        assert (tile(other), log()) == (launch(other.plan().tiling), "")


def test_the_line_and_the_header_are_no_part_of_what_is_tuned(tmp_path, norm):
    [kernel] = load_project(with_the_line(EXAMPLE, tmp_path, [made_up_result(norm_body(), WINNER)])).kernels
    assert kernel.entry.version == norm.kernel.entry.version
    assert kernel.plan(norm.request, norm.platform, kernel.knobs()).tiling == norm.plan().tiling


@pytest.mark.parametrize(
    ("edit", "blocks", "cause"),
    [
        ((HOST, "platform.GetCoreNumAiv()", "16"), 16, "no longer gives what it gave at tuning"),
        ((KERNEL, "BUFFER_NUM = 2", "BUFFER_NUM = 1"), 32, "source has changed since tuning"),
    ],
)
def test_a_winner_of_a_changed_source_is_not_applied_and_the_log_says_so(tmp_path, norm, edit, blocks, cause):
    tile, log = built(with_the_line(EXAMPLE, tmp_path, [made_up_result(norm_body(), WINNER)], edit))
    assert tile(norm)[0] == blocks
    assert cause in log()


def test_cpp_finds_the_geometry_of_every_kind_of_tensor_and_attribute(tmp_path):
    x, y = tensor([4]), tensor([8])
    workloads = [
        probe(),
        probe([tensor([], "float16", format="NHWC"), tensor([0, 2], "int16")], [y, tensor([1], "float16")]),
        probe([x, None, tensor([3], "int32", values=[1, -2, 3])]),
        probe([x, x, tensor([999], "int32", values=list(range(999)))]),
        probe(mode="é", scale=0.1, axes=[-(1 << 63)], copy=True, pairs=[[], [1, 2]], weights=[0.1, -0.0]),
        probe(soc="Ascend950PR_9599"),
    ]
    results = [made_up_result(workload.to_json(), {"cores": 3}) for workload in workloads]
    tile, _ = built(with_the_line(PROBE, tmp_path, results))
    assert list(map(tile, workloads)) == [launch(it.plan({"cores": 3}).tiling) for it in workloads]
    other = probe([x, x, tensor([999], "int32", values=[*range(998), 0])])
    assert tile(other) == launch(other.plan().tiling)
