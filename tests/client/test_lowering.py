"""PyTorch's own samples are lowered, tiled for a 910B, run on the CPU runner, and compared with PyTorch."""

import ctypes
from collections import Counter

import numpy as np
import pytest

from support.double import run_source
from tilewright.client import Refused, capture
from tilewright.tiling.workloads import parse_workload

torch = pytest.importorskip("torch")
pytest.importorskip("expecttest")  # PyTorch's samples import it

from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

from tilewright.client.lowering import can_lower, lower, named  # noqa: E402

CALLS = (
    *("cat", "stack", "nn.functional.pad", "flip", "roll", "repeat", "nn.functional.pixel_shuffle"),
    *("clamp", "clamp_min", "clamp_max", "masked_fill", "clone", "contiguous"),
)
DTYPES = (torch.bfloat16, torch.float16, torch.float32, torch.int32, torch.int64, torch.int8, torch.bool)
PAD = torch.nn.functional.pad


def memory(tensor, whole_storage):
    if whole_storage:
        start, nbytes = tensor.untyped_storage().data_ptr(), tensor.untyped_storage().nbytes()
    else:
        assert tensor.is_contiguous()
        start, nbytes = tensor.data_ptr(), tensor.nbytes
    return np.frombuffer((ctypes.c_uint8 * nbytes).from_address(start), np.uint8)


