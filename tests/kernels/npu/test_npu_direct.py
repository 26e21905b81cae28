"""The launch for integrators, in a process that has started the runtime itself, as a framework does."""

import ctypes
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.strategies import sampled_from

from support.cann import view_copies
from tilewright.kernels.npu import direct
from tilewright.kernels.npu.context import Context
from tilewright.kernels.npu.direct import launch
from tilewright.kernels.npu.errors import AclError
from tilewright.kernels.npu.toolkit import find_toolkit
from tilewright.kernels.program import reach
from tilewright.kernels.semantics import program_of
from tilewright.ops import load
from tilewright.tiling.answers import answer
from tilewright.tiling.errors import Refused
from tilewright.tiling.winners import Preference, choose
from tilewright.tiling.workloads import parse_workload

A2, A5 = "Ascend910B2", "Ascend950PR_9599"
WRITE = {"op": "view_copy", "dtype": "int16", "dst": {"size": [4, 3, 8], "stride": [80, 8, 1], "offset": 40}}
PAD = {"op": "circular_pad", "dtype": "int32", "shape": [2, 5, 6], "pad": [1, 2, 2, 0]}


def served(fields, soc, **more):
    workload = parse_workload(fields | more, soc=soc)
    return answer(workload, choose(workload, Preference()))


class Framework:
    """The stand-in's device memory is host memory, so arrays can look straight at it."""

    def __init__(self, host):
        self.host, self.context = host, Context(find_toolkit(), 0, kernel_timeout_s=10)
        self.stream, self.wait = self.context.stream, self.context.wait

    def array(self, values):
        address = self.context.allocate(values.nbytes, ExitStack())
        array = np.frombuffer((ctypes.c_char * values.nbytes).from_address(address), values.dtype)
        array[:] = values.ravel()
        return array.reshape(values.shape)


@pytest.fixture
def framework(standin):
    direct._runtime.cache_clear()
    return lambda soc, **options: Framework(standin(soc, **options))


@pytest.mark.parametrize(("soc", "kernel"), [(A5, "cann"), (A2, "tilewright")])
def test_a_write_into_a_cache_by_addresses(framework, soc, kernel):
    npu = framework(soc)
    cache, new = npu.array(np.zeros((4, 10, 8), np.int16)), npu.array(np.arange(1, 97, dtype=np.int16))
    launch(served(WRITE, soc, kernel=kernel), dst=cache.ctypes.data, src=new.ctypes.data, stream=npu.stream)
    assert not cache.any()
    npu.wait()
    wanted = np.zeros_like(cache)
    wanted[:, 5:8] = new.reshape(4, 3, 8)
    assert (cache == wanted).all()


@settings(max_examples=25)
@given(view_copies(), sampled_from(["cann", "tilewright"]))
def test_no_tiling_reaches_outside_its_views(fields, kernel):
    """Or the launch would take it for another tensor's."""
    workload = parse_workload({"op": "view_copy", **fields, "soc": A5, "kernel": kernel})
    width, axes, src_offset, dst_offset = workload.request.as_copy
    views = {
        side: range(offset * width, (offset + sum((a.size - 1) * getattr(a, side) for a in axes) + 1) * width)
        for side, offset in (("src", src_offset), ("dst", dst_offset))
    }
    for plan in workload.candidates()[::7]:
        assert reach(program_of(workload, plan.tiling)) == views


@pytest.mark.parametrize("op", ["clamp", "select_with_bytes_mask"])
def test_an_element_wise_kernel_works_in_place_but_not_shifted(framework, op):
    npu, values = framework(A2), np.arange(-20_000, 20_000, dtype=np.int32)
    x, other = npu.array(values), npu.array(np.abs(values) % 3)
    if op == "clamp":
        fields, name, wanted = {"min": "tensor"}, "min", np.maximum(values, other)
    else:
        fields, name, wanted = {"mask_dtype": "int32", "scalar": 7}, "mask", np.where(other, 7, values)
    tiling = served({"op": op, "dtype": "int32", "shape": [len(x)], **fields}, A2, cores=2)
    good = {"x": x.ctypes.data, "y": x.ctypes.data, name: other.ctypes.data, "stream": npu.stream}
    with pytest.raises(Refused, match="x and y overlap"):
        launch(tiling, **good | {"y": x.ctypes.data + 4})
    with pytest.raises(Refused, match=f"{name} and y overlap"):
        launch(tiling, **good | {name: x.ctypes.data})
    launch(tiling, **good)
    npu.wait()
    assert (x == wanted).all()


