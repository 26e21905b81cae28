"""Each kind of fault, seeded into a right kernel, is found on its line."""

import re
from pathlib import Path

import pytest

from support.cpu import needs_compiler, op_apart
from tilewright.kernels.cpu.checker import Checker

pytestmark = needs_compiler
SOURCE = Path(__file__).with_name("seeded.cpp")
NUMBERED = re.findall(r"\w+", re.search(r"enum Fault {(.*?)}", SOURCE.read_text(), re.DOTALL)[1])

# The kind of the first problem, and a part of its text.
PROBLEMS = {
    "TOO_MUCH_UB": ("overflow", "194560 bytes end at 197632, of 196608"),
    "RESERVED_UB": ("overflow", "Select overwrites UB from byte 188416"),
    "PAST_BUFFER": ("bounds", "writes bytes 4000 to 4128, and the buffer has 4096"),
    "NO_BUFFER": ("bounds", "never given a buffer"),
    "PAST_INPUT": ("bounds", "reads bytes 16352 to 16416 of x, which has 16384"),
    "PAST_OUTPUT": ("bounds", "writes bytes 16384 to 16416 of y"),
    "INPUT_WRITTEN": ("bounds", "declared as an input only"),
    "POINTER_PAST": ("bounds", "a pointer reaches byte 278528 of y"),
    "UNALIGNED": ("alignment", "byte 3088 of UB, which is no multiple of 32"),
    "TOO_MANY_BURSTS": ("parameter", "0 to 4095 bursts, and gets 4096"),
    "TOO_MANY_REPEATS": ("parameter", "0 to 255 repeats, and gets 256"),
    "WIDE_MASK": ("parameter", "mask of 0 to 64 for this type, and gets 129"),
    "NO_SUCH_CAST": ("parameter", "no Cast from float to int32 with CAST_NONE"),
    "OVERLAP": ("parameter", "repeat 1 reads byte 3328"),
    "NO_QUEUE": ("sync", "no MTE2_V flag"),
    "STORE_NOT_AWAITED": ("sync", "no MTE3_V flag"),
    "NO_BARRIER": ("sync", "no PipeBarrier<PIPE_V>"),
    "NO_SCALAR_FLAG": ("sync", "no MTE2_S flag"),
    "LOADS_OVERLAP": ("sync", "no PipeBarrier<PIPE_MTE2>"),
    "SET_TWICE": ("sync", "flag 1 of MTE2_MTE3 is set twice"),
    "LEFT_SET": ("sync", "flag 1 of MTE2_MTE3 is left set"),
    "NEVER_SET": ("deadlock", "which nothing has set"),
    "NEVER_FREED": ("deadlock", "has 2 buffer(s)"),
    "NEVER_QUEUED": ("deadlock", "no EnQue"),
    "QUEUE_FULL": ("deadlock", "its depth is 1"),
    "ONE_CORE_LEAVES": ("deadlock", "only 3 of the 4 cores"),
    "SAME_PLACE": ("race", "from byte 0 of workspace, which core 0 writes"),
    "NO_SYNC_ALL": ("race", "reads 32 byte(s) from byte 0 of workspace, which core 0 writes"),
    "SAME_LINE": ("race", "bytes 2048 to 2112 of workspace"),
    "SKIPPED": ("unwritten", "element 1792 of y"),
    "NOT_LOADED": ("uninitialized", "byte 4096 of y"),
    "FRESH_WORKSPACE": ("uninitialized", "byte 4096 of y"),
    "ADDS_TO_NOTHING": ("uninitialized", "builds on byte 4096 of y"),
    "DIRTY_COUNTERS": ("uninitialized", "must start as zeros"),
    "WRONG": ("wrong", "y[1024] is"),
    "SLIGHTLY_WRONG": ("wrong", "rtol"),
    "ENDLESS": ("hang", "within 1 s"),
    "STRAY": ("crash", "stray pointer"),
    "RECURSION": ("crash", "overflows its stack"),
}
OF_OTHER_CORES = {"ONE_CORE_LEAVES": 0, "DIRTY_COUNTERS": 3, "SAME_LINE": 2, "SKIPPED": None}


