"""Requests drawn afresh for each run. Small tensors hold kilobytes, and large ones tens of megabytes."""

import json
from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple

from tilewright.tiling.arithmetic import dense_strides

Fields = dict[str, Any]
_EXTENTS = {"small": ((2, 8), (8, 40), (16, 96)), "large": ((8, 48), (256, 1024), (512, 2048))}


def _view_copy(random: Random, shape: list[int]) -> Fields:
    """A write into part of a larger tensor, from a dense or a transposed source."""
    storage = [extent + random.randint(0, 64) for extent in shape]
    dst = {"size": shape, "stride": dense_strides(storage), "offset": random.randint(0, 4096)}
    src_stride = random.choice([dense_strides(shape), [shape[2], shape[0] * shape[2], 1]])
    return {"dst": dst, "src": {"size": shape, "stride": src_stride, "offset": random.randint(0, 4096)}}


def _circular_pad(random: Random, shape: list[int]) -> Fields:
    return {"shape": [1, *shape], "pad": [random.randint(1, 8) for _ in range(4)]}


def _pad(random: Random, shape: list[int]) -> Fields:
    return _circular_pad(random, shape) | {"value": random.randint(-1000, 1000)}


def _concat(random: Random, shape: list[int]) -> Fields:
    return {"shapes": [shape, [shape[0], random.randint(1, 64), shape[2]]], "axis": 1}


def _textract(random: Random, shape: list[int]) -> Fields:
    size, offset = [shape[0] * shape[1], shape[2]], [random.randint(0, 64), random.randint(0, 64)]
    return {"src_shape": [extent + 64 for extent in size], "dst_shape": size, "offset": offset, "size": size}


def _select(random: Random, shape: list[int]) -> Fields:
    return {"shape": shape, "mask_shape": [1, *shape[1:]], "scalar": random.randint(-1000, 1000)}


def _clamp(random: Random, shape: list[int]) -> Fields:
    return {"shape": shape, "min": random.randint(-1000, 0), "max": random.randint(1, 1000)}


_DRAWS: dict[str, Callable[[Random, list[int]], Fields]] = {
    "view_copy": _view_copy,
    "circular_pad": _circular_pad,
    "pad": _pad,
    "concat": _concat,
    "textract": _textract,
    "select_with_bytes_mask": _select,
    "clamp": _clamp,
}


def moved(fields: Fields, number: int) -> Fields:
    """Another body for the same key: at another offset or with another scalar, if the op has any."""
    changes = {
        "dst": {**fields.get("dst", {}), "offset": number},
        "offset": [number // 64 % 64, number % 64],
        "scalar": number,
        "max": number,
        "value": number,
    }
    return {**fields, **{name: changes[name] for name in changes if name in fields}, "name": str(number)}


class Case(NamedTuple):
    op: str
    kernel: str
    soc: str
    size: str

    def draw(self, count: int) -> list[Fields]:
        """Distinct workloads, each of which is also a body for `POST /tiling/{op}`."""
        random, drawn = Random(), dict[str, Fields]()
        while len(drawn) < count:
            shape = [random.randint(*extents) for extents in _EXTENTS[self.size]]
            fields = {"dtype": random.choice(["float16", "float32"]), **_DRAWS[self.op](random, shape)}
            drawn[json.dumps(fields)] = {"op": self.op, "soc": self.soc, "kernel": self.kernel, **fields}
        return list(drawn.values())


CASES = [
    Case(op, kernel, soc, size)
    for op, kernel, soc in [
        ("view_copy", "cann", "Ascend950PR_9599"),
        ("circular_pad", "cann", "Ascend910B2"),
        *((op, "tilewright", "Ascend910B2") for op in _DRAWS),
    ]
    for size in _EXTENTS
]
