"""Launch a served tiling on the caller's own buffers and stream."""

import pickle
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from importlib import import_module
from operator import itemgetter
from typing import Any, cast

from tilewright.kernels.npu.needs import address_of
from tilewright.kernels.npu.prepared import Prepared
from tilewright.tiling.answers import Answer
from tilewright.tiling.errors import Refused
from tilewright.tiling.registry import find_op

_REMEMBERED = 4096
# All of an answer that a launch reads. One from a service of the first release lacks the last two.
_FIELDS = (
    *("op", "soc", "kernel", "launch", "tiling_key", "block_dim", "tiling_hex", "workspace_bytes"),
    *("local_memory_bytes", "constants", "arguments"),
)
_first_fields = itemgetter(*_FIELDS[:-2])


def launch(answer: Answer, /, *, stream: Any = None, **buffers: Any) -> None:
    """Put the kernel of a tiling answer on a stream, and return without waiting for it.

    Name the buffers as `answer["launch"]["arguments"]` does; those that the kernel never reads may be left
    out. Give either torch_npu tensors and a `torch.npu.Stream` (the current one by default), or device
    addresses and an `aclrtStream`. For view_copy an address is the storage's: the tiling adds the offset.
    """
    fields = (*_first_fields(answer), answer.get("constants", {}), answer.get("arguments"))
    ready = _ready(pickle.dumps(fields))  # a quick key that follows any change to the answer
    if ready.op is not find_op(answer["op"]):  # it was loaded again, perhaps with another source
        _ready.cache_clear()
        ready = _ready(pickle.dumps(fields))
    if buffers.keys() != ready.needs.keys():
        ready.require_known(buffers)
    given = {name: buffer for name in ready.needs if (buffer := buffers.get(name)) is not None}
    addresses = [buffer for buffer in given.values() if isinstance(buffer, int)]
    if len(addresses) == len(given):
        ready.on_addresses(given, stream)
    elif addresses or isinstance(stream, int):
        raise Refused("give tensors and a torch.npu.Stream, or addresses and a stream handle, but no mix")
    else:
        ready.on_tensors(given, stream)


class _Ready(Prepared):
    def __init__(self, answer: Answer) -> None:
        super().__init__(answer)
        self._offsets: dict[object, int] = {}  # from a launch's address to `data_ptr`, by name and layout

    def require_known(self, buffers: Mapping[str, Any]) -> None:
        unknown = buffers.keys() - {*(name for _, name in self.packed.slots), "workspace"}
        if unknown := {name for name in unknown if 0 not in getattr(buffers[name], "shape", ())}:
            raise Refused(f"{self.op.name} has no buffer {min(unknown)!r}: it takes {', '.join(self.needs)}")

    def on_addresses(self, addresses: Mapping[str, int], stream: Any) -> None:
        if stream is None:
            raise Refused(
                "stream is required with addresses: a handle, or 0 for the runtime's default stream"
            )
        listed = self._require_safe(addresses, addresses.values())
        handle = getattr(stream, "npu_stream", stream)  # which waits for torch_npu's queue
        self.launcher(self.runtime.current_device())(listed, handle)

    def on_tensors(self, tensors: dict[str, Any], stream: Any) -> None:
        device = _device_of(tensors, stream)
        pytorch = _pytorch()
        if "workspace" in self.needs and "workspace" not in tensors:
            with pytorch.torch_npu.npu.stream(stream):
                tensors["workspace"] = pytorch.new_workspace(self, device)
            tensors = {name: tensors[name] for name in self.needs if name in tensors}
        addresses = []
        for name, tensor in tensors.items():
            if not pytorch.has_plain_format(tensor):
                raise Refused(f"{name} has a private NPU format: cast it to ND, or pass addresses")
            if not pytorch.holds_its_values(tensor):
                raise Refused(f"{name} is a negated or conjugated view: resolve it first")
            layout = (name, tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.dtype)
            if (offset := self._offsets.get(layout)) is None:
                if len(self._offsets) >= _REMEMBERED:
                    self._offsets.clear()
                offset = self._offsets[layout] = tensor.data_ptr() - address_of(
                    name, tensor, self.needs[name]
                )
            addresses.append(tensor.data_ptr() - offset)
        pytorch.enqueue(self, device, self._require_safe(tensors, addresses), stream)

    def _require_safe(self, given: Mapping[str, Any], addresses: Iterable[int]) -> list[int]:
        if len(given) < len(self.needs):
            name = next(name for name in self.needs if name not in given)
            raise Refused(f"{name} is required: the kernel reaches {self.needs[name].span.stop} bytes of it")
        if objection := self.safety.objection(listed := [*addresses]):
            raise Refused(objection)
        return listed


@lru_cache(_REMEMBERED)
def _ready(fields: bytes) -> _Ready:
    return _Ready(cast(Answer, dict(zip(_FIELDS, pickle.loads(fields), strict=True))))


def _device_of(tensors: Mapping[str, Any], stream: Any) -> int:
    device: int | None = None if stream is None else stream.device_index
    for name, tensor in tensors.items():
        if not getattr(tensor, "is_npu", False):
            raise Refused(f"{name} is on {getattr(tensor, 'device', type(tensor).__name__)}, not on an NPU")
        if device is None:
            device = tensor.get_device()
        elif tensor.get_device() != device:
            raise Refused(
                f"{name} is on {tensor.device}, but the stream or another tensor is on npu:{device}"
            )
    assert device is not None
    return device


@cache
def _pytorch() -> Any:
    return import_module("tilewright.kernels.npu.torch_launch")
