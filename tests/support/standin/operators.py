"""The vendor's operators on the stand-in. PyTorch's CPU kernels compute them, in the device's memory."""

import ctypes
import struct
from functools import partial

import torch
from torch.nn import functional

aten = torch.ops.aten
# By their numbers in `aclDataType`.
_NAMES = "float32 float16 int8 int32 uint8 - int16 uint16 uint32 int64 uint64 float64 bool"
DTYPES = {number: getattr(torch, name, None) for number, name in enumerate(_NAMES.split())}
DTYPES |= {16: torch.complex64, 17: torch.complex128, 27: torch.bfloat16}


def _pad(mode):
    return "ppp", lambda x, pad: functional.pad(x, pad, mode)


# By their names after `aclnn`: the parameters, and a function of those that are no outputs. `p` is a pointer
# to a tensor, a scalar or a list, `i` an int64, `t` an int32 such as a dtype, `b` a byte, and `d` a double.
# The outputs are those marked `o`, or else the last `p`. An `Inplace` operator writes its first tensor.
OPERATORS = {
    "InplaceCopy": ("pp", lambda dst, src: src.clone()),
    "Cast": ("ptp", lambda x, dtype: x),
    "InplaceZero": ("p", torch.zeros_like),
    "InplaceOne": ("p", torch.ones_like),
    "InplaceFillScalar": ("pp", lambda x, value: x.fill_(value)),
    "InplaceFillTensor": ("pp", lambda x, value: value),
    "Cat": ("pip", torch.cat),
    "Stack": ("pip", torch.stack),
    "Flip": ("ppp", torch.flip),
    "Roll": ("pppp", torch.roll),
    "Repeat": ("ppp", aten.repeat),
    "ConstantPadNd": ("pppp", torch.constant_pad_nd),
    **{f"ReflectionPad{rank}d": _pad("reflect") for rank in (1, 2, 3)},
    **{f"ReplicationPad{rank}d": _pad("replicate") for rank in (1, 2, 3)},
    **{f"InplaceMaskedFill{kind}": ("ppp", torch.masked_fill) for kind in ("Scalar", "Tensor")},
    **{f"Clamp{kind}": ("pppp", torch.clamp) for kind in ("", "Tensor")},
    **{f"ClampMin{kind}": ("ppp", torch.clamp_min) for kind in ("", "Tensor")},
    **{f"ClampMax{kind}": ("ppp", torch.clamp_max) for kind in ("", "Tensor")},
    "InplaceClampMinTensor": ("pp", torch.clamp_min),
    **{f"InplaceClampMax{kind}": ("pp", torch.clamp_max) for kind in ("", "Tensor")},
    "SWhere": ("pppp", torch.where),
    **{f"Add{kind}": ("pppp", lambda x, y, alpha: torch.add(x, y, alpha=alpha)) for kind in ("", "s")},
    **{f"InplaceAdd{kind}": ("ppp", lambda x, y, alpha: torch.add(x, y, alpha=alpha)) for kind in ("", "s")},
    **{f"Mul{kind}": ("ppp", torch.mul) for kind in ("", "s")},
    **{f"InplaceMul{kind}": ("pp", torch.mul) for kind in ("", "s")},
    **{f"Sub{kind}": ("pppp", lambda x, y, alpha: torch.sub(x, y, alpha=alpha)) for kind in ("", "s")},
    **{name: ("pp", getattr(aten, name.lower())) for name in ("Neg", "Cos", "Sin", "Rsqrt", "Silu", "Gelu")},
    **{
        f"{name}Scalar": ("ppp", getattr(torch, name.lower()))
        for name in ("Eq", "Ne", "Ge", "Le", "Gt", "Lt")
    },
    "GeluV2": ("pip", lambda x, tanh: functional.gelu(x, approximate="tanh" if tanh else "none")),
    "InplaceLogicalAnd": ("pp", torch.logical_and),
    "PowTensorScalar": ("ppp", torch.pow),
    "Arange": ("pppp", torch.arange),
    "Mean": ("ppbtp", lambda x, axes, keep, dtype: x.mean(axes)),
    "Softmax": ("pip", torch.softmax),
    "LayerNorm": ("ppppdooo", torch.native_layer_norm),
    "Embedding": ("ppp", torch.embedding),
    "Index": ("ppp", lambda x, indices: x[tuple(indices)]),
    **{name: ("pppb", lambda x, y, cube: x @ y) for name in ("Matmul", "Mm", "BatchMatMul")},
    "Addmm": ("ppppppb", lambda bias, x, y, beta, alpha, cube: bias.addmm(x, y, beta=beta, alpha=alpha)),
    "Convolution": ("ppppppbpipb", lambda *given: aten.convolution(*given[:6], bool(given[6]), *given[7:9])),
    "ReflectionPad2dBackward": ("pppp", aten.reflection_pad2d_backward),
    "ReplicationPad2dBackward": ("pppp", aten.replication_pad2d_backward),
    "InplaceNeg": ("p", torch.neg),
}


def operate(name, *described):
    """Returns how many bytes its tensors have."""
    parameters, function = OPERATORS[name]
    # The thread that waits for the stream may be inside a mode, an override or autograd.
    no_keys = torch._C.DispatchKeySet(torch._C.DispatchKey.Undefined)
    usual = no_keys.add(torch._C.DispatchKey.BackendSelect)
    with torch._C.DisableTorchFunction(), torch._C._ForceDispatchKeyGuard(usual, no_keys):
        tensors = []
        arguments = [*map(partial(_decode, tensors=tensors), described)]
        if name.startswith("Inplace"):
            arguments[0].copy_(function(*arguments))
        elif outputs := parameters.count("o"):
            for output, value in zip(arguments[-outputs:], function(*arguments[:-outputs]), strict=True):
                if output is not None:
                    output.copy_(value.reshape(output.shape))
        else:
            output = arguments.pop(parameters.rindex("p"))
            value = function(*arguments)
            output.copy_(value.reshape(output.shape) if value.numel() == output.numel() else value)
        return sum(tensor.nbytes for tensor in tensors)


def _decode(value, tensors):
    if isinstance(value, list):
        return [_decode(item, tensors) for item in value]
    if not isinstance(value, dict):
        return value
    dtype = DTYPES[value["dtype"]]
    if "words" in value:
        first, doubles = value["words"][0], struct.unpack("dd", struct.pack("qq", *value["words"]))
        return {torch.bool: bool(first), torch.int64: first, torch.float64: doubles[0]}.get(
            dtype, complex(*doubles)
        )
    size, stride, offset = value["size"], value["stride"], value["offset"]
    if 0 in size:
        return torch.empty(size, dtype=dtype)
    elements = offset + 1 + sum((length - 1) * step for length, step in zip(size, stride, strict=True))
    memory = (ctypes.c_char * (elements * dtype.itemsize)).from_address(value["address"])
    tensors.append(torch.frombuffer(memory, dtype=dtype).as_strided(size, stride, offset))
    return tensors[-1]
