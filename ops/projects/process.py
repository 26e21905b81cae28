"""Calls a project's tiling function in a child process, through `include/host/server.cpp`."""

import json
import os
import signal
import socket
import struct
import subprocess
import weakref
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from tilewright.ops.projects.declared import Attribute, Declared
from tilewright.ops.projects.definition import Kind
from tilewright.ops.projects.requests import ProjectRequest, TensorRequest, values_bytes
from tilewright.tiling.errors import Mistake, Refused
from tilewright.tiling.socs import Platform

CPU_LIMIT_MS = 1000
CLOCK_LIMIT_S = 10  # for a function that sleeps or waits
MEMORY_LIMIT_BYTES = 1 << 30
_MOST_REMEMBERED = 512
_MOST_LOG_BYTES = 1500
_ELEMENTS = {"Bool": "?", "Int": "q", "Float": "f"}


class Tiled(NamedTuple):
    """What the function set."""

    key: int
    block_dim: int
    workspace_bytes: int
    local_memory_bytes: int
    schedule_mode: int
    needs_atomic: int
    data: bytes


class TilingProcess:
    """Each thread that is calling has a child of its own, so that a hang holds up no other request."""

    def __init__(self, program: Path, folder: Path) -> None:
        self._program, self._folder = program, folder
        self._idle: dict[int, list[_Child]] = defaultdict(list)  # by our process id, which a fork changes
        self._remembered = lru_cache(_MOST_REMEMBERED)(self._ask)
        child = self._start()
        self.declared: Declared = TypeAdapter(Declared).validate_python(json.loads(child.description))
        self._idle[os.getpid()].append(child)

    def tile(self, request: ProjectRequest, platform: Platform) -> Tiled:
        definition = request.definition
        names = tuple(parameter.name for parameter in definition.inputs)
        return self._remembered(_call(request, platform), definition.op_type, names)

    def _ask(self, call: bytes, op_type: str, inputs: Sequence[str]) -> Tiled:
        idle = self._idle[os.getpid()]
        answer: dict[str, str] = {}
        while "ended" not in answer:
            try:
                child, is_new = idle.pop(), False
            except IndexError:
                child, is_new = self._start(), True
            answer = child.ask(call)
            if is_new and "ended" not in answer:
                raise Mistake(f"{self._folder}: the process that runs the tiling function ended{child.log()}")
        try:
            return self._tiled(op_type, inputs, answer, child)
        finally:
            idle.append(child)

    def _start(self) -> "_Child":
        child = _Child(self._program)
        if not child.description:
            raise Mistake(f"{self._folder}: the host code crashed or hung as it started{child.log()}")
        return child

    def _tiled(self, op_type: str, inputs: Sequence[str], answer: dict[str, str], child: "_Child") -> Tiled:
        function, ending = f"the tiling function of {op_type}", int(answer["ended"])
        if "tiled" in answer:
            *numbers, data = answer["tiled"].split(" ")
            return Tiled._make([*map(int, numbers), bytes.fromhex(data)])
        if "refused" in answer:
            raise Refused(f"{function} refused the request{child.log() or ', and logged no reason'}")
        if "read" in answer:
            name = inputs[int(answer["read"])]
            cause = f"reads the values of {name}, which its definition does not mark with ValueDepend"
        elif ending == signal.SIGPROF:
            cause = f"did not end within {CPU_LIMIT_MS} ms of CPU time"
        elif ending == signal.SIGALRM:
            cause = f"did not end within {CLOCK_LIMIT_S} s"
        elif "bad_alloc" in child.log():
            cause = f"needs more than {MEMORY_LIMIT_BYTES >> 20} MiB of memory"
        else:
            cause = f"crashed ({signal.strsignal(ending)})" if ending else "stopped"
        raise Mistake(f"{self._folder}: {function} {cause}{child.log()}")


