"""From a job and knobs to a tiling of the copy kernel."""

from collections.abc import Hashable, Sequence
from math import prod

from tilewright.tiling.arithmetic import UB_BLOCK, ceil_div, deal_evenly
from tilewright.tiling.builtin.boxes.box import Job, in_vector_units
from tilewright.tiling.builtin.boxes.knobs import (
    BoxKnobs,
    default_buffers,
    default_cores,
    default_store_bytes,
    default_tile_bytes,
    job_path,
    legal_paths,
    work_bytes,
)
from tilewright.tiling.builtin.boxes.pieces import Cutter, Piece, Tiled
from tilewright.tiling.builtin.boxes.struct import BURSTS, MAX_INTERLEAVE, MODES, STRUCT, WAYS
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
    first, *others = moved = [job.joined()] if path == "join" else job.boxes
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
    share_of_work = sum(map(work_bytes, moved)) / cores
    cutter = Cutter(mode, platform, cores, buffers, most_bytes, share_of_work)
    pieces = cutter.cut(first, "fill" if first.source is None else path, store_bytes)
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
    known: dict[Hashable, tuple[int, int]] = {}  # equal boxes share their axes
    tasks, ub = 0, dict[str, int]()
    for stage, members in enumerate(stages.values()):
        largest = max([tiled for _, tiled in members], key=lambda tiled: tiled.in_bytes)
        ub = max(ub, largest.ub, key=lambda buffers: sum(buffers.values()))
        if len(members) > 1:  # tiles are dealt in turn, which is even if equal ones follow one another
            members.sort(key=_tile_units, reverse=True)
        for piece in members:
            (unit, axes, src, dst, source), tiled = piece
            if (axes, id(tiled)) not in known:
                rows, tiles = _axis_rows(piece)
                known[axes, id(tiled)] = len(axis_rows), tiles
                axis_rows += rows
            first_axis, tiles = known[axes, id(tiled)]
            tasks += tiles
            box_rows.append(
                (
                    *(tasks, 0 if source is None else src - src_offset, dst - dst_offset),
                    *(largest.in_bytes, largest.out_bytes, first_axis, len(axes), WAYS.index(tiled.path)),
                    *(unit, source or 0, _ways(piece, dst - dst_offset, interleave), stage),
                )
            )
    if pieces[0].tiled.path == "join":
        # Each input has a box with no tiles, which tells its bytes of a row.
        box_rows += [
            (tasks, 0, 0, box.nbytes // job.rows, *[0] * 5, box.source or 0, 0, 0) for box in job.boxes
        ]
    counts = len(box_rows), len(axis_rows), sum(ub.values()) // UB_BLOCK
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


def _axis_rows(piece: Piece) -> tuple[list[tuple[int, ...]], int]:
    """Its records, and how many tiles it has."""
    box, (_, tile, loaded, stored, *_) = piece
    rows: list[tuple[int, ...]] = []
    tiles = 1
    for (size, src, dst, before, after), extent, *layout in zip(
        box.axes, tile, loaded.strides, stored.strides, loaded.roles, stored.roles, strict=True
    ):
        size += before + after
        rows.append((size, src, dst, before, after, extent, *layout))
        tiles *= -(-size // extent)
    return rows, tiles


def _ways(piece: Piece, dst_start: int, most: int) -> int:
    """Bursts that cover part of a sector wait for their neighbours, so a call takes them further apart."""
    box, tiled = piece
    if BURSTS not in tiled.stored.roles:
        return 1
    at = tiled.stored.roles.index(BURSTS)
    stride, run = box.axes[at].dst, _stored_run(tiled, box.unit)
    ways = min(
        most, ceil_div(_STRIPE_BYTES, stride), min(tiled.tile[at], box.axes[at].size) // _FEWEST_BURSTS
    )
    partial = (stride | dst_start) % _SECTOR_BYTES or run < _SECTOR_BYTES
    return ways if partial and run < stride and ways * stride > _LINE_BYTES and ways else 1


def _stored_run(tiled: Tiled, unit: int) -> int:
    axes = zip(tiled.tile, tiled.stored.strides, tiled.stored.roles, strict=True)
    return unit + sum([(extent - 1) * stride for extent, stride, role in axes if role > BURSTS])
