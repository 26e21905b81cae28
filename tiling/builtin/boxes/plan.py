"""From boxes and knobs to a tiling of the copy kernel."""

from collections.abc import Sequence
from itertools import chain
from math import prod

from tilewright.tiling.arithmetic import UB_BLOCK, ceil_div, deal_evenly
from tilewright.tiling.builtin.boxes.box import Box, in_vector_units
from tilewright.tiling.builtin.boxes.knobs import (
    BoxKnobs,
    default_buffers,
    default_cores,
    default_path,
    default_store_bytes,
    default_tile_bytes,
    legal_paths,
)
from tilewright.tiling.builtin.boxes.layout import Side, lay_out
from tilewright.tiling.builtin.boxes.struct import (
    MAX_GATHER_SOURCE_BYTES,
    MAX_GATHER_UNITS,
    MAX_WRAPPED_AXES,
    PATHS,
    STRUCT,
    Path,
    tiled_parts,
    ub_plan,
)
from tilewright.tiling.builtin.boxes.tiles import shape_tile
from tilewright.tiling.builtin.elementwise import ub_capacity
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Plan
from tilewright.tiling.socs import MAX_BURSTS, Platform

_MAX_BUFFER_BYTES = MAX_BURSTS * UB_BLOCK  # so that no transfer has too many bursts


def plan(boxes: Sequence[Box], platform: Platform, knobs: BoxKnobs) -> Plan:
    capacity, nbytes = ub_capacity(platform), sum([box.nbytes for box in boxes])
    if knobs.path and knobs.path not in (paths := legal_paths(boxes)):
        raise Refused(f"knobs.path is {knobs.path!r}, but this copy can only take {' or '.join(paths)}")
    path = knobs.path or default_path(boxes, capacity)
    if path != "rows":
        boxes = [in_vector_units(boxes[0])]
    unit = boxes[0].unit
    cores = knobs.cores or default_cores(path, boxes[0], nbytes, platform)
    buffers = knobs.buffers or default_buffers(path, capacity)
    tile_bytes = knobs.tile_bytes or min(default_tile_bytes(path, unit, nbytes // cores), capacity)
    store_bytes = knobs.store_bytes or default_store_bytes(path, boxes[0], tile_bytes)
    for name, value, most in (("cores", cores, platform.cores), ("tile_bytes", tile_bytes, capacity)):
        if value > most:
            raise Refused(f"knobs.{name} is {value}: it must be from 1 to {most} here")

    # A little over a core's share, so that rounding down does not add a round of tiles.
    most_bytes = min(tile_bytes, ceil_div(nbytes * 5, cores * 4))
    while True:
        tiles = [shape_tile(path, box, most_bytes, store_bytes, cores) for box in boxes]
        loads, stores = zip(*map(lay_out, [path] * len(boxes), boxes, tiles), strict=True)
        in_bytes, out_bytes = max([side.nbytes for side in loads]), max([side.nbytes for side in stores])
        ub = ub_plan(path, unit, buffers, in_bytes, out_bytes)
        fullness = max(sum(ub.values()) / capacity, _buffer_fullness(path, unit, in_bytes, out_bytes))
        if fullness <= 1:
            break
        held = max(map(prod, tiles)) * unit
        if held == unit:
            raise Refused(
                f"ub_bytes is {platform.ub_bytes}, but the smallest tile needs {sum(ub.values())} "
                f"on the {path} path with {buffers} buffers"
            )
        most_bytes = min(int(held / fullness), held * 15 // 16)

    tasks = sum([_tasks(path, box, tile) for box, tile in zip(boxes, tiles, strict=True)])
    block_dim = min(cores, tasks)
    header = {"path": PATHS.index(path), "buffers": buffers, "inBytes": in_bytes, "outBytes": out_bytes}
    data = STRUCT.pack(header | _lists(boxes, tiles, loads, stores))
    settled = BoxKnobs(
        path=path, cores=cores, buffers=buffers, tile_bytes=tile_bytes, store_bytes=store_bytes
    )
    return Plan(Tiling(0, block_dim, data), settled, STRUCT, deal_evenly(tasks, block_dim), ub)


def _buffer_fullness(path: Path, unit: int, in_bytes: int, out_bytes: int) -> float:
    if path == "gather":
        return max(in_bytes / MAX_GATHER_SOURCE_BYTES, out_bytes / unit / MAX_GATHER_UNITS)
    return max(in_bytes, out_bytes) / _MAX_BUFFER_BYTES


def _tasks(path: Path, box: Box, tile: Sequence[int]) -> int:
    tasks = 1
    for axis, extent in zip(box.axes, tile, strict=True):
        tasks *= sum([ceil_div(part.length, extent) for part in tiled_parts(path, axis, extent)])
    return tasks


def _lists(
    boxes: Sequence[Box], tiles: Sequence[Sequence[int]], loads: Sequence[Side], stores: Sequence[Side]
) -> dict[str, object]:
    """The members that describe the boxes, whose axes follow one another."""
    size, src, dst, before, after = zip(*[axis for box in boxes for axis in box.axes], strict=True)
    return {
        "unit": boxes[0].unit,
        "boxes": len(boxes),
        "rank": [len(box.axes) for box in boxes],
        "srcOffset": [box.src_offset for box in boxes],
        "dstOffset": [box.dst_offset for box in boxes],
        "before": before[:MAX_WRAPPED_AXES],
        "after": after[:MAX_WRAPPED_AXES],
        "size": size,
        "srcStride": src,
        "dstStride": dst,
        "tile": [*chain(*tiles)],
        "inStride": [stride for side in loads for stride in side.strides],
        "outStride": [stride for side in stores for stride in side.strides],
        "load": [role for side in loads for role in side.roles],
        "store": [role for side in stores for role in side.roles],
    }
