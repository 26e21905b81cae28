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
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from support.programs import execute
from tilewright.kernels.model.pricing import Model, embedded_model
from tilewright.kernels.program import Transfer, leaves, reach
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.registry import find_op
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
_attached = []  # the callbacks must outlive every call


def image(**fields):
    """A fake device binary."""
    return b"\x7fELF" + json.dumps(fields).encode()


def true_us(program, tiling, soc, cache="warm"):
    """What a launch takes here, before noise."""
    quirk = zlib.crc32(tiling.data.rstrip(b"\0")) / 2**31 - 1
    return _true_model().price(program, soc, cache) * (1 + QUIRK * quirk)


def attach(home):
    library = ctypes.CDLL(str(Path(home, "lib64", "libascendcl.so")))
    chip = Chip(Path(home, "standin"), library)
    for name, callback in (("standin_find", Finder(chip.find)), ("standin_run", Runner(chip.run))):
        c_void_p.in_dll(library, name).value = ctypes.cast(callback, c_void_p).value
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
        self.settings = settings
        self.sync_address = ctypes.addressof(c_uint64.in_dll(library, "standin_sync_word"))
        self._room = CFUNCTYPE(c_size_t, c_void_p)(("standin_room", library))

    def find(self, address, nbytes, magic, name, key):
        binary = _parse(address, nbytes)
        named = key in binary.get("keys", ()) if name is None else name.decode() in binary.get("entries", ())
        return named and magic == VECTOR_MAGIC

    def run(self, address, nbytes, name, *rest):
        *launch, times, error = rest
        try:
            code, text = self._run(_parse(address, nbytes), Launch(name.decode(), *launch), times), "injected"
        except Exception as exception:
            code, text = VECTOR_CORE_EXCEPTION, repr(exception)
        if code:
            text = f"EZ9999: the kernel stopped: {text}".encode()[: TEXT_BYTES - 1] + b"\0"
            ctypes.memmove(error, text, len(text))
        return code

    def room(self, launch, address):
        """How many bytes a kernel may reach from this address."""
        in_block = launch.address <= address < launch.address + launch.nbytes
        return launch.address + launch.nbytes - address if in_block else self._room(address)

    def _run(self, binary, launch, times):
        platform = find_platform((self.settings / "soc").read_text())
        op, soc = find_op(binary["op"]), platform.soc
        kernel = op.find_kernel(binary["kernel"], platform)
        assert binary["arch"] == soc.arch, "the binary is for another architecture"
        assert launch.schedule_mode == 0, "its blocks need not start together"
        names = kernel.entry.arguments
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
        fault, [output] = self._fault_for(tiling), reach(program, stores_only=True).keys() - {"workspace"}
        if fault == "hang":
            (self.settings / "hanging").write_text(str(os.getpid()))
            threading.Event().wait()
        elif fault == "crash":
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.kill(os.getpid(), signal.SIGSEGV)
        elif fault == "slow":
            times[0], times[1] = 10 * times[0], 10 * times[1]
        elif fault == "idle" or isinstance(fault, int):
            return 0 if fault == "idle" else fault
        if "library" in binary:
            _run_host_build(binary["library"], launch.blocks, arguments)
        else:
            execute(program, buffers, output)
        _spoil(fault, buffers, spans, output)
        return 0

    def _fault_for(self, tiling):
        """Each new tiling takes the next injected fault, and keeps it, also in later processes."""
        path = self.settings / "faults"
        faults = json.loads(path.read_text())
        taken, data = faults["taken"], tiling.data.rstrip(b"\0").hex()  # the block pads it with zeros
        if faults["next"] and data not in taken:
            taken[data] = faults["next"].pop(0)
            path.write_text(json.dumps(faults))
        return taken.get(data)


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


def _run_host_build(path, blocks, arguments):
    count, error = len(arguments), ctypes.create_string_buffer(512)
    addresses, sizes = ((c_uint64 * count)(*column) for column in zip(*arguments, strict=True))
    failed = ctypes.CDLL(path).double_launch(blocks, count, addresses, sizes, error, c_size_t(len(error)))
    assert not failed, error.value.decode()


@cache
def _true_model():
    parameters = embedded_model().parameters
    return Model({name: value * SCALES.get(name.partition("/")[0], 1) for name, value in parameters.items()})


def _parse(address, nbytes):
    return json.loads(ctypes.string_at(address, nbytes)[4:])


def _memory(address, nbytes):
    return np.frombuffer((ctypes.c_char * nbytes).from_address(address) if nbytes else b"", np.uint8)
