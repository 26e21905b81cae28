"""What the vendor's CircularPad kernel does with a tiling, whoever made it."""

from collections.abc import Iterator
from typing import NamedTuple

from tilewright.kernels.builtin.boxes.costs import like_our_rows
from tilewright.kernels.program import Access, Loop, Nest, Phase, Program, Step, Transfer, Wait
from tilewright.tiling.arithmetic import round_up
from tilewright.tiling.builtin.circular_pad.cann_structs import BUFFER_BYTES, KEYS, STRUCT, staged_widths
from tilewright.tiling.builtin.circular_pad.request import PadAxis
from tilewright.tiling.dtypes import WIDTH
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.socs import SYSTEM_WORKSPACE_BYTES, Soc


class _Place(NamedTuple):
    """Rows in global memory, in bytes."""

    space: str
    start: int
    pitch: int
    moves: tuple[int, ...]  # for each volume, then each plane

    def at(self, row: int = 0, column: int = 0) -> "_Place":
        return self._replace(start=self.start + row * self.pitch + column)

    def from_plane(self, plane: int) -> "_Place":
        return self._replace(start=self.start + plane * self.moves[1])

    def every(self, rows: int) -> "_Place":
        return self._replace(moves=(*self.moves, rows * self.pitch))


class _Planes(NamedTuple):
    """The first volume's geometry. `width` and the strips count bytes."""

    depth: PadAxis
    height: PadAxis
    width: PadAxis
    left_strip: int
    right_strip: int
    x: _Place  # the first kept element of the first plane
    staged: _Place
    y: _Place  # the start of the first kept plane


# The steps for one volume, and whether each core waits once it has done them for all of its volumes.
_Pass = tuple[list[Step], bool]


def program(tiling: Tiling, soc: Soc) -> Program:
    if tiling.key not in KEYS:
        raise Refused(f"the kernel has no tiling key {tiling.key}")
    dtype, deep, template = KEYS[tiling.key]
    data, size = STRUCT.unpack(tiling.data), WIDTH[dtype]
    depth = PadAxis(data["inputL"], data["front"], data["back"]) if deep else PadAxis(1)
    height = PadAxis(data["inputH"], data["top"], data["bottom"])
    width = PadAxis(data["inputW"], data["left"], data["right"])
    for name, axis in (("W", width), ("H", height), ("L", depth))[: 2 + deep]:
        if axis.output != data[f"output{name}"] or max(axis.lead, axis.trail, 1) > axis.kept:
            raise Refused(f"input{name}, output{name} and their pads do not describe a circular pad")
    (share, stray), (longer, tail_stray) = (
        divmod(data[name], depth.size) for name in ("perCoreTaskNum", "tailTaskNum")
    )
    if stray or tail_stray or min(share, longer) < 0:
        raise Refused(f"perCoreTaskNum and tailTaskNum must count whole volumes of {depth.size} planes")
    core_tasks = tuple(share + (core < longer) for core in range(tiling.block_dim))

    left, middle, right = (part * size for part in staged_widths(template, width, size))
    width = width.scaled(size)
    plane_in, plane_out, slot = (
        height.size * width.size,
        height.output * width.output,
        data["workspaceLen"] * size,
    )
    planes = _Planes(
        *(depth, height, width, left, right),
        _Place("x", 0, width.size, (depth.size * plane_in, plane_in)).at(height.skipped, width.skipped),
        _Place("workspace", SYSTEM_WORKSPACE_BYTES, left + middle + right, (depth.size * slot, slot)),
        _Place("y", 0, width.output, (depth.output * plane_out, plane_out)).from_plane(depth.lead),
    )
    passes = list(_small(planes) if template == "small" else _big(planes))
    if deep:
        passes += _depth(planes)
    volumes, idle = sum(core_tasks), (0,) * tiling.block_dim
    phases = tuple(
        Phase((Nest((volumes,), 0, (1,), tuple(steps)),), core_tasks, wait)
        if steps and volumes
        else Phase((), idle, wait)
        for steps, wait in passes
        if steps or wait
    )
    return Program(
        phases,
        {"tile": BUFFER_BYTES},
        2 * BUFFER_BYTES,
        2,
        reserved_workspace=SYSTEM_WORKSPACE_BYTES,
        scalar=like_our_rows(tiling.data),
    )


def _load(place: _Place, rows: int, width: int) -> Transfer:
    memory = Access(place.space, place.start, (place.pitch, 1), place.moves)
    return Transfer("dma", False, (rows, width), 1, memory, Access("tile", 0, (round_up(width), 1)))