def test_unsafe_launches_are_refused(framework):
    npu = framework(A5)
    base, tiling = npu.array(np.zeros(4096, np.int16)).ctypes.data, served(WRITE, A5)
    good = {"dst": base, "src": base + 4096, "stream": npu.stream}
    for arguments, cause in (
        ({"src": base + 4098}, "src is at .* a multiple of 8"),
        ({"dst": 0}, "dst is at 0x0"),
        ({"src": base + 600}, "src and dst overlap"),
        ({"src": base - 104}, "src and dst overlap"),
        ({"src": None}, "src is required"),
        ({"source": base}, "no buffer 'source'"),
        ({"stream": None}, "stream is required"),
        ({"src": np.zeros(96)}, "no mix"),
    ):
        with pytest.raises(Refused, match=cause):
            launch(tiling, **good | arguments)
    with pytest.raises(Refused, match="version 0 of view_copy"):
        launch(tiling | {"launch": tiling["launch"] | {"kernel_version": "0"}}, **good)
    with pytest.raises(Refused, match=f"is for {A2}, but the device is an {A5}"):
        launch(served(WRITE, A2, kernel="tilewright"), **good)
    launch(tiling, **good | {"src": base + 608})  # in the same storage, just past the destination
    npu.wait()

    with ThreadPoolExecutor() as pool, pytest.raises(Refused, match="this thread has no NPU"):
        pool.submit(launch, tiling, **good).result()


def test_the_stand_in_objects_to_a_broken_rule(framework):
    npu = framework(A5)
    base = npu.array(np.zeros(4096, np.int16)).ctypes.data
    launch(served(WRITE, A5), dst=base, src=base + 4096, stream=npu.stream)
    with pytest.raises(AclError, match=r"107000.*Idle"):
        npu.context.acl.aclrtFree(base)
    assert npu.host.get("misuse").startswith("aclrtFree")
    npu.host.set(misuse="")


def test_a_binary_whose_struct_may_differ_is_not_launched(framework):
    npu = framework(A5)
    npu.host.edit_descriptions(opParaSize=4096)
    with pytest.raises(Refused, match="may have changed the struct"):
        launch(served(WRITE, A5), dst=4096, src=8192, stream=npu.stream)


@pytest.fixture
def torch_npu(framework, monkeypatch):
    """Real torch tensors in the stand-in's memory, and a task queue that holds operators back."""
    torch = pytest.importorskip("torch")

    def start(soc, **options):
        npu, queue = framework(soc, **options), []

        class NpuTensor(torch.Tensor):
            device, format = "npu:0", 2

            def new_empty(self, size):
                return to_npu(torch.empty(size, dtype=self.dtype))

        class Stream:
            @property
            def npu_stream(self):
                while queue:
                    queue.pop(0)()
                return npu.stream

        def to_npu(tensor):
            return torch.from_numpy(npu.array(tensor.numpy())).as_subclass(NpuTensor)

        streams = SimpleNamespace(current_stream=Stream, stream=nullcontext)
        module = SimpleNamespace(npu=streams, get_npu_format=lambda tensor: tensor.format)
        monkeypatch.setitem(sys.modules, "torch_npu", module)
        return torch, SimpleNamespace(tensor=to_npu, queue=queue, wait=npu.wait, stream=npu.stream)

    return start


def test_a_view_is_launched_at_its_storage_after_queued_operators(torch_npu):
    torch, npu = torch_npu(A5)
    values = torch.arange(1, 97, dtype=torch.int16).view(4, 3, 8)
    first, second, cache = (npu.tensor(tensor) for tensor in (values, values * 0, values.new_zeros(4, 10, 8)))
    dense = served(WRITE | {"dst": {"size": [96]}}, A5)
    npu.queue.append(lambda: launch(dense, dst=second.data_ptr(), src=first.data_ptr(), stream=npu.stream))
    launch(served(WRITE, A5), dst=cache[:, 5:8], src=second)
    npu.wait()
    assert torch.equal(cache[:, 5:8], values) and cache.count_nonzero() == 96

    elsewhere, private = npu.tensor(values), npu.tensor(values)
    elsewhere.device, private.format = "npu:1", 29
    for arguments, cause in (
        ({"dst": cache[:, 6:9]}, "for another tensor than dst"),
        ({"dst": cache[:, 4:7]}, "for another tensor than dst"),
        ({"src": first[:2]}, "for another tensor than src"),
        ({"src": cache}, "overlap"),
        ({"src": values}, "src is on cpu"),
        ({"src": elsewhere}, "src is on npu:1"),
        ({"src": private}, "private NPU format"),
        ({"stream": npu.stream}, "no mix"),
    ):
        with pytest.raises(Refused, match=cause):
            launch(served(WRITE, A5), **{"dst": cache, "src": first} | arguments)


