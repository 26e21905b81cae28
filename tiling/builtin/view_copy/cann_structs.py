"""The keys and structs of the vendor's ViewCopy kernel for 950."""

from typing import Literal

from tilewright.tiling.structs import Member, Struct

Template = Literal["pure", "row", "simt"]
Rank = Literal[1, 2, 3, 4, 5, 8]
RANKS: tuple[Rank, ...] = (1, 2, 3, 4, 5, 8)

MAX_AXES = 8
MAX_PURE_AXES = 4
BUFFER_SETS = 2
SIMT_PARAMETER_BYTES = 160  # of UB, which only ranks 5 and 8 use

# Each key's template, kernel rank and element width.
KEYS: dict[int, tuple[Template, int, int]] = {10000 + width: ("pure", 0, width) for width in (1, 2, 4, 8)}
KEYS |= {100 + 10 * rank + width: ("row", rank, width) for rank in RANKS for width in (1, 2, 4, 8)}
KEYS |= {200 + 10 * rank + width: ("simt", rank, width) for rank in RANKS for width in (1, 2, 4, 8)}
KEY_OF = {traits: key for key, traits in KEYS.items()}

GENERAL = Struct(
    "ViewCopyTiling",
    Member("srcUbDim", "int8_t"),
    Member("dstUbDim", "int8_t"),
    Member("nddmaSizeLen", "int8_t"),
    Member("ubDstSizeLen", "int8_t"),
    Member("enableMovAlign", "int16_t"),
    Member("enableDstInt64", "int16_t"),
    Member("bufferSize", "int64_t"),
    Member("dstStorageOffset", "int64_t"),
    Member("srcStorageOffset", "int64_t"),
    Member("ubFactor", "int64_t"),
    Member("blockFactor", "int64_t"),
    Member("fusedBlockDims", "int64_t"),
    Member("blockFusedDimsNumber", "int64_t"),
    Member("ubDimSize", "int64_t"),
    Member("uo", "int64_t"),
    Member("blockStride", "int64_t", 10),
    Member("blockSrcStride", "int64_t", 10),
    Member("nddmaSize", "int32_t", MAX_AXES),
    Member("nddmaStride", "int64_t", MAX_AXES),
    Member("blockDstStride", "int64_t", 10),
    Member("ubDstSize", "int32_t", MAX_AXES),
    Member("ubDstStride", "int64_t", MAX_AXES),
    Member("contiguousUbDstStride", "int64_t", MAX_AXES),
    Member("contiguousUbSrcStride", "int64_t", MAX_AXES),
)

PURE = Struct(
    "ViewCopyPureTiling",
    Member("ubDim", "int64_t"),
    Member("blockFactor", "int64_t"),
    Member("tailBlockFactor", "int64_t"),
    Member("ubFactor", "int64_t"),
    Member("tailUbFactor", "int64_t"),
    Member("uo", "int64_t"),
    Member("dstStorageOffset", "int64_t"),
    Member("srcStorageOffset", "int64_t"),
    Member("pureDstSize", "int64_t", MAX_PURE_AXES),
    Member("pureDstStride", "int64_t", MAX_PURE_AXES),
)
