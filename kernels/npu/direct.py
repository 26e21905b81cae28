"""Launch a served tiling on the caller's own buffers and stream."""

import threading
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

from tilewright.kernels.npu.acl import RESULT, Acl
from tilewright.kernels.npu.binaries import find_binary
from tilewright.kernels.npu.calls import Binary, Loader
from tilewright.kernels.npu.errors import AclError
from tilewright.kernels.npu.toolkit import Toolkit, find_toolkit
from tilewright.kernels.program import reach
from tilewright.tiling.answers import Answer, tiling_in
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Entry, Kernel
from tilewright.tiling.registry import find_op
from tilewright.tiling.socs import Soc, find_platform, find_soc

_TOKEN_WORKSPACE_BYTES = 32  # the vendor's view_copy asks for this much, and never touches it
_WORKSPACE_ALIGNMENT = 32
_PLAIN_FORMATS = (0, 1, 2, 30)  # NCHW, NHWC, ND and NCDHW, in which strides tell where elements are


class _Runtime:
    """The runtime that the caller has started, with the binaries that we have loaded on each device."""

    def __init__(self, toolkit: Toolkit) -> None:
        self.toolkit, self._acl = toolkit, Acl(toolkit.runtime)
        self._loaders: dict[tuple[int, str], Loader] = {}
        self._lock = threading.Lock()

    def current_device(self) -> int:
        try:
            return int(self._acl.get("aclrtGetDevice", RESULT))
        except AclError:
            raise Refused(
                "this thread has no NPU: call torch.npu.set_device or aclrtSetDevice first"
            ) from None

    def launch(
        self, soc: Soc, binary: Binary, tiling: Tiling, addresses: dict[str, int], stream: int
    ) -> None:
        key = self.current_device(), soc.family
        with self._lock:
            if key not in self._loaders:
                attached = find_soc((self._acl.aclrtGetSocName() or b"").decode())
                if attached.family != soc.family:
                    raise Refused(f"the tiling is for {soc.name}, but the device is an {attached.name}")
                self._loaders[key] = Loader(self._acl)
            call = self._loaders[key].prepare(binary, tiling, addresses, stream)
        call()


@cache
def _runtime() -> _Runtime:
    return _Runtime(find_toolkit())


def launch(answer: Answer, /, *, stream: Any = None, **buffers: Any) -> None:
    """Put the kernel of a tiling answer on a stream, and return without waiting for it.

    Name the buffers as `answer["launch"]["arguments"]` does; those that the kernel never reads may be left
    out. Give either torch_npu tensors and a `torch.npu.Stream` (the current one by default), or device
    addresses and an `aclrtStream`. For view_copy an address is the storage's: the tiling adds the offset.
    """
    runtime, soc = _runtime(), find_soc(answer["soc"])
    op, tiling = find_op(answer["op"]), tiling_in(answer)
    kernel = op.find_kernel(answer["kernel"], find_platform(soc.name))
    binary = find_binary(runtime.toolkit, soc, kernel, tiling)
    _require_same_kernel(answer, binary)
    spans, output = _spans(kernel, soc, tiling)
    if unknown := buffers.keys() - {*binary.entry.arguments[:-1], "workspace"}:
        raise Refused(f"{op.name} has no buffer {min(unknown)!r}: it takes {', '.join(spans)}")
    buffers = {name: buffers[name] for name in spans if buffers.get(name) is not None}
    with_tensors = not all(isinstance(buffer, int) for buffer in buffers.values())
    if with_tensors:
        if isinstance(stream, int) or any(isinstance(buffer, int) for buffer in buffers.values()):
            raise Refused("give tensors and a torch.npu.Stream, or addresses and a stream handle, but no mix")
        stream = _ready_tensors(buffers, spans, stream, runtime.current_device())
    elif stream is None:
        raise Refused("stream is required with addresses: a handle, or 0 for the runtime's default stream")
    if missing := [name for name in spans if name not in buffers]:
        raise Refused(f"{missing[0]} is required: the kernel reaches {spans[missing[0]].stop} bytes of it")
    addresses = {
        name: _address(name, buffer, spans[name], name in kernel.entry.views) if with_tensors else buffer
        for name, buffer in buffers.items()
    }
    _require_safe(addresses, spans, output, kernel.entry)
    # Reading `npu_stream` waits until torch_npu has handed the runtime all that it had queued, so this launch
    # comes after those operators. It is made on this thread, so it also comes before any later one.
    handle = getattr(stream, "npu_stream", stream)
    unread = dict.fromkeys(binary.entry.arguments, addresses[output])
    runtime.launch(soc, binary, tiling, unread | addresses, handle)


