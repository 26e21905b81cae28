"""The copy kernel's struct and limits, and how it spends UB."""

from typing import Literal, NamedTuple, get_args

from tilewright.tiling.arithmetic import UB_BLOCK, round_up
from tilewright.tiling.builtin.boxes.box import BoxAxis, Mode
from tilewright.tiling.records import Array, Records
from tilewright.tiling.structs import Member, Struct
from tilewright.tiling.values import MAX_RANK

Path = Literal["rows", "gather", "transpose", "ends", "join"]
Way = Literal[Path, "fill"]  # of any box: no knob chooses the last
WAYS: tuple[Way, ...] = get_args(Way)
MODES: tuple[Mode, ...] = get_args(Mode)

# What an axis of a tile is to a transfer: a loop of calls, the bursts of one call, or within a burst.
CALLS, BURSTS, WITHIN = range(3)

MAX_BOXES = 256
MAX_AXES = MAX_RANK  # of one box
MAX_INTERLEAVE = 8
MAX_END_UNITS = 256  # in the two ends of a row, for each of which the scalar unit writes an entry
JOINED_ROWS = UB_BLOCK  # a join takes so many at a time, so that each input starts on a block
MAX_REPEATS = 255  # of one vector instruction
MAX_GATHER_UNITS = MAX_REPEATS * 64  # on 2201, more would silently overflow its count of repeats
# On 3510 Gather reaches 2**17 bytes of 16-bit units, and bytes are gathered as such units.
MAX_GATHER_SOURCE_BYTES = 1 << 16
TRANSPOSE_ROWS = 16  # that one repeat of TransDataTo5HD reads and writes


def _members(**names_by_type: str) -> list[Member]:
    return [Member(name, c_type) for c_type, names in names_by_type.items() for name in names.split()]


_BOX = Struct(
    "TilewrightCopyBox",
    *_members(uint64_t="endTask", int64_t="srcStart dstStart", uint32_t="inBytes outBytes"),
    *_members(uint16_t="firstAxis", uint8_t="rank path unit input interleave stage"),
)
_AXIS = Struct(
    "TilewrightCopyAxis",
    *_members(uint64_t="size", int64_t="srcStride"),
    *_members(uint64_t="dstStride", uint32_t="before after tile inStride outStride", uint16_t="load store"),
)
STRUCT = Records(
    "TilewrightCopyTiling",
    *_members(uint64_t="srcOffset dstOffset fill", uint16_t="boxes axes ubBlocks", uint8_t="buffers mode"),
    arrays=[Array("boxes", _BOX, MAX_BOXES), Array("axes", _AXIS, 2 * MAX_BOXES)],
)


def ub_plan(path: Way, unit: int, buffers: int, in_bytes: int, out_bytes: int) -> dict[str, int]:
    if path == "rows":
        return {"tiles": buffers * (in_bytes + out_bytes)}
    if path == "fill":
        return {"value": in_bytes + out_bytes}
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


class RowEnds(NamedTuple):
    """In bytes: a padded row in UB, and the whole blocks at its two ends that hold its pads."""

    pitch: int
    head: int
    tail: int

    @classmethod
    def of(cls, row: BoxAxis, unit: int) -> "RowEnds":
        pitch, kept_end = round_up(row.output * unit), (row.before + row.size) * unit
        tail = pitch - kept_end // UB_BLOCK * UB_BLOCK if row.after else 0
        return cls(pitch, round_up(row.before * unit), tail)
