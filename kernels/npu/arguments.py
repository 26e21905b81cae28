"""Pack a tiling's arguments into the block that the runtime hands a kernel."""

from collections.abc import Iterable, Sequence
from math import gcd

from tilewright.kernels.npu.calls import Binary, Packed, Parameter
from tilewright.tiling.arithmetic import round_up
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Argument, ByValue, Tiling

ADDRESS_BYTES = 8
_LEAST_ALIGNMENT = 4  # of any argument
_MOST_ALIGNMENT = 32  # that a struct could have: a block of UB


def pack(binary: Binary, tiling: Tiling, arguments: Sequence[Argument]) -> Packed:
    """The runtime checks neither the arguments nor the tiling, so whatever does not fit is refused here."""
    _require_fit(binary, tiling)
    parameters = parameters_of(binary, arguments)
    end = max((offset + size for offset, size in parameters), default=0)
    # Then comes an overflow flag's address, which no kernel of these SoCs has, and then the tiling.
    block = bytearray(round_up(end, ADDRESS_BYTES) + ADDRESS_BYTES)
    slots, placeholders = [], []
    for (offset, size), argument in zip(parameters, arguments, strict=True):
        if isinstance(argument, ByValue):
            block[offset : offset + size] = argument.data
        elif argument == "tiling":
            placeholders.append((offset, len(block)))
        elif argument is not None:
            slots.append((offset, argument))
    block += tiling.data.ljust(round_up(binary.tiling_capacity or len(tiling.data)), b"\0")
    sizes = (tiling.local_memory_bytes or 0, tiling.workspace_bytes)
    return Packed(binary, tiling.key, tiling.block_dim, *sizes, bytes(block), (*slots,), (*placeholders,))


def lay_out(
    sizes_and_alignments: Iterable[tuple[int, int]], takes_sync_address: bool
) -> tuple[Parameter, ...]:
    parameters, end = [], ADDRESS_BYTES * takes_sync_address
    for size, alignment in sizes_and_alignments:
        parameters.append(Parameter(round_up(end, max(alignment, _LEAST_ALIGNMENT)), size))
        end = sum(parameters[-1])
    return tuple(parameters)


def parameters_of(binary: Binary, arguments: Sequence[Argument]) -> tuple[Parameter, ...]:
    if binary.parameters is None:
        return _inferred(arguments, binary.takes_sync_address)
    if len(binary.parameters) != len(arguments):
        raise Refused(
            f"the kernel takes {len(binary.parameters)} arguments, but the launch has {len(arguments)}"
        )
    for number, ((_, size), argument) in enumerate(zip(binary.parameters, arguments, strict=True), 1):
        if size != _size(argument):
            raise Refused(f"argument {number} has {_size(argument)} bytes, but the kernel takes {size}")
    return binary.parameters


def _inferred(arguments: Sequence[Argument], takes_sync_address: bool) -> tuple[Parameter, ...]:
    """Of a struct's bytes we know only that its alignment divides its size. That must settle its place."""
    loose, strict = (
        lay_out(((_size(argument), _alignment(argument, most)) for argument in arguments), takes_sync_address)
        for most in (1, _MOST_ALIGNMENT)
    )
    for number, (one, other) in enumerate(zip(loose, strict, strict=True), 1):
        if one != other:
            raise Refused(
                f"argument {number} is a struct whose place depends on its alignment, which its bytes do not "
                "tell: pass it as a NumPy scalar with a structured dtype"
            )
    return loose


def _size(argument: Argument) -> int:
    return len(argument.data) if isinstance(argument, ByValue) else ADDRESS_BYTES


def _alignment(argument: Argument, most: int) -> int:
    if not isinstance(argument, ByValue):
        return ADDRESS_BYTES
    return argument.alignment or gcd(len(argument.data), most)


def _require_fit(binary: Binary, tiling: Tiling) -> None:
    if binary.keys is not None and tiling.key not in binary.keys:
        raise Refused(f"the installed {binary.function} binary has no tiling key {tiling.key}")
    if binary.tiling_capacity is not None and len(tiling.data) > binary.tiling_capacity:
        raise Refused(
            f"the tiling has {len(tiling.data)} bytes, but the installed {binary.function} binary "
            f"takes at most {binary.tiling_capacity}: its struct is not the one that we know"
        )
