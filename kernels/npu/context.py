"""A device that this process has opened: what it is, its stream and its memory."""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tilewright.kernels.npu import acl as abi
from tilewright.kernels.npu.acl import RESULT, Acl
from tilewright.kernels.npu.calls import Loader
from tilewright.kernels.npu.errors import ALREADY_INITIALISED, NOT_SUPPORTED, AclError
from tilewright.kernels.npu.toolkit import Toolkit
from tilewright.tiling.errors import Refused
from tilewright.tiling.socs import Soc, find_soc

_CONTAINER_FIX = (
    "In a container, map /dev/davinciN and /dev/davinci_manager, and see that no other container holds "
    "the device (`npu-smi info` then fails with -8005)"
)


class DeviceInfo(NamedTuple):
    index: int  # type: ignore[assignment]
    soc: str
    cores: int  # vector cores; a virtual NPU has fewer than its SoC
    ub_bytes: int
    l2_bytes: int
    memory_bytes: int
    free_bytes: int  # when it was opened
    virtual: bool
    cann_version: str
    driver_version: str | None


@contextmanager
def _tolerate(*codes: int) -> Iterator[None]:
    try:
        yield
    except AclError as error:
        if error.code not in codes:
            raise


def count_devices(acl: Acl) -> int:
    """Start the runtime. It must find a device."""
    try:
        with _tolerate(ALREADY_INITIALISED):
            acl.aclInit(None)
        count: int = acl.get("aclrtGetDeviceCount", RESULT)
    except AclError as error:
        raise Refused(f"no NPU can be reached: {error}. {_fix_for_no_device()}") from None
    if not count:
        raise Refused(f"no NPU is attached. {_fix_for_no_device()}")
    return count


def _fix_for_no_device() -> str:
    """CANN's `devlib` folder has stubs to link against, which load where the driver's libraries do not."""
    loaded = Path("/proc/self/maps").read_text(errors="replace")
    if stub := re.search(r"/.*/devlib/.*", loaded):
        return (
            f"The runtime loaded the stub {stub[0]}, so it found no NPU driver. Install the driver, or mount "
            "/usr/local/Ascend/driver in the container. If it is there, take devlib out of LD_LIBRARY_PATH"
        )
    return _CONTAINER_FIX + _visibility()


class Context:
    def __init__(self, toolkit: Toolkit, index: int, kernel_timeout_s: float) -> None:
        self.acl = acl = Acl(toolkit.runtime)
        if index >= (count := count_devices(acl)):
            raise Refused(
                f"there is no npu:{index}: the last is npu:{count - 1}. Devices count from 0, in a container "
                f"too, whatever their /dev/davinciN{_visibility()}"
            )
        try:
            acl.aclrtSetDevice(index)
        except AclError as error:
            raise Refused(f"npu:{index} does not open: {error}. {_CONTAINER_FIX}") from None
        self.info = self._describe(toolkit, index)
        self.loader = Loader(acl)
        self.stream: int = acl.get("aclrtCreateStream", RESULT)
        self.events = [acl.get("aclrtCreateEventWithFlag", RESULT, abi.EVENT_TIME_LINE) for _ in range(2)]
        # The stream waits longer than a kernel may run, so that the device's own report comes first.
        self._wait_ms = round(3000 * kernel_timeout_s)
        self._kernel_timeout_us = round(1e6 * kernel_timeout_s)
        self.limit_kernels()
        with _tolerate(NOT_SUPPORTED):
            acl.aclrtSetStreamFailureMode(self.stream, abi.STOP_ON_FAILURE)

    def limit_kernels(self) -> None:
        with _tolerate(NOT_SUPPORTED):
            self.acl.get("aclrtSetOpExecuteTimeOutV2", self._kernel_timeout_us, RESULT)

    def wait(self, stream: int | None = None) -> None:
        """Device faults surface here."""
        self.acl.aclrtSynchronizeStreamWithTimeout(stream or self.stream, self._wait_ms)

    def memory(self) -> tuple[int, int]:
        """Free and total bytes."""
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self.acl.aclrtGetMemInfo(abi.HBM_MEM, free, total)
        return free.value, total.value

    def allocate(self, nbytes: int, owner: ExitStack) -> int:
        """Memory that is freed when `owner` is closed."""
        address: int = self.acl.get("aclrtMalloc", RESULT, nbytes, abi.MEM_MALLOC_HUGE_FIRST)
        owner.callback(self.acl.aclrtFree, address)
        return address

    def close(self) -> None:
        for event in self.events:
            self.acl.aclrtDestroyEvent(event)
        self.loader.close()
        self.acl.aclrtDestroyStream(self.stream)
        self.acl.aclrtResetDevice(self.info.index)
        self.acl.aclFinalize()

    def _describe(self, toolkit: Toolkit, index: int) -> DeviceInfo:
        soc = _known_soc((self.acl.aclrtGetSocName() or b"").decode(errors="replace"))
        toolkit.require_support(soc)
        cores = self.acl.get("aclrtGetDeviceInfo", index, abi.DEV_ATTR_VECTOR_CORE_NUM, RESULT)
        free, total = self.memory()
        # A driver need not answer these, and nothing unsafe follows from the defaults.
        l2_bytes, virtual, driver = 0, False, ctypes.create_string_buffer(abi.PKG_VERSION_MAX_SIZE)
        with suppress(AclError):
            l2_bytes = self.acl.get("aclrtGetDeviceInfo", index, abi.DEV_ATTR_L2_CACHE_SIZE, RESULT)
        with suppress(AclError):
            virtual = self.acl.get("aclrtGetDeviceInfo", index, abi.DEV_ATTR_IS_VIRTUAL, RESULT) == 1
        with suppress(AclError):
            self.acl.aclsysGetVersionStr(b"driver", driver)
        return DeviceInfo(
            index=index,
            soc=soc.name,
            cores=cores,
            ub_bytes=toolkit.ub_bytes(soc),
            l2_bytes=l2_bytes or soc.l2_mib << 20,
            memory_bytes=total,
            free_bytes=free,
            virtual=virtual,
            cann_version=toolkit.version,
            driver_version=driver.value.decode(errors="replace") or None,
        )


def _known_soc(name: str) -> Soc:
    try:
        return find_soc(name)
    except Refused:
        raise Refused(
            f"the NPU is {name or 'of an unknown kind'}: tilewright needs one of the 910B (Atlas A2), "
            "910_93 (Atlas A3) and 950 SoCs that `GET /socs` lists"
        ) from None


def _visibility() -> str:
    visible = os.environ.get("ASCEND_RT_VISIBLE_DEVICES")
    return "" if visible is None else f". ASCEND_RT_VISIBLE_DEVICES={visible} hides and renumbers devices"
