import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.cann import circular_pads, numpy_circular_pad, numpy_view_copy, run_on_random_data, view_copies
from support.vectors import ROOT, vectors, workload_of
from tilewright.kernels.check import check
from tilewright.kernels.emulator import emulate
from tilewright.kernels.program import Nest, Phase, tasks_by_core
from tilewright.kernels.semantics import program_of
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.workloads import parse_workload

SOC = "Ascend950PR_9599"
SLICE = {"dtype": "float16", "dst": {"size": [6, 50, 96], "stride": [8000, 128, 1], "storage_shape": [99999]}}
HUGE = {
    "dtype": "float16",
    "dst": {"size": [600, 5000, 96], "stride": [800000, 128, 1], "storage_shape": [1 << 30]},
}


def copy(fields):
    return parse_workload({"op": "view_copy", "soc": SOC, **fields})


def edited(plan, **changes):
    """The tiling with an amount added to members, or to one entry of an array: `(index, amount)`."""
    values = plan.struct.unpack(plan.tiling.data)
    for name, change in changes.items():
        if isinstance(change, tuple):
            values[name][change[0]] += change[1]
        else:
            values[name] += change
    return plan.tiling._replace(data=plan.struct.pack(values))


@contextmanager
def kernel_that_runs(workload, program):
    with patch.dict(vars(workload.kernel), program=lambda tiling, soc: program):
        yield


def test_the_vendors_wrong_tilings_are_rejected():
    wrong = [vector for vector in vectors("view_copy") if "vendor_tiling_hex" in vector]
    assert len(wrong) == 15
    for vector in wrong:
        workload = workload_of(vector, "view_copy", SOC)
        assert emulate(
            workload, workload.plan().tiling._replace(data=bytes.fromhex(vector["vendor_tiling_hex"]))
        )


@pytest.mark.parametrize("fields", [SLICE, HUGE], ids=["whole", "sampled"])
@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"dstStorageOffset": 1}, "no part of the result"),
        ({"srcStorageOffset": 1}, "of src, which has"),
        ({"srcStorageOffset": -1}, "reaches bytes -2"),
        ({"blockSrcStride": (0, -1)}, "differs from NumPy"),
        ({"blockDstStride": (1, -128)}, "overlap"),
        ({"nddmaSize": (7, -1)}, "nothing filled"),
        ({"ubDstSize": (7, -1)}, "but the result has"),
        ({"bufferSize": -64}, "of tile, which has"),
        ({"bufferSize": 1 << 17}, "bytes of UB"),
        ({"blockFactor": -1}, "tasks, but there are"),
        ({"uo": 1}, "disagrees"),
    ],
)
def test_corrupted_tilings_are_rejected(fields, changes, problem):
    workload = copy(fields)
    plan = workload.plan({"template": "row", "load": "nddma", "split_axis": 1, "ub_factor": 7, "cores": 5})
    assert emulate(workload, plan.tiling) == []
    assert problem in " ".join(emulate(workload, edited(plan, **changes)))


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"key": 7}, "no tiling key 7"),
        ({"key": 122}, "has 128 bytes"),
        ({"key": 10004}, "of src, which has"),
        ({"block_dim": 0}, "from 1 to 65535"),
        ({"block_dim": 73}, "tasks, but there are"),
    ],
)
def test_corrupted_launches_are_rejected(changes, problem):
    workload = copy(SLICE)
    assert problem in " ".join(emulate(workload, workload.plan().tiling._replace(**changes)))


@pytest.mark.parametrize("local_memory", [None, 64, 253952])
def test_simt_needs_its_local_memory(local_memory):
    workload = copy(SLICE)
    tiling = workload.plan({"template": "simt"}).tiling
    assert "local_memory_bytes" in check(workload, tiling._replace(local_memory_bytes=local_memory))[0]


def test_too_many_bursts_are_rejected():
    workload = copy({"dtype": "int8", "dst": {"size": [8000, 4], "stride": [8, 1]}})
    plan = workload.plan({"template": "pure", "split_axis": 0, "ub_factor": 4000})
    assert "4096 bursts" in " ".join(check(workload, edited(plan, ubFactor=96, tailUbFactor=-96)))


def test_a_store_that_repeats_ub_without_end_is_rejected_before_it_is_run():
    dst = {"size": [1 << 20, 1024], "stride": [2048, 1]}
    workload = copy({"dtype": "int8", "dst": dst, "src": {"stride": [0, 1]}})
    plan = workload.plan(
        {"template": "simt", "split_axis": 0, "ub_factor": 2, "cores": 1, "wide_offsets": True}
    )
    one_tile = dict.fromkeys(("uo", "fusedBlockDims", "blockFactor"), 1 - (1 << 19))
    grown = (1 << 20) - 2
    tiling = edited(plan, **one_tile, ubFactor=grown, ubDstSize=(6, grown), contiguousUbDstStride=(6, -1024))
    assert check(workload, tiling) == ["one step has the extents [1048576, 1024], which no UB could hold"]


