"""Runs a built kernel in this process. A kernel that crashes takes the process along: see `child.py`."""

import ctypes
import json
import threading
from collections.abc import Sequence
from ctypes import c_char_p, c_double, c_int64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from tilewright.kernels.cpu.findings import Finding, Kind, NotBuilt
from tilewright.kernels.cpu.trace import Trace, read_trace
from tilewright.tiling.launches import Argument, ByValue
from tilewright.tiling.socs import Arch

DEADLINE_S = 60.0
UB_BYTES = {2201: 192 << 10, 3510: 248 << 10}
MOST_PARAMETERS = 4096

Role = Literal["in", "out", "inout", "scratch"]  # "out" and "scratch" start unwritten
Form = Literal["struct", "pointer", "float", "integer"]


class Binary(NamedTuple):
    """A variant, built for this host."""

    engine: Path
    library: Path
    entry: str
    arch: Arch
    auto_sync: bool


class Parameter(NamedTuple):
    size: int
    alignment: int
    form: Form


class Buffer(NamedTuple):
    """Global memory: at an address, or in a file to map. A run that does not compute needs neither."""

    name: str
    nbytes: int
    role: Role = "inout"
    address: int = 0
    file: int = -1
    file_offset: int = 0


class Launch(NamedTuple):
    binary: Binary
    block_dim: int
    arguments: Sequence[Argument]  # a string names a buffer
    buffers: Sequence[Buffer]
    cores: int | None = None  # that run at once; all by default
    ub_bytes: int | None = None
    computes: bool = True  # or else it moves no data, and takes only one core of each run of like ones
    strict: bool = False  # also warns of what the vendor's pages leave open
    logs_transfers: bool = False
    deadline_s: float = DEADLINE_S


class Dma(NamedTuple):
    core: int
    store: bool
    tensor: str
    offset: int
    bursts: int
    burst_bytes: int
    pitch: int
    ub_pitch: int


class Outcome(NamedTuple):
    problems: tuple[Finding, ...]
    warnings: tuple[Finding, ...] = ()
    trace: Trace | None = None  # None unless the kernel ran to its end
    needs_data: bool = False  # the run computed nothing, and ended where the kernel read data
    guessed: bool = False  # the run computed nothing, and gave the kernel 1 for each float that it read
    syncs_cores: bool = False  # through the hardware, as SyncAll without arguments does
    is_mixed: bool = False  # by its task type, though it uses only vector cores
    gaps: tuple[tuple[str, int], ...] = ()  # for each output, the first byte that no call wrote
    transfers: tuple[Dma, ...] = ()


class _Buffer(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        *((name, c_int64) for name in ("start", "file", "file_offset", "bytes", "role")),
    )


class _Launch(ctypes.Structure):
    _fields_ = (
        *((name, c_void_p) for name in ("enter", "arguments", "argument_buffers", "buffers")),
        *((name, c_int64) for name in ("argument_count", "buffer_count", "blocks", "cores", "arch", "ub")),
        *((name, c_int64) for name in ("auto_sync", "computes", "strict", "logs", "catches_signals")),
        ("deadline_s", c_double),
    )


_one_at_a_time = threading.Lock()


@cache
def _engine(path: Path) -> ctypes.CDLL:
    engine = ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
    engine.tilewright_launch.restype = c_char_p
    return engine


@cache
def _library(binary: Binary) -> ctypes.CDLL:
    _engine(binary.engine)
    try:
        return ctypes.CDLL(str(binary.library))
    except OSError as error:
        cause = str(error).removeprefix(f"{binary.library}: ")
        raise NotBuilt(Finding("compile", f"{binary.entry} does not link: {cause}")) from None


@cache
def parameters_of(binary: Binary) -> tuple[Parameter, ...]:
    """Those of the entry, as the compiler sees them. Raises `NotBuilt`."""
    fields = (c_int64 * (1 + 3 * MOST_PARAMETERS))()
    _library(binary).tilewright_describe(fields)
    rows = (fields[at : at + 3] for at in range(1, 1 + 3 * fields[0], 3))
    return tuple(Parameter(size, alignment, get_args(Form)[form]) for size, alignment, form in rows)


