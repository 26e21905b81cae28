"""The copy kernel's struct and limits, and how it spends UB and deals its tiles."""

from typing import Literal, get_args

from tilewright.tiling.arithmetic import UB_BLOCK
from tilewright.tiling.builtin.boxes.box import BoxAxis, Part
from tilewright.tiling.structs import Member, Struct
from tilewright.tiling.values import MAX_RANK

Path = Literal["rows", "gather", "transpose"]
PATHS: tuple[Path, ...] = get_args(Path)

# What an axis of a tile is to a transfer: a loop of calls, the bursts of one call, or within a burst.
CALLS, BURSTS, WITHIN = range(3)

MAX_BOXES = 4
MAX_AXES = MAX_RANK  # of all boxes together
MAX_WRAPPED_AXES = 4
MAX_REPEATS = 255  # of one vector instruction
MAX_GATHER_UNITS = MAX_REPEATS * 64  # on 2201, more would silently overflow its count of repeats
# On 3510 Gather reaches 2**17 bytes of 16-bit units, and bytes are gathered as such units.
MAX_GATHER_SOURCE_BYTES = 1 << 16
TRANSPOSE_ROWS = 16  # that one repeat of TransDataTo5HD reads and writes

STRUCT = Struct(
    "TilewrightCopyTiling",
    Member("path", "uint8_t"),
    Member("unit", "uint8_t"),
    Member("buffers", "uint8_t"),
    Member("boxes", "uint8_t"),
    Member("rank", "uint8_t", MAX_BOXES),
    Member("inBytes", "uint32_t"),
    Member("outBytes", "uint32_t"),
    Member("srcOffset", "uint64_t", MAX_BOXES),
    Member("dstOffset", "uint64_t", MAX_BOXES),
    Member("before", "uint64_t", MAX_WRAPPED_AXES),
    Member("after", "uint64_t", MAX_WRAPPED_AXES),
    Member("size", "uint64_t", MAX_AXES),
    Member("srcStride", "uint64_t", MAX_AXES),
    Member("dstStride", "uint64_t", MAX_AXES),
    Member("tile", "uint32_t", MAX_AXES),
    Member("inStride", "uint32_t", MAX_AXES),
    Member("outStride", "uint32_t", MAX_AXES),
    Member("load", "uint8_t", MAX_AXES),
    Member("store", "uint8_t", MAX_AXES),
)


def ub_plan(path: Path, unit: int, buffers: int, in_bytes: int, out_bytes: int) -> dict[str, int]:
    if path == "rows":
        return {"tiles": buffers * in_bytes}
    ub = {"in": buffers * in_bytes, "out": buffers * out_bytes}
    if path == "transpose":
        return ub
    if unit == 1:
        ub["halves"] = 2 * (in_bytes + out_bytes)
    table = 4 * out_bytes // unit
    # Building the table takes three more of its size, which lie where the tiles later do.
    if (lacking := 3 * table - sum(ub.values())) > 0:
        ub["scratch"] = lacking
    return {"table": table, **ub}


def transposed_block(unit: int) -> tuple[int, int]:
    """The units that a transpose moves at once: along a loaded row, and along a stored one."""
    return UB_BLOCK // unit, max(UB_BLOCK // unit, TRANSPOSE_ROWS)


def tiled_parts(path: Path, axis: BoxAxis, tile: int) -> list[Part]:
    """A gather wraps an axis that is whole in the tile. Any other is tiled part by part."""
    if not axis.wraps or (path == "gather" and tile == axis.output):
        return [Part(axis.output, 0, 0)]
    return axis.parts()