class OnOurKernels(TorchDispatchMode):
    """Computes each call that can be lowered by its launches. PyTorch gives only the result's layout."""

    def __init__(self):
        super().__init__()
        self.workloads = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        given = named(func, args, kwargs := kwargs or {})
        if func in (
            torch.ops.aten.pad.default,
            torch.ops.aten.contiguous.default,
            torch.ops.aten.clip.default,
        ):
            with self:
                return func._op_dk(torch.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if not can_lower(func):
            assert func.is_view, f"PyTorch computed {func}"
            return func(*args, **kwargs)
        if func._schema.is_mutable:
            result = given.get("out", args[0])
        else:
            result = func(*args, **kwargs)
            memory(result, whole_storage=True)[:] = 0xA5
        for fields, tensors in lower(func, given, result):
            workload = parse_workload(fields, soc="Ascend910B2", kernel="tilewright")
            views = workload.kernel.entry.views
            buffers = {name: memory(tensor, name in views) for name, tensor in tensors.items()}
            run_source(workload, workload.plan().tiling, buffers)
            self.workloads.append(fields)
        return result


def assert_computed_and_captured(call):
    """Raises `Refused` if no launches compute it. Returns their workloads."""
    with torch.inference_mode():
        wanted = call()
        with OnOurKernels() as ours:
            result = call()
        with capture() as captured:
            call()
    assert (result.dtype, result.shape, result.stride()) == (wanted.dtype, wanted.shape, wanted.stride())
    assert bytes(memory(result.contiguous(), False)) == bytes(memory(wanted.contiguous(), False))
    listed = [{name: it[name] for name in it if name not in ("name", "count")} for it in captured]
    assert not captured.missed
    assert listed == [it for at, it in enumerate(ours.workloads) if it not in ours.workloads[:at]]
    return ours.workloads


def samples(dtypes, names=CALLS):
    from torch.testing._internal.common_methods_invocations import op_db

    torch.manual_seed(0)
    for op in (op for op in op_db if op.name in names):
        for dtype in (dtype for dtype in dtypes if dtype in op.supported_dtypes("cpu")):
            for sample in op.sample_inputs("cpu", dtype):
                if op(sample.input, *sample.args, **sample.kwargs).numel():
                    yield op, sample


def outcomes(pairs):
    found = Counter()
    for op, it in pairs:
        try:
            launches = assert_computed_and_captured(lambda op=op, it=it: op(it.input, *it.args, **it.kwargs))
        except Refused as refusal:
            found[f"{op.name}: {str(refusal).partition(' from ')[0]}"] += 1
        else:
            found["equal" if launches else f"{op.name}: no launch"] += 1
    return found


def test_nine_in_ten_of_pytorchs_samples_run_on_our_kernels():
    found = outcomes(samples(DTYPES))
    print(f"{found['equal']} of {found.total()} samples: {dict(found)}")
    assert found["equal"] >= 0.9 * found.total() > 800
    assert found.keys() == {"equal", "clamp: a cast", "contiguous: no launch"}


def test_so_do_their_strided_forms():
    names = (*CALLS, "narrow_copy", "permute_copy", "expand_copy", "nn.functional.pixel_unshuffle")
    found = outcomes((op, sample.noncontiguous()) for op, sample in samples([torch.float16], names))
    assert found["equal"] > 150
    assert found.keys() == {"equal", "clamp: a cast", "contiguous: no launch"}


def image(dtype=torch.float32):
    return (torch.arange(360).reshape(2, 4, 5, 9) % 50 - 25).to(dtype, memory_format=torch.channels_last)


@pytest.mark.parametrize(
    ("call", "ops"),
    [
        (lambda x: x.clamp(x[:, :, :1, :1]), ["view_copy", "clamp"]),
        (lambda x: x.clamp(-3, 7), ["clamp"]),
        (lambda x: torch.cat([x, x], 1), ["concat"]),
        (lambda x: PAD(x, [1, 1, 2, 0], value=0.1), ["view_copy", "pad", "view_copy"]),
        (lambda x: x.roll(7), ["view_copy"] * 3),
        (lambda x: x.roll([1, 2, 3], [1, 2, -3]), ["view_copy"] * 2),
        (lambda x: torch.pixel_shuffle(x, 2), ["view_copy"]),
    ],
)
def test_channels_last_is_copied_only_where_an_op_needs_it(call, ops):
    x = image()
    assert [workload["op"] for workload in assert_computed_and_captured(lambda: call(x))] == ops


@pytest.mark.parametrize(
    "write",
    [
        lambda x, mask: x.masked_fill_(mask, 3),
        lambda x, mask: x[..., 2:7].masked_fill_(mask[..., 2:7], 3),
        lambda x, mask: x[:, ::2].clamp_(-4, 4),
        lambda x, mask: torch.cat([x[0, :1], x[0, 3:]], out=x[1, ::2]),
    ],
)
def test_a_write_in_place_changes_what_pytorch_changes(write):
    ours, wanted, mask = image(), image(), image()[0, 0] > 0
    write(wanted, mask)
    with torch.inference_mode(), OnOurKernels():
        write(ours, mask)
    assert torch.equal(ours, wanted)
    assert not torch.equal(ours, image())


@pytest.mark.parametrize(
    ("dtype", "value", "converted"),
    [
        (torch.float16, 1 + 2**-11 + 2**-40, 1.0),  # by way of float32, so not to the nearest
        (torch.bfloat16, 0.1, 0.10009765625),
        (torch.int32, -2.7, -2),
        (torch.uint8, -1, 255),
        (torch.int64, 2**62 + 1, 2**62 + 1),
        (torch.bool, 0.5, 1),
        (torch.float64, 0.1, 0.1),
    ],
)
def test_scalars_are_converted_as_pytorch_does(dtype, value, converted):
    x = image(dtype).contiguous()
    mask = x > 0
    [fill] = assert_computed_and_captured(lambda: x.masked_fill(mask, value))
    [pad] = assert_computed_and_captured(lambda: torch.constant_pad_nd(x, [1, 1], value))
    assert (repr(fill["scalar"]), repr(pad["value"])) == (repr(converted),) * 2


def test_a_bound_in_a_tensor_is_cast_where_a_number_would_overflow():
    x, bound = image(torch.float16), torch.tensor(1e9)
    [workload] = assert_computed_and_captured(lambda: x.clamp(max=bound))
    assert workload["max"] == "inf"


def test_a_negated_view_is_refused():
    x = torch._neg_view(torch.ones(3))
    with pytest.raises(Refused, match="negated"):
        lower(torch.ops.aten.clone.default, {"self": x}, torch.empty(3))
