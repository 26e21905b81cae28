"""A prepared launch on torch_npu's tensors and streams. Importing this imports torch_npu."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import torch

from tilewright.kernels.npu.prepared import Prepared

torch_npu: Any = import_module("torch_npu")

_PLAIN_FORMATS = frozenset(
    (0, 1, 2, 30)
)  # NCHW, NHWC, ND and NCDHW, in which strides tell where elements are
# The public forms of these take up to 10 µs, which is more than all the rest of a launch.
_format_of = torch.ops.npu.get_npu_format.default._op
_current_device = torch_npu._C._npu_getDeviceWithoutSet
_current_stream = torch_npu._C._npu_getCurrentRawStream
is_capturing = torch_npu._C._npu_isCurrentStreamCapturing


def has_plain_format(tensor: Any) -> bool:
    return _format_of(tensor) in _PLAIN_FORMATS


def holds_its_values(tensor: Any) -> bool:
    """PyTorch negates and conjugates lazily, and has tensors of zeros without memory."""
    return not (tensor.is_neg() or tensor.is_conj() or tensor._is_zerotensor())


def new_workspace(prepared: Prepared, device: int) -> torch.Tensor:
    """For the current stream: the allocator gives memory that was freed on it only to later work on it."""
    return torch.empty(len(prepared.needs["workspace"].span), dtype=torch.uint8, device=f"npu:{device}")


def enqueue(prepared: Prepared, device: int, addresses: Sequence[int], stream: Any = None) -> None:
    # Taking a stream's handle waits until torch_npu has handed the runtime all that it had queued, so this
    # launch comes after those operators. It is made on this thread, so it also comes before any later one.
    if _current_device() == device:
        handle = _current_stream(device) if stream is None else stream.npu_stream
        prepared.launcher(device)(addresses, handle)
        return
    with torch_npu.npu.device(device):  # as an operator does, on a new thread or one with another device
        torch_npu.npu.set_device(device)
        handle = _current_stream(device) if stream is None else stream.npu_stream
        prepared.launcher(device)(addresses, handle)
