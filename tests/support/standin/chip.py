"""The stand-in's cores. `runtime.c` calls back here, in the process that loaded it, to run a kernel."""

import ctypes
import json
import os
import resource
import signal
import threading
import zlib
from contextlib import suppress
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_double, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from support.programs import execute
from support.standin import compiled
from tilewright.kernels.model.pricing import Model, embedded_model
from tilewright.kernels.model.traced import work_of_trace
from tilewright.kernels.program import Transfer, leaves, reach
from tilewright.tiling.builtin.concat.request import input_name
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import ByValue, Tiling
from tilewright.tiling.registry import all_ops, find_op
from tilewright.tiling.socs import find_platform

VECTOR_MAGIC, VECTOR_CORE_EXCEPTION, TEXT_BYTES = 0x41415246, 507035, 1024
# How this chip differs from the timing model, by term. Each tiling also has a quirk of its own.
SCALES = {"block_us": 4.0, "launch_us": 1.3, "hbm_share": 0.9, "call_cycles": 1.2}
QUIRK = 0.02

Finder = CFUNCTYPE(c_int, c_void_p, c_size_t, c_uint32, c_char_p, c_uint64)
Runner = CFUNCTYPE(
    *(c_int, c_void_p, c_size_t, c_char_p, c_uint64, c_uint32, c_uint32, c_uint32),
    *(c_void_p, c_size_t, POINTER(c_double), c_void_p),
)
Operator = CFUNCTYPE(c_int, c_char_p, POINTER(c_double), c_void_p)
_attached = []  # the callbacks must outlive every call


def true_us(program, tiling, soc, cache="warm"):
    """What a launch takes here, before noise."""
    return _true_model().price(program, soc, cache) * _quirk(tiling.data)


def attach(home):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    library = ctypes.CDLL(str(Path(home, "lib64", "libascendcl.so")))
    chip = Chip(Path(home, "standin"), library)
    callbacks = {"find": Finder(chip.find), "run": Runner(chip.run), "operate": Operator(chip.operate)}
    for name, callback in callbacks.items():
        c_void_p.in_dll(library, f"standin_{name}").value = ctypes.cast(callback, c_void_p).value
        _attached.append(callback)


class Launch(NamedTuple):
    name: str
    key: int
    blocks: int
    dynamic_ub: int
    schedule_mode: int
    address: int  # of the argument block
    nbytes: int


class Chip:
    def __init__(self, settings, library):
        self.settings, self._runs = settings, 0
        self.sync_address = ctypes.addressof(c_uint64.in_dll(library, "standin_sync_word"))
        self._room = CFUNCTYPE(c_size_t, c_void_p)(("standin_room", library))

    def find(self, address, nbytes, magic, name, key):
        binary = compiled.fields_of(address, nbytes)
        named = key in binary.get("keys", ()) if name is None else name.decode() in binary.get("kernels", ())
        return named and magic == VECTOR_MAGIC

    def run(self, address, nbytes, name, *rest):
        *launch, times, error = rest
        try:
            code, text = (
                self._run(compiled.fields_of(address, nbytes), Launch(name.decode(), *launch), times),
                "injected",
            )
        except Exception as exception:
            code, text = VECTOR_CORE_EXCEPTION, repr(exception)
        return code and _stopped(code, text, error)

    def operate(self, description, times, error):
        """One of the vendor's operators, which takes `operator_us` and then moves 400 GB/s."""
        from support.standin.operators import operate  # it imports torch

        try:
            nbytes = operate(*json.loads(description))
        except Exception as exception:
            return _stopped(VECTOR_CORE_EXCEPTION, f"{exception!r} in {description[:40]}", error)
        times[0] = times[1] = float((self.settings / "operator_us").read_text()) + nbytes / 4e5
        return 0

    def room(self, launch, address):
        """How many bytes a kernel may reach from this address."""
        in_block = launch.address <= address < launch.address + launch.nbytes
        return launch.address + launch.nbytes - address if in_block else self._room(address)

    def _run(self, binary, launch, times):
        platform = find_platform((self.settings / "soc").read_text())
        assert binary["arch"] == platform.soc.arch, "the binary is for another architecture"
        if "op" in binary:
            op = find_op(binary["op"])
            found = op, op.find_kernel(binary["kernel"], platform)
        elif not (found := _built_in(launch.name)):
            return self._run_users(binary["kernels"][launch.name], launch, platform.soc, times)
        return self._run_built_in(binary, *found, launch, platform.soc, times)

    def _read_launch(self, kernel, launch):
        block = ctypes.string_at(launch.address, launch.nbytes)
        if kernel["takes_sync_address"]:
            assert int.from_bytes(block[:8], "little") == self.sync_address, "the sync address is not first"
        return compiled.read_launch(kernel, launch.blocks, block, partial(self.room, launch))

    def _run_users(self, kernel, launch, soc, times):
        read = self._read_launch(kernel, launch)._replace(cores=soc.cores)
        buffers = [(it.address - launch.address, _memory(it.address, it.nbytes)) for it in read.buffers]
        # All that tells this tiling from others, whichever buffers it runs on.
        values = [it.data for it in read.arguments if isinstance(it, ByValue)]
        struct = b"".join(memory.tobytes() for offset, memory in buffers if 0 <= offset < launch.nbytes)
        identity = repr((read.binary.library.name, launch.blocks, values, struct)).encode()
        fault = self._fault_for(identity)
        if (code := self._suffer(fault)) is not None:
            return code
        before = [memory.copy() for _, memory in buffers if fault in ("wrong", "varies")]
        outcome = compiled.run(read, compiled.SURVIVABLE)
        if outcome.syncs_cores:
            assert kernel["is_mixed"] and launch.schedule_mode == 1, "its cores cannot wait for each other"
        self._runs += 1
        if fault == "wrong" or (fault == "varies" and self._runs % 2):
            for (_, memory), old in zip(buffers, before, strict=True):
                memory[memory != old] ^= 0x40
        for number, mode in enumerate(("warm", "cold")):
            times[number] = (
                _traced_us(outcome.trace, struct, soc, mode)
                * _quirk(identity)
                * (10 if fault == "slow" else 1)
            )
        return 0

    def _run_built_in(self, binary, op, kernel, launch, soc, times):
        assert launch.schedule_mode == 0, "its blocks need not start together"
        names = kernel.entry.arguments
        if op.name == "concat":  # its entries are named by their numbers of inputs
            names = [*map(input_name, range(int(launch.name.rpartition("_")[2]))), *names[-2:]]
        *slots, overflow = (c_uint64 * (binary.get("syncs", 0) + len(names) + 1)).from_address(launch.address)
        assert (slots[-1], overflow) == (launch.address + 8 * len(slots) + 8, 0), (
            "the tiling is not in the block"
        )
        if binary.get("syncs"):
            assert slots.pop(0) == self.sync_address, "the first slot is not the sync address"
        arguments = [(address, self.room(launch, address)) for address in slots]
        buffers = dict(zip(names, (_memory(*pair) for pair in arguments), strict=True))
        assert len(buffers["tiling"]) >= binary.get("tiling_bytes", 0), "the block ends inside the tiling"
        padded = Tiling(launch.key, launch.blocks, buffers["tiling"].tobytes(), 0, launch.dynamic_ub)
        tiling, program, spans, times[0], times[1] = _decode(op.name, kernel.name, soc, padded)
        for name, span in spans.items():
            assert span.stop <= len(buffers[name]), f"the address of {name} is out of range"
        fault, [output] = (
            self._fault_for(tiling.data),
            reach(program, stores_only=True).keys() - {"workspace"},
        )
        if (code := self._suffer(fault)) is not None:
            return code
        if fault == "slow":
            times[0], times[1] = 10 * times[0], 10 * times[1]
        if "kernels" in binary:
            compiled.run(self._read_launch(binary["kernels"][launch.name], launch))
        else:
            execute(program, buffers, output)
        _spoil(fault, buffers, spans, output)
        return 0

    def _suffer(self, fault):
        """The launch's error code, if the fault keeps the kernel from running."""
        if fault == "hang":
            (self.settings / "hanging").write_text(str(os.getpid()))
            threading.Event().wait()
        elif fault == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        return 0 if fault == "idle" else fault if isinstance(fault, int) else None

    def _fault_for(self, data):
        """Each new tiling takes the next injected fault, and keeps it, also in later processes."""
        path = self.settings / "faults"
        faults = json.loads(path.read_text())
        taken, data = faults["taken"], data.rstrip(b"\0").hex()  # the block pads it with zeros
        if faults["next"] and data not in taken:
            taken[data] = faults["next"].pop(0)
            path.write_text(json.dumps(faults))
        return taken.get(data)


