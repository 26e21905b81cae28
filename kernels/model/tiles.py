"""The size of a tile, which the UB buffers that hold it often exceed."""

from tilewright.kernels.model.work import work_of
from tilewright.kernels.program import Program


def tile_bytes(program: Program) -> int:
    """The most that a core stores in one trip through its pipes."""
    stored = (
        sum(move.bursts * move.burst_bytes for move in task.moves if move.store) / task.rounds
        for task in work_of(program, "warm").tasks
    )
    return round(max(stored, default=0))
