"""Core programs of kernels built on `RunTasks`, `LoadRows` and `StoreRows` of `common.h`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from math import prod
from operator import mul
from typing import Any, NamedTuple

from tilewright.kernels.program import Access, Nest, Operand, Phase, Step, Transfer
from tilewright.tiling.arithmetic import ceil_div, dense_strides
from tilewright.tiling.builtin.elementwise import MAX_BUFFERS
from tilewright.tiling.errors import Refused
from tilewright.tiling.launches import Tiling
from tilewright.tiling.structs import Struct


class Tile(NamedTuple):
    """The first of a nest's equal tiles. Each field has an entry an axis, and counts elements."""

    shape: tuple[int, ...]
    start: tuple[int, ...]
    step: tuple[int, ...]  # to the next tile

    def in_tensor(self, name: str, strides: Sequence[int], width: int) -> Access:
        in_bytes = [stride * width for stride in strides]
        offset, moves = sum(map(mul, self.start, in_bytes)), tuple(map(mul, self.step, in_bytes))
        return Access(name, offset, tuple(in_bytes[-2:]), moves)


def unpack(struct: Struct, tiling: Tiling) -> dict[str, Any]:
    if tiling.key:
        raise Refused(f"tiling_key is {tiling.key}: this kernel has only the key 0")
    fields = struct.unpack(tiling.data)
    require_within(fields, buffers=(1, MAX_BUFFERS))
    return fields


def require_within(fields: Mapping[str, Any], **ranges: tuple[int, int]) -> None:
    for name, (least, most) in ranges.items():
        if not least <= fields[name] <= most:
            raise Refused(f"{name} is {fields[name]}: the kernel needs it to be from {least} to {most}")


def tile_phase(
    sizes: Sequence[int], tile: Sequence[int], share: int, cores: int, steps: Callable[[Tile], Iterable[Step]]
) -> Phase:
    """A task for each tile, in row-major order, of which each core takes `share`."""
    if 0 in (*sizes, *tile):
        raise Refused(f"a tensor of {list(sizes)} in tiles of {list(tile)} has an empty axis")
    counts = list(map(ceil_div, sizes, tile))
    tasks, task_strides = prod(counts), tuple(dense_strides(counts))
    require_within({"core_tasks": share}, core_tasks=(1, tasks))
    nests = []
    for parts in product(*map(full_and_tail, sizes, tile)):
        firsts, grid, shape = zip(*parts, strict=True)
        first = Tile(shape, tuple(map(mul, firsts, tile)), tuple(tile))
        nests.append(Nest(grid, sum(map(mul, firsts, task_strides)), task_strides, tuple(steps(first))))
    return Phase(tuple(nests), tuple(min(share, max(tasks - core * share, 0)) for core in range(cores)))


def full_and_tail(size: int, tile: int) -> list[tuple[int, int, int]]:
    """For each kind of tile along an axis: the first one's number, their count and their extent."""
    full, tail = divmod(size, tile)
    return [part for part in ((0, full, tile), (full, 1, tail)) if part[1] and part[2]]


def move_rows(store: bool, rows: int, columns: int, memory: Access, ub: Operand) -> Transfer:
    """Rows that follow one another on both sides go as one burst."""
    local, width = ub
    if rows > 1 and not memory.strides[0] == local.strides[0] == columns * width:
        return Transfer("dma", store, (rows, columns), width, memory, local)
    run = (width,)
    return Transfer(
        "dma", store, (rows * columns,), width, memory._replace(strides=run), local._replace(strides=run)
    )


def flat_operand(name: str, width: int) -> Operand:
    return Operand(Access(name, 0, (width,)), width)


def move_flat(store: bool, tile: Tile, tensor: str, ub: Operand) -> Transfer:
    """A tile of a tensor with one axis."""
    return move_rows(store, 1, tile.shape[0], tile.in_tensor(tensor, (1,), ub.width), ub)