def _require_same_kernel(answer: Answer, binary: Binary) -> None:
    if (version := answer["launch"]["kernel_version"]) != binary.entry.version:
        raise Refused(
            f"the tiling is for version {version} of {binary.entry.name}, but this installation has "
            f"{binary.entry.version}: use the same tilewright release here as in the service"
        )
    if binary.doubt:  # a sweep would compare the result with NumPy, but here nothing does
        raise Refused(f'{binary.doubt}. Ask for "kernel": "tilewright"')


@lru_cache(maxsize=4096)
def _spans(kernel: Kernel[Any, Any], soc: Soc, tiling: Tiling) -> tuple[dict[str, range], str]:
    """The bytes that the kernel reaches in each buffer that it needs, and the name of its output."""
    if kernel.program is None:
        raise Refused("only the built-in kernels can be launched")
    program = kernel.program(tiling, soc)
    spans = reach(program)
    [output] = reach(program, stores_only=True).keys() - {"workspace"}
    if tiling.workspace_bytes > _TOKEN_WORKSPACE_BYTES:
        spans["workspace"] = range(tiling.workspace_bytes)
    return spans, output


def _ready_tensors(tensors: dict[str, Any], spans: Mapping[str, range], stream: Any, device: int) -> Any:
    """Check where the tensors live, and add a workspace if it is needed. Returns the stream."""
    for name, tensor in tensors.items():
        if (place := str(getattr(tensor, "device", type(tensor).__name__))) != f"npu:{device}":
            raise Refused(f"{name} is on {place}, but this thread's device is npu:{device}")
    torch_npu = import_module("torch_npu")
    for name, tensor in tensors.items():
        if int(torch_npu.get_npu_format(tensor)) not in _PLAIN_FORMATS:
            raise Refused(f"{name} has a private NPU format: cast it to ND, or pass addresses")
    stream = stream or torch_npu.npu.current_stream()
    if "workspace" in spans and "workspace" not in tensors:
        like = next(iter(tensors.values()))
        # The allocator gives memory that was freed on a stream only to later work on that stream.
        with torch_npu.npu.stream(stream):
            tensors["workspace"] = like.new_empty(len(spans["workspace"]) // like.element_size() + 1)
    return stream


def _address(name: str, tensor: Any, span: range, is_view: bool) -> int:
    if not (is_view or tensor.is_contiguous()):
        raise Refused(f"{name} must be contiguous")
    # `data_ptr` includes the storage offset, which a view's tiling would add a second time.
    offset: int = tensor.storage_offset() * tensor.element_size() if is_view else 0
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    end = offset + (last + 1) * tensor.element_size() if tensor.numel() else offset
    if span.start < offset or span.stop > end:
        raise Refused(
            f"the tiling is for another tensor than {name}: it reaches bytes {span.start} to {span.stop}, "
            f"but {name} spans {offset} to {end}"
        )
    return int(tensor.data_ptr()) - offset


def _require_safe(
    addresses: Mapping[str, int], spans: Mapping[str, range], output: str, entry: Entry
) -> None:
    for name, address in addresses.items():
        unit = _WORKSPACE_ALIGNMENT if name == "workspace" else entry.pointer_alignment
        if not 0 < address < 1 << 64 or address % unit:
            raise Refused(f"{name} is at {address:#x}: it must be a device address and a multiple of {unit}")
    ends = {name: (at + spans[name].start, at + spans[name].stop) for name, at in addresses.items()}
    if entry.in_place and ends[entry.in_place] == ends[output]:
        del ends[entry.in_place]
    for written in {output, "workspace"} & ends.keys():
        for name, (start, stop) in ends.items():
            if name != written and start < ends[written][1] and ends[written][0] < stop:
                raise Refused(
                    f"{name} and {written} overlap, so the result would depend on the cores' timing"
                )