def mismatch(entry: str, parameters: Sequence[Parameter], arguments: Sequence[Argument]) -> Finding | None:
    """The first argument that the entry would misread."""
    if len(arguments) != len(parameters):
        return Finding("arguments", f"{entry} takes {len(parameters)} arguments, but gets {len(arguments)}")
    for number, ((size, _, form), given) in enumerate(zip(parameters, arguments, strict=True), 1):
        if isinstance(given, ByValue):
            is_float = "float" in (given.dtype or "")
            is_misread = given.dtype and form != "struct" and is_float != (form == "float")
            if form != "pointer" and len(given.data) == size and not is_misread:
                continue
            gets = f"a value of the type {given.dtype}" if given.dtype else f"{len(given.data)} bytes"
        elif form == "pointer":
            continue
        else:
            gets = f"the address of {given}" if given else "a null pointer"
        takes = "a pointer" if form == "pointer" else f"a {size}-byte {form}"
        return Finding("arguments", f"argument {number} of {entry} must be {takes}, but is {gets}")
    return None


def run_here(launch: Launch, catches_signals: bool = False) -> Outcome:
    """Changes the buffers in place. Raises `NotBuilt`, or `MemoryError` if the engine runs out."""
    binary, arguments, buffers = launch.binary, launch.arguments, launch.buffers
    if problem := mismatch(binary.entry, parameters_of(binary), arguments):
        return Outcome((problem,))
    names = [buffer.name for buffer in buffers]
    # Python's allocator aligns all but the smallest of these to 16 bytes.
    values = [
        ctypes.create_string_buffer(it.data.ljust(64, b"\0") if isinstance(it, ByValue) else bytes(64))
        for it in arguments
    ]
    arrays: tuple[ctypes.Array[Any], ...] = (
        (c_void_p * len(values))(*map(ctypes.addressof, values)),
        (c_int64 * len(values))(*(names.index(it) if isinstance(it, str) else -1 for it in arguments)),
        (_Buffer * len(buffers))(
            *(
                _Buffer(name.encode(), address, file, offset, nbytes, get_args(Role).index(role))
                for name, nbytes, role, address, file, offset in buffers
            )
        ),
    )
    packed = _Launch(
        ctypes.cast(_library(binary).tilewright_enter, c_void_p),
        *map(ctypes.addressof, arrays),
        *(len(arguments), len(buffers), launch.block_dim, launch.cores or launch.block_dim),
        *(binary.arch, launch.ub_bytes or UB_BYTES[binary.arch], binary.auto_sync),
        *(launch.computes, launch.strict, launch.logs_transfers, catches_signals, launch.deadline_s),
    )
    with _one_at_a_time:
        answer = _engine(binary.engine).tilewright_launch(ctypes.byref(packed))
    if answer is None:
        raise MemoryError
    return _read_outcome(answer, launch.block_dim, names)


def _read_outcome(answer: bytes, block_dim: int, names: Sequence[str]) -> Outcome:
    (ended, *marks), found, gaps, places, cores, log = json.loads(
        answer.decode(errors="replace"), strict=False
    )
    findings: tuple[list[Finding], list[Finding]] = [], []
    for kind, is_warning, text, file, line, core in found:
        finding = Finding(get_args(Kind)[kind], text, file or None, line or None, None if core < 0 else core)
        findings[is_warning].append(finding)
    needs_data, guessed, syncs_cores, is_mixed = map(bool, marks)
    return Outcome(
        tuple(findings[0]),
        tuple(findings[1]),
        read_trace(block_dim, cores, places, names) if ended else None,
        needs_data,
        guessed,
        syncs_cores,
        is_mixed,
        tuple((name, byte) for name, byte in zip(names, gaps, strict=True) if byte >= 0),
        tuple(Dma(core, bool(store), names[tensor], *box) for core, store, tensor, *box in log),
    )
