import os
import signal
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.projects import EXAMPLE, PROBE, keyed, norm_body, probe, served, tensor
from tilewright.ops.projects import load_project, process
from tilewright.tiling.errors import Mistake, Refused
from tilewright.tiling.socs import find_platform
from tilewright.tiling.workloads import parse_workload

# A nested struct starts on 8 bytes and is padded to 8, and so is the whole.
PROBE_LAYOUT = struct.Struct("<b7x B3xIH6x 3h2x Q f4x")


def told(workload, **knobs):
    names = ("flag", "calls", "cores", "arch", "value", "axis", "second", "ub", "scale")
    return dict(zip(names, PROBE_LAYOUT.unpack(workload.plan(knobs).tiling.data), strict=True))


def test_the_default_is_what_the_function_makes_of_the_whole_chip_and_of_the_default_attributes():
    tiling = probe().plan().tiling
    assert (tiling.key, tiling.block_dim, tiling.workspace_bytes) == (7, 1, (16 << 20) + 32)
    assert tiling.arguments == ("x", None, None, "y", None, "workspace", "tiling")
    assert list(told(probe()).values()) == [1, 1, 48, 2201, -1, 2, -1, 196352, 0.5]
    assert told(probe(soc="Ascend950PR_9599")).items() >= {"cores": 72, "arch": 3510, "ub": 253952}.items()


def test_an_answer_shows_the_declared_fields():
    plan = probe(copy=True).plan()
    assert plan.struct.unpack(plan.tiling.data) == {
        "flag": -1,
        "told.calls": 1,
        "told.cores": 48,
        "told.arch": 2201,
        "sizes": [-1, 2, -1],
        "ub": 196352,
        "scale": 0x3F000000,
    }


def test_knobs_reach_both_the_parse_and_the_tiling_and_no_call_sees_an_earlier_one():
    for cores in (5, 6):
        seen = told(probe(), cores=cores, ub_bytes=1000 * cores)
        assert (seen["cores"], seen["ub"], seen["calls"]) == (cores, 1000 * cores, 1)
    with pytest.raises(Refused, match=r"knobs\.cores is 49: it must be from 1 to 48"):
        probe().plan({"cores": 49})


def test_attributes_and_values_reach_the_function_and_a_plain_index_skips_absent_inputs():
    sizes = tensor([3], "int32", values=[4, 5, 6])
    seen = told(probe([tensor([4]), None, sizes], scale=-0.25, axes=[9, 8, 7], copy=True))
    assert seen.items() >= {"flag": -1, "value": 5, "axis": 7, "second": 3, "scale": -0.25}.items()


def test_the_sign_of_a_zero_is_not_lost_to_an_earlier_request():
    assert probe(scale=0.0).plan().tiling != probe(scale=-0.0).plan().tiling


def test_candidates_are_distinct_and_their_knobs_give_them_again():
    served(EXAMPLE)
    workload = parse_workload({**norm_body((20, 4096)), "cores": 10})
    plans = workload.candidates()
    assert plans[0].knobs.to_json() == {"cores": 10, "ub_bytes": 196352}
    assert [plan.tiling.block_dim for plan in plans] == [10, 7, 4, 2, 1]
    assert all(workload.plan(plan.knobs.to_json()).tiling == plan.tiling for plan in plans)


def test_a_refusal_quotes_the_logged_errors_alone():
    with pytest.raises(
        Refused, match=r"Probe refused the request: probe\.cpp:\d+: 7 is too many$"
    ) as refusal:
        probe(mode="refuse").plan()
    assert not isinstance(refusal.value, Mistake)


@pytest.mark.parametrize(
    ("mode", "cause"),
    [
        ("crash", r"crashed \(Segmentation fault\)"),
        ("spin", "did not end within 1000 ms of CPU time"),
        ("exit", "stopped$"),
        ("throw", "crashed.*thrown on purpose"),
        ("greedy", "needs more than 1024 MiB"),
        ("peek", "reads the values of x, which its definition does not mark with ValueDepend"),
        ("lacking", "calls AscendC::GetSoftMaxMaxTmpSize.* tilewright lacks"),
        ("idle", "set 0 blocks"),
    ],
)
def test_a_function_that_fails_fails_one_request(mode, cause):
    with pytest.raises(Refused, match=cause):
        probe(mode=mode).plan()
    assert told(probe(axes=[len(cause)]))["axis"] == len(cause)


def test_a_function_that_waits_for_ever_holds_up_no_other_thread(monkeypatch):
    monkeypatch.setattr(process, "CLOCK_LIMIT_S", 2)
    [kernel] = (op := load_project(PROBE)).kernels

    def plan(**attrs):
        request = op.request(inputs=[tensor([4])], outputs=[tensor([8])], attrs=attrs)
        return kernel.plan(request, find_platform("Ascend910B2"), kernel.knobs()).tiling

    with ThreadPoolExecutor(4) as pool:
        sleeper = pool.submit(plan, mode="sleep")
        tilings = list(pool.map(lambda axis: plan(axes=[axis]), range(40)))
        assert not sleeper.done()
    assert [PROBE_LAYOUT.unpack(tiling.data)[5] for tiling in tilings] == list(range(40))
    assert "did not end within 2 s" in str(sleeper.exception())


def test_a_child_that_is_killed_is_replaced(monkeypatch):
    children, start = [], process.subprocess.Popen
    load_project(PROBE)  # so that no compiler is among the children
    with monkeypatch.context() as patch:
        patch.setattr(
            process.subprocess, "Popen", lambda *a, **k: children.append(start(*a, **k)) or children[-1]
        )
        op = load_project(PROBE)
    os.kill(children[-1].pid, signal.SIGKILL)
    request, [kernel] = op.request(inputs=[tensor([4])], outputs=[tensor([8])]), op.kernels
    assert kernel.plan(request, find_platform("Ascend910B2"), kernel.knobs()).tiling.key == 7


def test_a_template_key_packs_its_first_argument_lowest_and_a_uint_by_its_place():
    assert keyed(dtype="float16", step=20).plan().tiling.key == 1 | 4 << 8
    assert keyed(step=2, wide=True).plan().tiling.key == 1 << 12


@pytest.mark.parametrize("attrs", [{"step": 30}, {"step": 20, "wide": True}, {"step": 5}])
def test_a_key_that_the_build_has_no_kernel_for_is_refused(attrs):
    with pytest.raises(Refused, match=r"shared\.h selects no kernel"):
        keyed(**attrs).plan()