def line_of(fault):
    lines = enumerate(SOURCE.read_text().splitlines(), 1)
    return next((number for number, line in lines if fault in line.partition("//")[2].split()), None)


@pytest.fixture(scope="module")
def workload():
    return op_apart(SOURCE.with_suffix(".py"))


@pytest.fixture(scope="module")
def check(workload):
    with Checker(workload, deadline_s=1) as checker:
        yield lambda fault, **knobs: checker.check(
            workload.plan({"fault": NUMBERED.index(fault), **knobs}).tiling
        )


@pytest.mark.parametrize("fault", ["NONE", "UNUSED_GARBAGE", "SPINS"])
def test_the_right_kernel_has_no_finding(check, fault):
    verdict = check(fault)
    assert (verdict.problems, verdict.warnings, verdict.obstacle) == ((), (), None)
    assert verdict.ok and verdict.computed and verdict.syncs_cores


@pytest.mark.parametrize("fault", PROBLEMS)
def test_a_fault_is_found_on_its_line(check, fault):
    verdict = check(fault)
    first, (kind, text) = verdict.problems[0], PROBLEMS[fault]
    assert (first.kind, first.line, first.core) == (kind, line_of(fault), OF_OTHER_CORES.get(fault, 1))
    assert text in first.text and first.by_tolerance == (kind == "wrong") and not verdict.ok
    if first.line:
        assert str(first).startswith(f"{SOURCE}:{first.line}: {kind} on core {first.core}: ")
    assert check("NONE").ok, "a fault leaves nothing behind"


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("ROUNDED_READ", "bounds"),
        ("ROUNDED_DOWN", "alignment"),
        ("ROUNDED_RACE", "race"),
        ("SAME_VALUES", "race"),
        ("FRESH_VALUE", "uninitialized"),
    ],
)
def test_what_may_do_no_harm_is_only_a_warning(check, fault, kind):
    verdict = check(fault)
    assert verdict.ok
    assert [warning.identity for warning in verdict.warnings] == [(kind, str(SOURCE), line_of(fault))]


@pytest.mark.parametrize("fault", ["CUBE_BUFFER", "MIXED"])
def test_a_kernel_that_needs_cube_cores_is_refused_and_not_blamed(check, fault):
    verdict = check(fault)
    assert (verdict.obstacle.kind, verdict.obstacle.line) == ("refused", line_of(fault))
    assert not verdict.problems and not verdict.ok


def test_a_fault_keeps_its_identity_under_another_tiling(check):
    few, many = (check("NOT_LOADED", cores=cores).problems[0] for cores in (2, 4))
    assert few.identity == many.identity and few.text != many.text


def test_more_blocks_than_cores_cannot_all_meet(workload):
    tiling = workload.plan({"cores": 64}).tiling
    with Checker(workload) as checker:
        assert "only 48 of the 64 can run at once" in checker.check(tiling).problems[-1].text


def test_the_compiler_adds_only_vector_and_scalar_syncs(tmp_path):
    (tmp_path / SOURCE.name).write_text(SOURCE.read_text())
    op_file = tmp_path / "seeded.py"
    op_file.write_text(SOURCE.with_suffix(".py").read_text().replace("auto_sync=False", "auto_sync=True"))
    workload = op_apart(op_file)
    with Checker(workload) as checker:
        passes = {
            fault: checker.check(workload.plan({"fault": NUMBERED.index(fault)}).tiling).ok
            for fault, (kind, _) in PROBLEMS.items()
            if kind == "sync"
        }
    assert {fault for fault, ok in passes.items() if ok} == {"NO_BARRIER", "NO_SCALAR_FLAG"}