def test_a_load_of_a_store_needs_a_wait():
    workload = parse_workload(
        {"op": "circular_pad", "soc": "Ascend910B2", "dtype": "int8", "shape": [4, 9], "pad": [1, 1]}
    )
    tiling = workload.plan().tiling
    program = program_of(workload, tiling)
    hasty = program._replace(phases=tuple(phase._replace(then_wait=False) for phase in program.phases))
    with kernel_that_runs(workload, hasty):
        assert "no wait" in emulate(workload, tiling)[0]


def test_two_cores_may_not_write_one_byte_even_alike():
    workload = copy(SLICE)
    tiling = workload.plan({"cores": 2}).tiling
    program = program_of(workload, tiling)
    (phase,) = program.phases
    again = phase._replace(core_tasks=(0, sum(phase.core_tasks)))
    with kernel_that_runs(workload, program._replace(phases=(phase, again))):
        assert "which core 0 writes" in emulate(workload, tiling)[0]


def test_cores_may_not_share_a_workspace_slot():
    workload = parse_workload(
        {"op": "circular_pad", "soc": "Ascend910B2", "dtype": "int8", "shape": [4, 4, 9], "pad": [1, 1]}
    )
    assert emulate(workload, edited(workload.plan(), workspaceLen=-32))


@pytest.mark.parametrize("elements", [1, 2, 8])
@pytest.mark.parametrize(("op", "field"), [("clamp", "max"), ("select_with_bytes_mask", "scalar")])
def test_a_wrong_scalar_shows_even_in_a_tiny_tensor(op, field, elements):
    fields = {"op": op, "soc": SOC, "dtype": "float32", "shape": [elements]}
    six, seven = (parse_workload({**fields, field: value}) for value in (6, 7))
    assert "differs from NumPy" in emulate(seven, six.plan().tiling)[0]


def mutate(data, plan):
    member = data.draw(st.sampled_from(plan.struct.members))
    amount = data.draw(st.sampled_from([-1, 1, 2, -8, 32, 100, 1 << 20, 1 << 40, -(1 << 62), 1 << 62]))
    change = amount if member.length is None else (data.draw(st.integers(0, member.length - 1)), amount)
    try:
        return edited(plan, **{member.name: change})
    except Refused:
        return plan.tiling._replace(block_dim=plan.tiling.block_dim + 1)


@settings(max_examples=400)
@given(view_copies(), st.data())
def test_a_mutated_copy_passes_only_if_it_equals_numpy(fields, data):
    workload = copy(fields)
    tiling = mutate(data, workload.plan())
    if not emulate(workload, tiling):
        tensors, result = run_on_random_data(workload, tiling)
        assert np.array_equal(result, numpy_view_copy(fields, tensors))


@settings(max_examples=100)
@given(circular_pads(), st.data())
def test_a_mutated_pad_passes_only_if_it_equals_numpy(fields, data):
    workload = parse_workload({"op": "circular_pad", "soc": "Ascend910B2", **fields})
    try:
        tiling = mutate(data, workload.plan())
    except Refused:
        return
    if not emulate(workload, tiling):
        tensors, result = run_on_random_data(workload, tiling)
        assert np.array_equal(result, numpy_circular_pad(fields, tensors))


@settings(max_examples=100)
@given(st.sampled_from([10001, 111, 224, 188]), st.integers(1, 80), st.binary(min_size=640, max_size=640))
def test_arbitrary_bytes_are_rejected(key, block_dim, data):
    assert emulate(copy(SLICE), Tiling(key, block_dim, data[: 128 if key > 1000 else None]))


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.data())
def test_tasks_by_core_equals_counting(grid, data):
    numbers = np.arange(np.prod(grid)).reshape(grid)
    starts = [data.draw(st.integers(0, size - 1)) for size in grid]
    part = numbers[
        tuple(
            slice(start, data.draw(st.integers(start + 1, size)))
            for start, size in zip(starts, grid, strict=True)
        )
    ]
    ends = [*sorted(data.draw(st.lists(st.integers(0, numbers.size), max_size=5))), numbers.size]
    nest = Nest(part.shape, part.min(), tuple(stride // numbers.itemsize for stride in numbers.strides), ())
    counted = np.bincount(np.searchsorted(ends, part.ravel(), side="right"), minlength=len(ends))
    assert tasks_by_core(Phase((nest,), tuple(np.diff([0, *ends]))), nest).tolist() == counted.tolist()


def test_gigabytes_are_emulated_in_little_memory():
    script = """
from pathlib import Path
from support.vectors import vectors, workload_of
from tilewright.kernels.emulator import emulate
large = [vector for vector in vectors("view_copy") if vector["name"].startswith("gb_")]
large = [workload_of(vector, "view_copy", "Ascend950PR_9599") for vector in large]
pad = {"request": {"dtype": "int8", "shape": [40, 3, 990, 990], "pad": [495, 495, 495, 495, 3, 3]}}
large.append(workload_of(pad, "circular_pad", "Ascend910B2"))
joined = {"request": {"dtype": "int8", "shapes": [[512, 700 + n] for n in range(256)], "axis": 1}}
large.append(workload_of(joined, "concat", "Ascend910B2"))
assert len(large) == 10 and not any(emulate(workload, workload.plan().tiling) for workload in large)
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
    if not sys.platform.startswith("linux"):
        pytest.skip("needs Linux's /proc")
    peak_kib = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT / "tests")
    assert int(peak_kib) * 1024 < 300_000_000
