"""A served tiling made ready once, to be launched many times in the runtime that the caller has started."""

import re
import threading
from collections.abc import Sequence
from ctypes import c_uint32
from functools import cache

from tilewright.kernels.npu import acl as abi
from tilewright.kernels.npu.acl import RESULT, Acl
from tilewright.kernels.npu.arguments import pack
from tilewright.kernels.npu.binaries import find_binary
from tilewright.kernels.npu.calls import Launcher, Loader, Packed
from tilewright.kernels.npu.errors import AclError
from tilewright.kernels.npu.needs import Safety, needs_of
from tilewright.kernels.npu.toolkit import Toolkit, find_toolkit
from tilewright.tiling.answers import Answer, tiling_in
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Entry
from tilewright.tiling.registry import find_op
from tilewright.tiling.socs import Soc, find_platform, find_soc

# An answer comes from elsewhere, and these parts of it are compiled. So they hold only names and numbers.
_CONSTANT = re.compile(r"\w+=([\w:]+|\([\w.+-]+\))", re.ASCII)
_ENTRY = re.compile(r"[\w:]+(\s*<[\w\s,:<>+*.-]*>)?", re.ASCII)


class Runtime:
    """With the binaries that we have loaded on each device."""

    def __init__(self, toolkit: Toolkit) -> None:
        self.toolkit, self._acl = toolkit, Acl(toolkit.runtime)
        self._loaders: dict[int, Loader] = {}
        self._lock = threading.Lock()

    def soc(self) -> Soc:
        return find_soc((self._acl.aclrtGetSocName() or b"").decode())

    def cores(self, device: int) -> int:
        """A virtual NPU has fewer than its SoC."""
        return int(self._acl.get("aclrtGetDeviceInfo", device, abi.DEV_ATTR_VECTOR_CORE_NUM, RESULT))

    def current_device(self) -> int:
        try:
            return int(self._acl.get("aclrtGetDevice", RESULT))
        except AclError:
            raise Refused(
                "this thread has no NPU: call torch.npu.set_device or aclrtSetDevice first"
            ) from None

    def launcher(self, device: int, soc: Soc, packed: Packed, names: Sequence[str], spare: int) -> Launcher:
        """`device` is this thread's."""
        if (attached := self.soc()).family != soc.family:
            raise Refused(f"the tiling is for {soc.name}, but the device is an {attached.name}")
        # Loading copies to the device, which the capture of a graph forbids in any other mode.
        mode = c_uint32(abi.MODEL_RI_CAPTURE_MODE_RELAXED)
        self._acl.aclmdlRICaptureThreadExchangeMode(mode)
        try:
            with self._lock:
                return self._loaders.setdefault(device, Loader(self._acl)).launcher(packed, names, spare)
        finally:
            self._acl.aclmdlRICaptureThreadExchangeMode(mode)


@cache
def the_runtime() -> Runtime:
    return Runtime(find_toolkit())


class Prepared:
    """Making one builds its kernel, but needs no device. Addresses come in the order of `needs`."""

    def __init__(self, answer: Answer) -> None:
        self.runtime, self._soc = the_runtime(), find_soc(answer["soc"])
        self.op, tiling = find_op(answer["op"]), tiling_in(answer)
        kernel = self.op.find_kernel(answer["kernel"], find_platform(self._soc.name))
        _require_same_kernel(answer, kernel.entry)
        _require_plain_text(tiling)
        binary = find_binary(self.runtime.toolkit, self._soc, kernel, tiling)
        if binary.doubt:  # a sweep would compare the result with NumPy, but here nothing does
            raise Refused(f'{binary.doubt}. Ask for "kernel": "tilewright"')
        self.packed = pack(binary, tiling, kernel.arguments(tiling))
        self.needs = needs_of(answer, kernel, self._soc, tiling)
        self.safety = Safety(self.needs, kernel.entry)
        self._launchers: dict[int, Launcher] = {}

    def launcher(self, device: int) -> Launcher:
        """`device` is this thread's. It checks no address: ask `safety` first."""
        if not (found := self._launchers.get(device)):
            written = [need.is_written for need in self.needs.values()].index(True)
            found = self.runtime.launcher(device, self._soc, self.packed, [*self.needs], spare=written)
            self._launchers[device] = found
        return found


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
