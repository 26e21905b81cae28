"""From a job and knobs to a tiling of the copy kernel."""

from collections.abc import Hashable, Sequence
from math import prod
from operator import attrgetter

from tilewright.tiling.arithmetic import UB_BLOCK, ceil_div, deal_evenly
from tilewright.tiling.builtin.boxes.box import Box, Job, in_vector_units
from tilewright.tiling.builtin.boxes.knobs import (
    BoxKnobs,
    default_buffers,
    default_cores,
    default_store_bytes,
    default_tile_bytes,
    job_path,
    legal_paths,
)
from tilewright.tiling.builtin.boxes.pieces import Cutter, Piece, Tiled, count_tiles
from tilewright.tiling.builtin.boxes.struct import BURSTS, MAX_INTERLEAVE, MODES, STRUCT, WAYS, WITHIN
from tilewright.tiling.builtin.elementwise import ub_capacity
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.op import Plan
from tilewright.tiling.socs import Platform

_SECTOR_BYTES = 128
_LINE_BYTES = 512
_STRIPE_BYTES = 4096  # stores this far apart overlap best
_FEWEST_BURSTS = 6  # that are worth a call of their own


def plan(job: Job, platform: Platform, knobs: BoxKnobs) -> Plan:
    mode, capacity, nbytes = job.mode, ub_capacity(platform), job.nbytes
    if knobs.path and knobs.path not in (paths := legal_paths(job)):
        raise Refused(f"knobs.path is {knobs.path!r}, but this copy can only take {' or '.join(paths)}")
    path = knobs.path or job_path(job, platform)
    first, *others = [job.joined()] if path == "join" else job.boxes
    box = first if path in ("rows", "join") else in_vector_units(first, mode)
    cores = knobs.cores or default_cores(path, job, platform)
    buffers = knobs.buffers or default_buffers(path, capacity)
    tile_bytes = knobs.tile_bytes or min(default_tile_bytes(path, box.unit, nbytes // cores), capacity)
    store_bytes = knobs.store_bytes or default_store_bytes(path, box, tile_bytes)
    interleave = knobs.interleave or MAX_INTERLEAVE
    for name, value, most in (("cores", cores, platform.cores), ("tile_bytes", tile_bytes, capacity)):
        if value > most:
            raise Refused(f"knobs.{name} is {value}: it must be from 1 to {most} here")

    # A little over a core's share, so that rounding down does not add a round of tiles.
    most_bytes = min(tile_bytes, ceil_div(nbytes * 5, cores * 4))
    cutter = Cutter(job, platform, cores, buffers, most_bytes)
    pieces = cutter.cut(box, "fill" if box.source is None else path, store_bytes)
    for other in others:
        pieces += cutter.cut(other, path, store_bytes)
    data, tasks, ub = _pack(job, pieces, buffers, interleave)
    block_dim = min(cores, tasks)
    settled = BoxKnobs(
        path=path,
        cores=cores,
        buffers=buffers,
        tile_bytes=tile_bytes,
        store_bytes=store_bytes,
        interleave=interleave,
    )
    return Plan(Tiling(0, block_dim, data), settled, STRUCT, deal_evenly(tasks, block_dim), ub)


def _pack(
    job: Job, pieces: Sequence[Piece], buffers: int, interleave: int
) -> tuple[bytes, int, dict[str, int]]:
    """The struct, the number of tasks, and the buffers of the stage that takes the most UB."""
    stages: dict[Hashable, list[Piece]] = {}
    for piece in pieces:
        stages.setdefault(_stage(piece), []).append(piece)
    _, _, src_offset, dst_offset, _ = job.boxes[0]
    box_rows: list[tuple[int, ...]] = []
    axis_rows: list[tuple[int, ...]] = []
    first_axes: dict[Hashable, int] = {}  # equal boxes share their axes
    ub: dict[str, int] = {}
    tasks = ub_bytes = 0
    for stage, members in enumerate(stages.values()):
        largest = members[0].tiled
        if len(members) > 1:
            largest = max([tiled for _, tiled in members], key=attrgetter("in_bytes"))
        if len(members) > 3:  # tiles are dealt in turn, which is even if equal ones follow one another
            members.sort(key=_tile_units, reverse=True)
        path, _, _, _, in_bytes, out_bytes, buffer_bytes = largest
        if (needed := sum(buffer_bytes.values())) > ub_bytes:
            ub, ub_bytes = buffer_bytes, needed
        for box, tiled in members:
            unit, axes, src, dst, source = box
            first_axis = first_axes.setdefault((axes, id(tiled)), len(axis_rows))
            if first_axis == len(axis_rows):
                axis_rows += _axis_rows(box, tiled)
            tasks += count_tiles(box, tiled)
            src, dst = 0 if source is None else src - src_offset, dst - dst_offset
            ways = _ways(box, tiled, dst, interleave)
            how = len(axes), WAYS.index(path), unit, source or 0, ways, stage
            box_rows.append((tasks, src, dst, in_bytes, out_bytes, first_axis, *how))
    if pieces[0].tiled.path == "join":
        # Each input has a box with no tiles, which tells its bytes of a row.
        box_rows += [
            (tasks, 0, 0, box.nbytes // job.rows, *[0] * 5, box.source or 0, 0, 0) for box in job.boxes
        ]
    counts = len(box_rows), len(axis_rows), ub_bytes // UB_BLOCK
    header = (src_offset, dst_offset, job.fill, *counts, buffers, MODES.index(job.mode))
    return STRUCT.pack_rows(header, box_rows, axis_rows), tasks, ub


def _stage(piece: Piece) -> Hashable:
    """What pieces must have in common to follow one another through the same buffers."""
    box, tiled = piece
    if tiled.path in ("rows", "fill"):
        return tiled.path
    return (box.unit, box.axes[-1]) if tiled.path == "ends" else id(tiled)


def _tile_units(piece: Piece) -> int:
    return prod(map(min, piece.tiled.tile, [axis.output for axis in piece.box.axes]))


def _axis_rows(box: Box, tiled: Tiled) -> list[tuple[int, ...]]:
    _, tile, (in_strides, loads, _), (out_strides, stores, _), _, _, _ = tiled
    return [
        (
            before + size + after,
            src,
            dst,
            before,
            after,
            tile[at],
            in_strides[at],
            out_strides[at],
            loads[at],
            stores[at],
        )
        for at, (size, src, dst, before, after) in enumerate(box.axes)
    ]


def _ways(box: Box, tiled: Tiled, dst_start: int, most: int) -> int:
    """Bursts that cover part of a sector wait for their neighbours, so a call takes them further apart."""
    tile, (ub_strides, roles, _) = tiled.tile, tiled.stored
    if BURSTS not in roles:
        return 1
    at = roles.index(BURSTS)
    size, _, stride, _, _ = box.axes[at]
    ways = min(most, ceil_div(_STRIPE_BYTES, stride), min(tile[at], size) // _FEWEST_BURSTS)
    if ways < 2 or ways * stride <= _LINE_BYTES:
        return 1
    run = box.unit + sum([(tile[at] - 1) * ub_strides[at] for at, role in enumerate(roles) if role == WITHIN])
    return ways if run < stride and ((stride | dst_start) % _SECTOR_BYTES or run < _SECTOR_BYTES) else 1
