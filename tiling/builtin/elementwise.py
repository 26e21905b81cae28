"""What element-wise kernels share: equal tiles, dealt to the cores and passed through a ring of buffers."""

from collections.abc import Iterator
from math import prod
from typing import Annotated

from pydantic import Field

from tilewright.tiling.arithmetic import UB_BLOCK, ceil_div, round_up
from tilewright.tiling.errors import Refused
from tilewright.tiling.op import Knobs
from tilewright.tiling.socs import Platform
from tilewright.tiling.values import Positive, require_tensor_size, whole

MAX_BUFFERS = 4
_DEFAULT_BUFFERS = 3  # one for each of load, compute and store
_UB_BYTES_2201 = 188416  # the vendor's library keeps the top 8 KiB
_LINE = 512  # the DMA is fastest on multiples of this many bytes
_CORE_BYTES = 16384  # a core with less to store costs more to start than it saves
_DEFAULT_TILE_BYTES = (4096, 32768)
_CORE_COUNTS = (1, 2, 4, 8, 12, 16, 24, 32, 40, 48, 64)
_TILE_SIZES = (2048, 4096, 8192, 16384, 24576, 32768, 49152, 65536)


class RingKnobs(Knobs):
    cores: Positive | None = Field(None, description="The most cores to launch")
    buffers: Annotated[int, *whole(1, MAX_BUFFERS)] | None = Field(
        None, description="Tiles in flight on each core"
    )


def count_elements(field: str, shape: tuple[int, ...], width: int) -> int:
    if min(shape, default=1) < 0:
        raise Refused(f"negative size: {field} is {list(shape)}")
    if 0 in shape:
        raise Refused(f"empty tensor: {field} is {list(shape)}, so there is nothing to launch")
    elements = prod(shape)
    require_tensor_size(field, elements * width)
    return elements


def ub_capacity(platform: Platform) -> int:
    return min(platform.ub_bytes, _UB_BYTES_2201) if platform.soc.arch == 2201 else platform.ub_bytes


def require_fit(needed: int, platform: Platform) -> None:
    if needed > ub_capacity(platform):
        raise Refused(
            f"the buffers need {needed} bytes of UB, but ub_bytes leaves {ub_capacity(platform)}: "
            "the tiles must be smaller, or the buffers fewer"
        )


def choose_cores(knobs: RingKnobs, output_bytes: int, platform: Platform) -> int:
    if knobs.cores is not None and knobs.cores > platform.cores:
        raise Refused(f"knobs.cores is {knobs.cores}: it must be from 1 to {platform.cores}")
    return knobs.cores or min(ceil_div(output_bytes, _CORE_BYTES), platform.cores)


def most_buffers(knobs: RingKnobs) -> int:
    """What a default tile must leave room for."""
    return knobs.buffers or _DEFAULT_BUFFERS


def choose_buffers(knobs: RingKnobs, core_tasks: tuple[int, ...], sets_that_fit: int) -> int:
    return knobs.buffers or max(min(core_tasks[0], sets_that_fit, _DEFAULT_BUFFERS), 1)


def even_tile(length: int, most: int, width: int) -> int:
    """The elements in each of the fewest equal parts of at most `most`, aligned as well as that allows."""
    if length <= most:
        return length
    unit = (_LINE if most * width >= 2 * _LINE else UB_BLOCK) // width
    return round_up(ceil_div(length, ceil_div(length, max(most // unit, 1) * unit)), unit)


def default_tile(elements: int, width: int, cores: int, fitting: int) -> int:
    """Small enough that a core's stages overlap, given how many elements fit in UB."""
    least, most = _DEFAULT_TILE_BYTES
    tile_bytes = min(max(elements * width // (cores * _DEFAULT_BUFFERS) + _LINE, least), most)
    return _part_of_share(elements, width, cores, min(tile_bytes // width, fitting))


def _part_of_share(elements: int, width: int, cores: int, most: int) -> int:
    share = round_up(ceil_div(elements, cores), _LINE // width)
    return min(even_tile(share, most, width), elements)


def ring_proposals(elements: int, width: int, platform: Platform) -> Iterator[tuple[int, int, int]]:
    """Cores, buffers, and the elements in a tile."""
    fewest = choose_cores(RingKnobs(), elements * width, platform) // 3
    for cores in (*(count for count in _CORE_COUNTS if fewest <= count < platform.cores), platform.cores):
        for tile in sorted({_part_of_share(elements, width, cores, size // width) for size in _TILE_SIZES}):
            deepest = min(ceil_div(elements, tile * cores), MAX_BUFFERS)
            for buffers in range(min(deepest, 2) if cores == platform.cores else deepest, deepest + 1):
                yield cores, buffers, tile
