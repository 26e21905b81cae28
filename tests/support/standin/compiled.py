"""Kernels that the fake compiler has built. They run on the CPU, straight from their argument block."""

import ctypes
import json
from pathlib import Path

from tilewright.kernels.cpu.launch import Binary, Buffer, Launch, parameters_of, run_here
from tilewright.tiling.launches import ByValue

MARK = b"\x7fELF"
SURVIVABLE = {"sync", "race", "uninitialized"}  # a device reports none of these
UNITS = {4: ctypes.c_uint32, 8: ctypes.c_uint64, 16: ctypes.c_longdouble}  # by their alignment


def image(**fields):
    """A fake device binary, or the end of one."""
    return MARK + json.dumps(fields).encode()


def fields_of(address, nbytes):
    return json.loads(ctypes.string_at(address, nbytes).rpartition(MARK)[2])


def places(parameters, takes_sync_address):
    """The offset and size of each, in the struct that the compiler's own launches pass."""
    members = [("sync", ctypes.c_uint64 * takes_sync_address)]
    for number, (size, alignment, _) in enumerate(parameters):
        unit = max(alignment, 4)
        members.append((str(number), UNITS[unit] * -(-size // unit)))
    block = type("Block", (ctypes.Structure,), {"_fields_": members})
    return [(getattr(block, str(number)).offset, it.size) for number, it in enumerate(parameters)]


def read_launch(kernel, block_dim, block, room):
    """Its buffers are named by their parameters' numbers. `room` tells how many bytes follow an address."""
    engine, library, *rest = kernel["binary"]
    binary = Binary(Path(engine), Path(library), *rest)
    parameters, arguments, buffers = parameters_of(binary), [], []
    for number, (offset, size) in enumerate(places(parameters, kernel["takes_sync_address"])):
        assert offset + size <= len(block), "the block ends inside the arguments"
        value = block[offset : offset + size]
        if parameters[number].form != "pointer":
            arguments.append(ByValue(None, value, None))
        elif address := int.from_bytes(value, "little"):
            assert room(address), f"argument {number} is no device address"
            arguments.append(str(number))
            buffers.append(Buffer(str(number), room(address), address=address))
        else:
            arguments.append(None)
    return Launch(binary, block_dim, arguments, buffers)


def run(launch, survivable=()):
    outcome = run_here(launch)
    faults = [str(problem) for problem in outcome.problems if problem.kind not in survivable]
    assert outcome.trace and not faults, "; ".join(faults)
    return outcome
