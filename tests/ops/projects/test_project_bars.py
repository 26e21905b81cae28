"""How long a bar on a project's tiling lasts."""

from support.exports import made_up_bar
from support.op_files import _own_registry  # noqa: F401 - a fixture
from support.projects import EXAMPLE, edited, norm_body
from tilewright.ops import load
from tilewright.tiling.bars import barred_version, find_fault
from tilewright.tiling.workloads import parse_workload


def bar_on_default(by_tolerance):
    entry = parse_workload(norm_body()).kernel.entry
    return made_up_bar(norm_body(), cause="wrong", version=barred_version(entry, by_tolerance))


def holds(bar, **tolerance):
    body = norm_body()
    workload = parse_workload(body | {"outputs": [it | tolerance for it in body["outputs"]]})
    return find_fault(workload, workload.plan(), [bar]) is not None


def test_a_missed_tolerance_does_not_bind_a_request_with_a_wider_one():
    load(EXAMPLE)
    missed, fault = bar_on_default(by_tolerance=True), bar_on_default(by_tolerance=False)
    assert holds(missed) and holds(missed, rtol=1e-6) and holds(fault, rtol=0.1)
    assert not holds(missed, rtol=0.1) and not holds(missed, atol=0.1)


def test_a_fault_outlives_an_edit_of_the_host_code_that_leaves_the_same_bytes(tmp_path):
    load(edited(EXAMPLE, tmp_path))
    fault = bar_on_default(by_tolerance=False)
    load(edited(EXAMPLE, tmp_path, ("op_host/residual_rms_norm.cpp", "FLOAT_ROWS = 4", "FLOAT_ROWS = 2 + 2")))
    assert holds(fault)
    load(edited(EXAMPLE, tmp_path, ("op_kernel/residual_rms_norm.cpp", "NUM = 2", "NUM = 1")))
    assert not holds(fault)
