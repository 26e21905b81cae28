"""Launch a served tiling on the caller's own buffers and stream."""

import re
import threading
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from tilewright.kernels.npu.acl import RESULT, Acl
from tilewright.kernels.npu.arguments import pack
from tilewright.kernels.npu.binaries import find_binary
from tilewright.kernels.npu.calls import Loader, Packed
from tilewright.kernels.npu.errors import AclError
from tilewright.kernels.npu.needs import Need, address_of, needs_of, require_safe
from tilewright.kernels.npu.toolkit import Toolkit, find_toolkit
from tilewright.tiling.answers import Answer, tiling_in
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Entry
from tilewright.tiling.registry import find_op
from tilewright.tiling.socs import Soc, find_platform, find_soc

_PLAIN_FORMATS = (0, 1, 2, 30)  # NCHW, NHWC, ND and NCDHW, in which strides tell where elements are
# An answer comes from elsewhere, and these parts of it are compiled. So they hold only names and numbers.
_CONSTANT = re.compile(r"\w+=([\w:]+|\([\w.+-]+\))", re.ASCII)
_ENTRY = re.compile(r"[\w:]+(\s*<[\w\s,:<>+*.-]*>)?", re.ASCII)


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

    def launch(self, soc: Soc, packed: Packed, addresses: dict[str, int], stream: int) -> None:
        key = self.current_device(), soc.family
        with self._lock:
            if key not in self._loaders:
                attached = find_soc((self._acl.aclrtGetSocName() or b"").decode())
                if attached.family != soc.family:
                    raise Refused(f"the tiling is for {soc.name}, but the device is an {attached.name}")
                self._loaders[key] = Loader(self._acl)
            call = self._loaders[key].prepare(packed, addresses, stream)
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
    _require_same_kernel(answer, kernel.entry)
    _require_plain_text(tiling)
    binary = find_binary(runtime.toolkit, soc, kernel, tiling)
    if binary.doubt:  # a sweep would compare the result with NumPy, but here nothing does
        raise Refused(f'{binary.doubt}. Ask for "kernel": "tilewright"')
    packed, needs = pack(binary, tiling, kernel.arguments(tiling)), needs_of(answer, kernel, soc, tiling)
    slots = [name for _, name in packed.slots]
    unknown = buffers.keys() - {*slots, "workspace"}
    if unknown := {name for name in unknown if 0 not in getattr(buffers[name], "shape", ())}:
        raise Refused(f"{op.name} has no buffer {min(unknown)!r}: it takes {', '.join(needs)}")
    buffers = {name: buffers[name] for name in needs if buffers.get(name) is not None}
    with_tensors = not all(isinstance(buffer, int) for buffer in buffers.values())
    if with_tensors:
        if isinstance(stream, int) or any(isinstance(buffer, int) for buffer in buffers.values()):
            raise Refused("give tensors and a torch.npu.Stream, or addresses and a stream handle, but no mix")
        stream = _ready_tensors(buffers, needs, stream, runtime.current_device())
    elif stream is None:
        raise Refused("stream is required with addresses: a handle, or 0 for the runtime's default stream")
    if missing := [name for name in needs if name not in buffers]:
        raise Refused(
            f"{missing[0]} is required: the kernel reaches {needs[missing[0]].span.stop} bytes of it"
        )
    addresses = {
        name: address_of(name, buffer, needs[name]) if with_tensors else buffer
        for name, buffer in buffers.items()
    }
    require_safe(addresses, needs, kernel.entry)
    # Reading `npu_stream` waits until torch_npu has handed the runtime all that it had queued, so this launch
    # comes after those operators. It is made on this thread, so it also comes before any later one.
    handle = getattr(stream, "npu_stream", stream)
    unread = dict.fromkeys(slots, next(addresses[name] for name in needs if needs[name].is_written))
    runtime.launch(soc, packed, unread | addresses, handle)


def _require_same_kernel(answer: Answer, entry: Entry) -> None:
    if (version := answer["launch"]["kernel_version"]) != entry.version:
        raise Refused(
            f"the tiling is for version {version} of {entry.name}, but this installation has "
            f"{entry.version}: use the same tilewright release and op here as in the service"
        )


def _require_plain_text(tiling: Tiling) -> None:
    for constant in map("=".join, tiling.constants):
        if not _CONSTANT.fullmatch(constant):
            raise Refused(f"the answer's constant {constant[:80]!r} is neither a number nor an identifier")
    if tiling.entry is not None and not _ENTRY.fullmatch(tiling.entry):
        raise Refused(f"the answer's entry {tiling.entry[:80]!r} is no kernel's name")


def _ready_tensors(tensors: dict[str, Any], needs: Mapping[str, Need], stream: Any, device: int) -> Any:
    """Check where the tensors live, and add a workspace if it is needed. Returns the stream."""
    for name, tensor in tensors.items():
        if (place := str(getattr(tensor, "device", type(tensor).__name__))) != f"npu:{device}":
            raise Refused(f"{name} is on {place}, but this thread's device is npu:{device}")
    torch_npu = import_module("torch_npu")
    for name, tensor in tensors.items():
        if int(torch_npu.get_npu_format(tensor)) not in _PLAIN_FORMATS:
            raise Refused(f"{name} has a private NPU format: cast it to ND, or pass addresses")
    stream = stream or torch_npu.npu.current_stream()
    if "workspace" in needs and "workspace" not in tensors:
        like = next(iter(tensors.values()))
        # The allocator gives memory that was freed on a stream only to later work on that stream.
        with torch_npu.npu.stream(stream):
            tensors["workspace"] = like.new_empty(len(needs["workspace"].span) // like.element_size() + 1)
    return stream