class _Child:
    def __init__(self, program: Path) -> None:
        with ExitStack() as stack:
            self._socket, theirs = map(stack.enter_context, socket.socketpair())
            self._socket.settimeout(2 * CLOCK_LIMIT_S)
            self._lines = stack.enter_context(self._socket.makefile("r", encoding="utf-8", errors="replace"))
            self._log = stack.enter_context(TemporaryFile(buffering=0))
            limits = map(str, (CPU_LIMIT_MS, CLOCK_LIMIT_S, MEMORY_LIMIT_BYTES))
            process = subprocess.Popen(
                [str(program), *limits],
                stdin=theirs.fileno(),
                stdout=self._log,
                stderr=self._log,
                start_new_session=True,
            )
            theirs.close()
            weakref.finalize(self, _end, process, os.getpid(), stack.pop_all())
        self.description = ""
        with suppress(OSError):
            self.description = self._lines.readline()

    def ask(self, call: bytes) -> dict[str, str]:
        """The lines of the answer, by their first words. It has no "ended" if the child is lost."""
        self._log.seek(self._log.truncate(0))
        answer: dict[str, str] = {}
        with suppress(OSError):
            self._socket.sendall(_numbers(len(call)) + call)
            while "ended" not in answer and (line := self._lines.readline()):
                word, _, answer[word] = line.removesuffix("\n").partition(" ")
        return answer

    def log(self) -> str:
        """What the host code printed, to end a sentence with."""
        lines = os.pread(self._log.fileno(), _MOST_LOG_BYTES, 0).decode(errors="replace").splitlines()
        text = "; ".join(dict.fromkeys(filter(None, map(str.strip, lines))))
        return text and f": {text}"


def _end(process: subprocess.Popen[bytes], owner: int, files: ExitStack) -> None:
    files.close()
    if os.getpid() == owner:
        process.kill()
        process.wait()


def _call(request: ProjectRequest, platform: Platform) -> bytes:
    definition, facts = request.definition, _facts(platform)
    given = list(zip(request.tensors, request.kinds, strict=True))
    inputs = [
        _tensor(tensor, kind, parameter.is_read)
        for parameter, (tensor, kind) in zip(definition.inputs, given, strict=False)
    ]
    values = request.attribute_values
    return b"".join(
        [
            _bytes(definition.op_type.encode()),
            _counted([b"".join(_bytes(str(text).encode()) for text in fact) for fact in facts]),
            _counted(inputs),
            _counted([_tensor(tensor, kind, False) for tensor, kind in given[len(inputs) :]]),
            _counted([_attribute(attribute, values[attribute.name]) for attribute in definition.attributes]),
        ]
    )


def _facts(platform: Platform) -> list[tuple[str, str, object]]:
    """From the SoC's platform file, in which a 910B has the 256 bytes of UB that CANN then keeps back."""
    soc, is_950 = platform.soc, platform.soc.family == "950"
    cube_cores = max(1, platform.cores // 2)
    sections: dict[str, dict[str, object]] = {
        "version": {"SoC_version": soc.name, "Short_SoC_version": f"Ascend{soc.family}", "NpuArch": soc.arch},
        "SoCInfo": {
            "vector_core_cnt": platform.cores,
            "ai_core_cnt": cube_cores,
            "cube_core_cnt": cube_cores,
            "core_type_list": "CubeCore,VectorCore",
            "l2_size": soc.l2_mib << 20,
        },
        "AICoreSpec": {
            "ub_size": platform.ub_bytes + (0 if is_950 else 256),
            "ubblock_size": 32,
            "l1_size": 512 << 10,
            "l0_a_size": 64 << 10,
            "l0_b_size": 64 << 10,
            "l0_c_size": (256 if is_950 else 128) << 10,
            "fb0_size": 4096 if is_950 else 2048,
            "bt_size": 4096 if is_950 else 1024,
        },
    }
    return [(section, *fact) for section, facts in sections.items() for fact in facts.items()]


def _tensor(tensor: TensorRequest | None, kind: Kind | None, is_read: bool) -> bytes:
    if tensor is None or kind is None:
        return _numbers(0)
    described = _numbers(1, *kind, len(tensor.shape), *tensor.shape, is_read)
    if not is_read:
        return described
    return described + _bytes(values_bytes(tensor))


def _attribute(attribute: Attribute, value: Any) -> bytes:
    element = attribute.kind.replace("List", "")

    def packed(values: Sequence[Any]) -> bytes:
        return _bytes(struct.pack(f"={len(values)}{_ELEMENTS[element]}", *values))

    if element == "String":
        return _numbers(0) + _bytes(value.encode(errors="surrogatepass"))
    if attribute.kind == "ListListInt":
        return _numbers(2) + _counted([_numbers(len(row)) + packed(row) for row in value])
    return (
        _numbers(0) + packed([value])
        if element == attribute.kind
        else _numbers(1, len(value)) + packed(value)
    )


def _numbers(*numbers: int) -> bytes:
    return struct.pack(f"={len(numbers)}q", *numbers)


def _bytes(data: bytes) -> bytes:
    return _numbers(len(data)) + data + bytes(8 - len(data) % 8)


def _counted(parts: Sequence[bytes]) -> bytes:
    return _numbers(len(parts)) + b"".join(parts)