def test_other_ops_start_at_the_tensors_first_element_and_get_a_workspace(torch_npu):
    torch, npu = torch_npu(A2)
    x = npu.tensor(torch.arange(90, dtype=torch.int32).view(3, 5, 6))[1:]
    y = npu.tensor(torch.zeros(2, 7, 9, dtype=torch.int32))
    tiling = served(PAD, A2)
    launch(tiling, x=x, y=y)
    npu.wait()
    assert torch.equal(y, torch.nn.functional.pad(x, PAD["pad"], mode="circular"))
    with pytest.raises(Refused, match="x must be contiguous"):
        launch(tiling, x=x.transpose(1, 2), y=y)
    with pytest.raises(Refused, match="for another tensor than workspace"):
        launch(tiling, x=x, y=y, workspace=y.new_empty(1000))
    with pytest.raises(Refused, match="workspace is required"):
        launch(tiling, x=x.data_ptr(), y=y.data_ptr(), stream=npu.stream)


def test_a_users_kernel_is_launched_only_on_the_tensors_that_its_answer_lists(torch_npu):
    torch, npu = torch_npu(A2, cann_version="9.1.0")
    load(Path(__file__).parent / "ops")
    tiling = json.loads(json.dumps(served({"op": "affine", "n": 8192}, A2)))
    x = npu.tensor(torch.arange(8192).remainder(100).half().view(64, 128))
    good = {"x": x, "y": npu.tensor(torch.zeros(8192).half()), "echo": npu.tensor(torch.zeros(8).long())}
    launch(tiling, **good)
    npu.wait()
    assert torch.equal(good["y"], 1.5 * x.flatten()) and good["echo"][2] == 1 << 40
    for arguments, cause in (
        ({"x": x.view(torch.int16)}, r"for float16 \[8192\], but x is int16 \[64, 128\]"),
        ({"x": npu.tensor(torch.zeros(8200).half())}, r"but x is float16 \[8200\]"),
        ({"x": x.T}, "x must be contiguous"),
        ({"y": x}, "x and y overlap"),
        ({"echo": good["y"].view(torch.int64)[:8]}, "echo and y overlap"),
        ({"echo": None}, "echo is required"),
    ):
        with pytest.raises(Refused, match=cause):
            launch(tiling, **good | arguments)
    for change, cause in (
        ({"constants": {"OFFSET": "1\n#include <x>"}}, "neither a number nor an identifier"),
        ({"launch": tiling["launch"] | {"entry": "affine<half>(); f"}}, "no kernel's name"),
        ({"launch": tiling["launch"] | {"kernel_version": "0"}}, "version 0 of"),
    ):
        with pytest.raises(Refused, match=cause):
            launch(tiling | change, **good)

    rows, rotated = (npu.tensor(torch.arange(256.0).view(4, 64)) for _ in range(2))
    rotation = served({"op": "rotate", "rows": 4}, A2)
    with pytest.raises(Refused, match=r"but x is float32 \[64, 4\]"):
        launch(rotation, x=rows.view(64, 4), y=rotated)
    launch(rotation, x=rows, y=rotated)
    npu.wait()
    assert torch.equal(rotated, rows.roll(1, 0))


def test_concat_takes_the_entry_for_its_number_of_inputs_and_ignores_an_empty_one(torch_npu):
    torch, npu = torch_npu(A2)
    parts = [torch.full((3, width), width, dtype=torch.int16) for width in range(12)]
    inputs = {f"x{number}": npu.tensor(part) if number else part for number, part in enumerate(parts)}
    y = npu.tensor(torch.zeros(3, 66, dtype=torch.int16))
    fields = {"op": "concat", "dtype": "int16", "shapes": [[*part.shape] for part in parts], "axis": 1}
    launch(served(fields, A2), y=y, **inputs)
    npu.wait()
    assert torch.equal(y, torch.cat(parts, 1))