def _stopped(code, cause, error):
    text = f"EZ9999: the kernel stopped: {cause}".encode()[: TEXT_BYTES - 1] + b"\0"
    ctypes.memmove(error, text, len(text))
    return code


def _spoil(fault, buffers, spans, output):
    if fault == "wrong":
        buffers[output][spans[output].start] ^= 0x40
    elif fault == "overrun":
        buffers[output][spans[output].stop] ^= 0x40
    elif fault == "workspace overrun":
        buffers["workspace"][spans["workspace"].stop :] = 0
    elif fault == "scribble":
        for name, span in spans.items():
            buffers[name][span.start : span.stop] = 0


@lru_cache(maxsize=64)
def _decode(op_name, kernel_name, soc, padded):
    """The block pads the tiling, so only the kernel knows its length."""
    kernel = find_op(op_name).find_kernel(kernel_name, find_platform(soc.name))
    for struct in kernel.structs:
        tiling = padded._replace(data=padded.data[: struct.size])
        with suppress(Refused):
            program = kernel.program(tiling, soc)
            steps = (
                step for phase in program.phases for nest in phase.nests for step, _ in leaves(nest.steps)
            )
            if any(isinstance(step, Transfer) and step.engine == "simt" for step in steps):
                assert program.ub_bytes <= tiling.local_memory_bytes, "SIMT has too little dynamic UB"
            times = (true_us(program, tiling, soc, cache) for cache in ("warm", "cold"))
            return tiling, program, reach(program), *times
    raise AssertionError("the kernel cannot run this tiling")


def _traced_us(trace, struct, soc, cache):
    return _true_model().price_work(work_of_trace(trace, struct, soc, cache), soc)


def _quirk(data):
    return 1 + QUIRK * (zlib.crc32(data.rstrip(b"\0")) / 2**31 - 1)


def _built_in(name):
    """The op and kernel that have this entry, or None."""
    kernels = ((op, kernel) for op in all_ops() for kernel in op.kernels if kernel.program)
    return next(
        ((op, kernel) for op, kernel in kernels if f"void {name}(" in getattr(kernel.code, "standalone", "")),
        None,
    )


@cache
def _true_model():
    parameters = embedded_model().parameters
    return Model({name: value * SCALES.get(name.partition("/")[0], 1) for name, value in parameters.items()})


def _memory(address, nbytes):
    return np.frombuffer((ctypes.c_char * nbytes).from_address(address) if nbytes else b"", np.uint8)
