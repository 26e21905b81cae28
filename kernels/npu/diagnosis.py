"""What this host has of CANN and NPUs, and what to fix."""

import platform
from collections.abc import Iterator
from importlib.metadata import version
from typing import Literal, NamedTuple

from tilewright.kernels.npu.arguments import pack
from tilewright.kernels.npu.binaries import example_of, find_binary
from tilewright.kernels.npu.child import START_DEADLINE_S, Child
from tilewright.kernels.npu.context import DeviceInfo
from tilewright.kernels.npu.device import Npu
from tilewright.kernels.npu.errors import Fault
from tilewright.kernels.npu.occupancy import Locked, other_users, processes_on
from tilewright.kernels.npu.toolkit import Toolkit, find_toolkit
from tilewright.tiling.errors import Mistake, Refused
from tilewright.tiling.registry import all_ops
from tilewright.tiling.socs import Soc, find_soc

Verdict = Literal["ok", "note", "PROBLEM"]


class Finding(NamedTuple):
    verdict: Verdict
    subject: str
    text: str


def diagnose(index: int | None = None) -> Iterator[Finding]:
    """Looks at one device, or at all."""
    host = f"Python {platform.python_version()}, {platform.platform()}"
    yield Finding("ok", "tilewright", f"{version('tilewright')} on {host}")
    try:
        toolkit = find_toolkit()
        yield Finding("ok", "CANN", f"{toolkit.version} in {toolkit.home}")
        indices = range(_count_devices(toolkit)) if index is None else [index]
    except (Refused, Fault) as error:
        yield Finding("PROBLEM", "CANN", str(error))
        return
    socs: set[Soc] = set()
    for number in indices:
        subject, processes = f"npu:{number}", processes_on(number)
        try:
            with Npu(number, share_device=True) as npu:
                socs.add(find_soc(npu.info.soc))
        except Refused as refusal:
            yield Finding("note" if isinstance(refusal, Locked) else "PROBLEM", subject, str(refusal))
            continue
        yield Finding("ok", subject, _describe(npu.info))
        yield from (Finding("note", subject, note) for note in _notes(npu.info, processes))
    for soc in sorted(socs):
        yield from _binaries(toolkit, soc)


def _count_devices(toolkit: Toolkit) -> int:
    child = Child()
    try:
        return int(child.call("count", toolkit, deadline_s=START_DEADLINE_S))
    finally:
        child.kill()


def _describe(info: DeviceInfo) -> str:
    return (
        f"{info.soc}{' (virtual)' * info.virtual}, {info.cores} vector cores, {info.ub_bytes} bytes of UB, "
        f"{info.l2_bytes / 2**20:g} MiB of L2, {info.free_bytes / 2**30:.1f} of "
        f"{info.memory_bytes / 2**30:.1f} GiB free, driver {info.driver_version or 'unknown'}"
    )


def _notes(info: DeviceInfo, processes: list[str] | None) -> Iterator[str]:
    if users := other_users(processes or [], info):
        yield f"in use by {users}: a sweep refuses it without --share-device"
    if processes is None:
        yield "npu-smi is not on PATH, or its tables are new to us, so other users may go unnoticed"
    if info.cores < (cores := find_soc(info.soc).cores):
        yield f'has {info.cores} of {cores} cores: ask for "cores": {info.cores} in sweeps and tilings'


def without_example(subject: str, refusal: Refused) -> Finding:
    """Unless its author gives one, the example of a user's op is a guess."""
    verdict: Verdict = "PROBLEM" if isinstance(refusal, Mistake) else "note"
    return Finding(verdict, subject, f"not tried, since its example is refused here: {refusal}")


def _binaries(toolkit: Toolkit, soc: Soc) -> Iterator[Finding]:
    for op in all_ops():
        for kernel in (kernel for kernel in op.kernels if soc.family in kernel.families):
            subject = f"{op.name}/{kernel.name}"
            try:
                tiling = example_of(op, kernel, soc=soc.name).plan().tiling
            except Refused as refusal:
                yield without_example(subject, refusal)
                continue
            try:
                binary = find_binary(toolkit, soc, kernel, tiling)
                pack(binary, tiling, kernel.arguments(tiling))
            except Refused as refusal:
                yield Finding("PROBLEM", subject, str(refusal))
            else:
                found = f"binary {binary.sha256[:12]}"
                yield Finding("PROBLEM" if binary.doubt else "ok", subject, binary.doubt or found)