def _store(place: _Place, rows: int, width: int, loaded_width: int, first_row: int = 0) -> Transfer:
    pitch = round_up(loaded_width)
    memory = Access(place.space, place.start, (place.pitch, 1), place.moves)
    return Transfer("dma", True, (rows, width), 1, memory, Access("tile", first_row * pitch, (pitch, 1)))


def _move(source: _Place, target: _Place, rows: int, width: int, sized_by: int | None = None) -> list[Step]:
    """Rows copied in pieces that fit a buffer. The kernel sizes one move's pieces by a longer row."""
    if rows == 0:
        return []
    piece = BUFFER_BYTES // round_up(sized_by or width) if width else 0
    if piece == 0:
        raise Refused(f"the kernel divides by zero on rows of {sized_by or width} bytes")
    full, rest = divmod(rows, piece)
    steps: list[Step] = []
    if full:
        steps.append(
            Loop(
                full,
                (_load(source.every(piece), piece, width), _store(target.every(piece), piece, width, width)),
            )
        )
    if rest:
        steps += (
            _load(source.at(full * piece), rest, width),
            _store(target.at(full * piece), rest, width, width),
        )
    return steps


def _small(planes: _Planes) -> Iterator[_Pass]:
    """Each plane is padded left and right in the workspace, then stored from one load."""
    depth, height, width, left, right, x, staged, y = planes
    rows, has_sides = height.kept, bool(width.lead or width.trail)
    if has_sides:
        steps = [
            _load(x, rows, width.kept),
            _store(staged.at(0, left), rows, round_up(width.kept), width.kept),
        ]
        if width.trail:
            steps.append(_store(staged.at(0, left + width.kept), rows, right, width.kept))
        yield [Loop(depth.size, tuple(steps))], True
    wrap_left = (_load(staged.at(0, width.kept), rows, left), _store(staged, rows, left, left))
    yield [Loop(depth.size, wrap_left)] if width.lead else [], True
    source, row = (staged.at(0, left - width.lead) if has_sides else x), width.output
    steps = [_load(source.from_plane(depth.skipped), rows, row), _store(y.at(height.lead), rows, row, row)]
    if height.lead:
        steps.append(_store(y, height.lead, row, row, first_row=rows - height.lead))
    if height.trail:
        steps.append(_store(y.at(height.lead + rows), height.trail, row, row))
    yield [Loop(depth.kept, tuple(steps))], False


def _big(planes: _Planes) -> Iterator[_Pass]:
    """Only the edges go through the workspace. Top and bottom are read back from the output."""
    depth, height, width, left, right, x, staged, y = planes
    rows, body = height.kept, y.at(height.lead)
    if width.lead or width.trail:
        yield [Loop(depth.size, tuple(_move(x.at(0, width.kept - left), staged, rows, left)))], False
        yield [Loop(depth.size, tuple(_move(x, staged.at(0, left), rows, right)))], False
    yield [], True
    x, staged = x.from_plane(depth.skipped), staged.from_plane(depth.skipped)
    steps: list[Step] = []
    if width.lead:
        steps += _move(staged.at(0, left - width.lead), body, rows, left)
    if width.trail:
        steps += _move(
            staged.at(0, left + width.trail - right), body.at(0, width.output - right), rows, right
        )
    steps.append(Wait())
    start = left if width.lead else 0
    if (middle := width.output - start - (right if width.trail else 0)) > 0:
        steps += _move(x.at(0, start - width.lead), body.at(0, start), rows, middle, sized_by=width.kept)
    steps.append(Wait())
    steps += _move(y.at(rows), y, height.lead, width.output)
    steps += _move(body, body.at(rows), height.trail, width.output)
    yield [Loop(depth.kept, tuple(steps))], False


def _depth(planes: _Planes) -> Iterator[_Pass]:
    """Whole output planes are copied to the front and the back, as flat runs."""
    depth, (volume, plane) = planes.depth, planes.y.moves
    y = _Place("y", 0, BUFFER_BYTES, (volume,))
    yield [], True
    for source, target, count in (
        (depth.kept, 0, depth.lead),
        (depth.lead, depth.lead + depth.kept, depth.trail),
    ):
        full, rest = divmod(count * plane, BUFFER_BYTES)
        source_start, target_start = y.at(0, source * plane), y.at(0, target * plane)
        steps = _move(source_start, target_start, full, BUFFER_BYTES)
        yield steps + _move(source_start.at(full), target_start.at(full), min(rest, 1), rest), False
