"""Who else is on a device. Times taken beside another process's kernels mean little."""

import os
import re
import subprocess
from itertools import dropwhile
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from tilewright.kernels.npu.context import DeviceInfo
from tilewright.tiling.errors import Refused

_NPU_SMI_TIMEOUT_S = 30
_MOST_IDLE_SHARE = 0.1  # of the memory; what the system reserves is not counted
_MAPPING_COLUMNS = {"NPU ID", "Slot ID", "Chip ID", "Chip Logic ID", "Chip Phy-ID", "Chip Name"}


class Locked(Refused):
    """Another tilewright process has the device."""


def lock_device(index: int) -> BaseFileLock:
    """Keep every other tilewright process on this host off the device, until release or our own end."""
    path = Path(os.environ.get("TMPDIR") or "/tmp", f"tilewright-npu{_logical_id(index)}.lock")
    lock = FileLock(path, mode=0o666, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise Locked(
            f"npu:{index} is taken by another tilewright process, which holds {path}: "
            "stop that one, or choose another device"
        ) from None
    return lock


def processes_on(index: int) -> list[str] | None:
    """The processes that have the device open, as `npu-smi` lists them. None if it cannot tell."""
    chips = _chips(_npu_smi("info", "-m"))
    lines = [_cells(line) for line in _npu_smi("info").splitlines() if line.lstrip().startswith("|")]
    start = next((number for number, cells in enumerate(lines) if "Process id" in cells), None)
    if start is None or (chip := chips.get(str(_logical_id(index)))) is None:
        return None
    heading, *rows = lines[start:]
    if heading[0] == "NPU Chip":
        place = " ".join(chip)
    elif heading[0] == "NPU ID":  # every chip of the card is counted
        place = chip[0]
    else:
        return None
    rows = [cells for cells in rows if not cells[0].startswith("No running processes")]
    if any(len(cells) != len(heading) or len(cells[0].split()) != len(place.split()) for cells in rows):
        return None
    listed = (dict(zip(heading, cells, strict=True)) for cells in rows if cells[0] == place)
    return [f"{row.get('Process name') or 'process'} (pid {row['Process id']})" for row in listed]


def _chips(mapping: str) -> dict[str, tuple[str, str]]:
    """The NPU ID and Chip ID of each device, by the driver's number for it. A 950 lists no logic ID."""
    lines = [*dropwhile(lambda line: "NPU ID" not in line, mapping.splitlines())] or [""]
    heading = re.split(r"\s{2,}|\t", lines[0].strip())
    number = "Chip Logic ID" if "Chip Logic ID" in heading else "Chip Phy-ID"
    if not {"NPU ID", "Chip ID", number} <= {*heading} <= _MAPPING_COLUMNS:
        return {}
    rows = (line.split(maxsplit=len(heading) - 1) for line in lines[1:])
    named = [dict(zip(heading, row, strict=True)) for row in rows if len(row) == len(heading)]
    chips = {row[number]: (row["NPU ID"], row["Chip ID"]) for row in named if row[number].isdecimal()}
    if number == "Chip Phy-ID":  # a container shows the host's numbers, but counts its devices from 0
        return {str(rank): chips[physical] for rank, physical in enumerate(sorted(chips, key=int))}
    return chips


def _cells(line: str) -> list[str]:
    return [" ".join(cell.split()) for cell in line.strip().strip("|").split("|")]


def other_users(processes: list[str], info: DeviceInfo) -> str | None:
    """`processes` were listed before we opened the device. A container may not see those outside it."""
    used = info.memory_bytes - info.free_bytes
    if not processes and used > _MOST_IDLE_SHARE * info.memory_bytes:
        return f"something that holds {used >> 20} MiB of its memory"
    return ", ".join(processes) or None


def _logical_id(index: int) -> int:
    """Under `ASCEND_RT_VISIBLE_DEVICES=2,3`, device 0 is the driver's device 2."""
    visible = re.findall(r"\d+", os.environ.get("ASCEND_RT_VISIBLE_DEVICES", ""))
    return int(visible[index]) if index < len(visible) else index


def _npu_smi(*arguments: str) -> str:
    try:
        return subprocess.run(
            ["npu-smi", *arguments], capture_output=True, errors="replace", timeout=_NPU_SMI_TIMEOUT_S
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
