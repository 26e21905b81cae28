"""The launch for integrators, in a process that has started the runtime itself, as a framework does."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.strategies import sampled_from

from support.cann import view_copies
from support.launches import A2, A5, WRITE, served
from tilewright.kernels.npu import direct
from tilewright.kernels.npu.context import Context
from tilewright.kernels.npu.direct import launch
from tilewright.kernels.npu.errors import AclError
from tilewright.kernels.npu.prepared import the_runtime
from tilewright.kernels.npu.toolkit import find_toolkit
from tilewright.kernels.program import reach
from tilewright.kernels.semantics import program_of
from tilewright.tiling.errors import Refused
from tilewright.tiling.workloads import parse_workload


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
    the_runtime.cache_clear()
    direct._ready.cache_clear()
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
