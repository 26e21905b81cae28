"""The copy kernel's knobs: their defaults, and the values worth trying. None depends on a shape's axes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import inf, isqrt

from pydantic import Field

from tilewright.tiling.arithmetic import UB_BLOCK, ceil_div, round_up
from tilewright.tiling.builtin.boxes.box import Box, Job, Mode, in_vector_units
from tilewright.tiling.builtin.boxes.layout import across_axis
from tilewright.tiling.builtin.boxes.struct import (
    JOINED_ROWS,
    MAX_AXES,
    MAX_BOXES,
    MAX_END_UNITS,
    MAX_GATHER_UNITS,
    MAX_INTERLEAVE,
    Path,
    RowEnds,
    Way,
)
from tilewright.tiling.builtin.elementwise import MAX_BUFFERS, ub_capacity
from tilewright.tiling.op import Knobs
from tilewright.tiling.socs import Platform
from tilewright.tiling.values import Positive

_CORE_LAUNCH_BYTES = {2201: 2000, 3510: 500}  # what a core copies in the time that launching one takes
_SLOW_COPY = 5  # how much longer a byte takes that is gathered, or whose row has its pads moved apart
_STRIDED_STORE_BYTES = 2048  # what a core copies in the time that one such burst takes
_BOX_BYTES = 16384  # and in the time that it takes to open one more box
_LONG_RUN_BYTES = 512
_TILE_BYTES = 32768
_TILE_SIZES = (4096, 8192, 16384, 32768, 49152)
_GATHER_UNITS = (2048, 4096)
_SHORT_RUN_BYTES = 128
_LONG_ROW_UNITS = 1024  # from here, moving a row's pads apart beats a gather
_LONG_ROW_BYTES = 16384  # and from here it beats gathering the row's ends
_BURST_UNITS = {2201: 32, 3510: 96}  # that are gathered in the time that a row takes as a burst of its own
_JOINED_BURSTS = 128  # take as long as building a join's table
_JOINED_UNIT_BYTES = 40 * JOINED_ROWS  # of UB, for each unit of a joined row: its table and every buffer
_TRANSPOSED_UNITS = 256  # of a stored row
_FEW_BURSTS = 16  # which take less time than building a gather's table
_REPEATED_BYTES = 8192  # of a run that is loaded once and stored many times
_ROOMY_UB_BYTES = 16384


class BoxKnobs(Knobs):
    path: Path | None = Field(None, description="Bursts alone, or the work in UB between them")
    cores: Positive | None = Field(None, description="The most cores to deal the tiles to")
    buffers: Positive | None = Field(None, le=MAX_BUFFERS, description="Tiles in flight on each core")
    tile_bytes: Positive | None = Field(None, description="The most that a tile stores")
    store_bytes: Positive | None = Field(
        None, description="How far a tile grows along dst before it grows along src"
    )
    interleave: Positive | None = Field(
        None, le=MAX_INTERLEAVE, description="The most calls that take turns at a store's unaligned bursts"
    )


def legal_paths(job: Job) -> list[Path]:
    box, paths = in_vector_units(job.boxes[0], job.mode), list[Path](["rows"])
    if len(job.boxes) > 1:
        return [*paths, "join"] if _joined_units(job) * JOINED_ROWS <= MAX_GATHER_UNITS else paths
    if box.source is not None and len(box.axes) <= MAX_AXES:
        paths.append("gather")
        if across_axis(box) is not None:
            paths.append("transpose")
        if _units_between_ends(box) >= 0:
            paths.append("ends")
    return paths


def _joined_units(job: Job) -> float:
    """Of one row, if there is something to join."""
    return job.joined().axes[-1].size if job.rows > 1 and len(job.boxes) < MAX_BOXES else inf


def _units_between_ends(box: Box) -> int:
    """Of a padded row, which the path `ends` need not gather. Negative if it cannot take that path."""
    row = box.axes[-1]
    if not (row.padded and row.src == row.dst == box.unit and row.output <= MAX_GATHER_UNITS):
        return -1
    pitch, head, tail = RowEnds.of(row, box.unit)
    return (pitch - head - tail) // box.unit if head + tail <= MAX_END_UNITS * box.unit else -1


def job_path(job: Job, platform: Platform) -> Path:
    if (count := len(job.boxes)) == 1:
        return default_path(job.boxes[0], job.mode, platform)
    fits = _joined_units(job) <= min(count * _BURST_UNITS[2201], ub_capacity(platform) // _JOINED_UNIT_BYTES)
    many_short = job.rows * count > max(job.nbytes / _SHORT_RUN_BYTES, _JOINED_BURSTS)
    return "join" if fits and many_short else "rows"


def default_path(box: Box, mode: Mode, platform: Platform) -> Path:
    """The vector unit is worth its time where it turns many short bursts into long ones."""
    last, run_bytes, capacity = box.axes[-1], box.run_bytes, ub_capacity(platform)
    if box.source is None or capacity < _ROOMY_UB_BYTES:
        return "rows"
    if not last.padded and run_bytes >= min(_shortest_run(box), box.nbytes / _FEW_BURSTS):
        return "rows"
    if last.padded and len(box.axes) == 1 and mode in ("circular", "constant"):
        return "rows"
    vector = in_vector_units(box, mode)
    unit, axes = vector.unit, vector.axes
    if len(axes) > MAX_AXES:
        return "rows"
    row_fits = axes[-1].output * unit <= min(_LONG_ROW_BYTES, capacity // 16)
    if row_fits and _units_between_ends(vector) >= _BURST_UNITS[platform.soc.arch]:
        return "ends"
    if run_bytes >= _LONG_ROW_UNITS * unit:
        return "rows"
    across = across_axis(vector)
    if across is not None and min(axes[across].size, axes[-1].size) * unit >= UB_BLOCK:
        return "transpose"
    return "gather" if box.dst_run_bytes > run_bytes else "rows"


def _shortest_run(box: Box) -> int:
    """Rows that come in reverse order take a call each."""
    return _SHORT_RUN_BYTES * (2 if len(box.axes) > 1 and box.axes[-2].src < 0 else 1)


def work_bytes(box: Box) -> int:
    """What a core could copy densely in the time that this box takes."""
    nbytes = box.nbytes
    return nbytes + nbytes // box.dst_run_bytes * _STRIDED_STORE_BYTES


def default_cores(path: Path, job: Job, platform: Platform) -> int:
    """Launching takes longer with every core and copying less, so the best count is a square root."""
    first, count = job.boxes[0], len(job.boxes)
    if path == "join":
        first, count, work = job.joined(), 1, job.nbytes
    else:
        work = sum(map(work_bytes, job.boxes)) + (count - 1) * _BOX_BYTES
    if path in ("gather", "join") or first.axes[-1].padded:
        work += (_SLOW_COPY - 1) * first.nbytes
    cores = isqrt(work // _CORE_LAUNCH_BYTES[platform.soc.arch]) or 1
    # Small boxes are not cut, so each should have the same number of cores.
    return min(round_up(cores, count) if count <= 2 * cores else cores, platform.cores)


def default_buffers(path: Path, capacity: int) -> int:
    return min(2 if path == "transpose" else 3, capacity // UB_BLOCK) or 1


def default_tile_bytes(path: Way, unit: int, share: int) -> int:
    """A gather's table is as long as its tile, and pays only if it serves several."""
    least, most = _GATHER_UNITS
    return max(least * unit, min(share // 6, most * unit)) if path in ("gather", "join") else _TILE_BYTES


def default_store_bytes(path: Way, box: Box, tile_bytes: int) -> int:
    if path == "join":
        return tile_bytes
    if path in ("rows", "ends", "fill"):
        return tile_bytes if all(axis.src for axis in box.axes) else _REPEATED_BYTES
    store_bytes = _oblong(tile_bytes, box.run_bytes)
    if path == "gather":
        return max(store_bytes, _LONG_RUN_BYTES * (2 if box.run_bytes > box.unit else 1))
    store_bytes = max(store_bytes, min(_TRANSPOSED_UNITS * box.unit, tile_bytes // UB_BLOCK))
    if (across := across_axis(box)) is not None:
        # Rows that nearly fit are taken whole, as whole ones join into long bursts.
        stored_row, loaded_row = box.axes[-1].size * box.unit, box.axes[across].size * box.unit
        beside_whole_loads = tile_bytes * box.unit // loaded_row
        if store_bytes < stored_row < 2 * store_bytes:
            return stored_row
        if store_bytes // 2 < beside_whole_loads < store_bytes < stored_row:
            return beside_whole_loads
    return store_bytes


def _oblong(tile_bytes: int, run_bytes: int) -> int:
    """A short store costs more than a short load, so a tile that transposes is longer along dst."""
    return min(1 << isqrt(tile_bytes * run_bytes).bit_length(), tile_bytes)


def proposals(job: Job, platform: Platform) -> Iterator[BoxKnobs]:
    """A prediction prices them all, so they thin out away from the default path and cores."""
    first, nbytes, capacity = job.boxes[0], job.nbytes, ub_capacity(platform)
    usual_path = job_path(job, platform)
    if any(box.dst_run_bytes < box.nbytes for box in job.boxes):
        yield BoxKnobs(interleave=1)
    for path in _promising_paths(job, usual_path):
        usual = default_cores(path, job, platform)
        counts = {usual}
        if path == usual_path or (path == "rows" and not first.axes[-1].padded):
            counts.add(min(2 * usual, platform.cores))
            if nbytes < platform.cores << 20:
                counts |= {usual * 2 // 3, usual // 2 if path == "rows" else usual}
        for cores in sorted(counts - {0}):
            for tile_bytes, buffers in _depths(path, ceil_div(nbytes, cores), capacity):
                lengths = _store_lengths(path, first, tile_bytes)
                for run in lengths if (path, cores) == (usual_path, usual) else lengths[:2]:
                    yield BoxKnobs(
                        path=path, cores=cores, buffers=buffers, tile_bytes=tile_bytes, store_bytes=run
                    )


def _promising_paths(job: Job, usual_path: Path) -> Sequence[Path]:
    if len(job.boxes) > 1:
        return legal_paths(job)
    first = job.boxes[0]
    last, run_bytes = first.axes[-1], first.run_bytes
    whole_sectors = not run_bytes % _SHORT_RUN_BYTES and usual_path == "rows"
    if not last.padded and (run_bytes >= _LONG_RUN_BYTES or whole_sectors):
        return ("rows",)
    # As rows, each run takes a burst, and a padded one three.
    too_many_bursts = first.nbytes > _TILE_BYTES and run_bytes < (
        _LONG_RUN_BYTES if last.padded else UB_BLOCK
    )
    paths = legal_paths(job)
    return paths[1:] if too_many_bursts and usual_path != "rows" else paths


def _depths(path: Path, share: int, capacity: int) -> list[tuple[int, int]]:
    """Tile sizes and buffer counts, from a long pipeline to the largest tile that fits."""
    sizes, largest = [size for size in _TILE_SIZES if share // 256 < size < share], capacity // 2 or 1
    pipelines = [(size, 3 if path in ("rows", "ends") or size < _TILE_BYTES else 2) for size in sizes]
    return [*pipelines, (largest, 2), (largest, 1)]


def _store_lengths(path: Path, box: Box, tile_bytes: int) -> Sequence[int | None]:
    """The likeliest first. They matter only where the two tensors order their axes differently."""
    if all(abs(outer.src) >= abs(inner.src) > 0 for outer, inner in pairwise(box.axes)):
        return (tile_bytes,)
    middle = _oblong(tile_bytes, box.run_bytes)
    if path == "rows":
        return tile_bytes, middle
    shorter, longer = middle // 2 or 1, 2 * middle
    return (None, longer, shorter, 2 * longer) if path == "gather" else (None, shorter, middle, longer)
