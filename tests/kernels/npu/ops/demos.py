import struct

import numpy as np

from tilewright.ops import In, InOut, Launch, Out, Refused, tunable

FAULTS = ["none", "inexact", "changes input", "overruns", "strays", "also none"]


@tunable(source="affine.cpp", entry="demo::affine<half>", example={"n": 8192})
class Affine:
    n: int
    dtype: str = "float16"

    def tensors(self):
        return {"x": In([self.n], self.dtype), "y": Out([self.n], self.dtype), "echo": Out([8], "int64")}

    def reference(self, x):
        return {"y": 1.5 * x, "echo": [200, -3, 1 << 40, 6, 8, 1, 10, -11]}

    def knobs(self, soc):
        return {"cores": [1, 4], "tile": [64, 2048], "depth": [1, 2, 3]}

    def launch(self, soc, cores=1, tile=64, depth=2):
        if self.n % (cores * tile):
            raise Refused("n must be a multiple of cores times tile")
        scalars = [np.uint8(200), np.int16(-3), np.float32(1.5)]
        wide, narrow = struct.pack("<qii", 1 << 40, 5, 6), struct.pack("<ii", 7, 8)
        return Launch(
            cores,
            ["x", *scalars, "y", np.uint32(self.n), wide, np.uint32(tile), narrow, None, "tiling", "echo"],
            constants={"BUFFER_NUM": depth, "OFFSET": -11},
            tiling=struct.pack("<ii", 9, 10),
            entry="demo::affine<float>" if self.dtype == "float32" else None,
        )


class Gathering:
    def tensors(self):
        return {
            "table": In([100], "float32"),
            "index": In([self.n], "int32", data=lambda random: random.integers(0, 100, self.n)),
            "total": InOut([self.n], "float32", atol=self.atol),
        }

    def knobs(self, soc):
        return {"fault": FAULTS}

    def launch(self, soc, fault=None):
        number = np.dtype(self.width).type(FAULTS.index(fault or self.usual_fault))
        return Launch(1, ["table", "index", "total", np.uint32(self.n), number])


@tunable(source="gather_add.cpp", entry="gather_add", example={"n": 64})
class GatherAdd(Gathering):
    n: int
    atol: float = 1e-5
    usual_fault: str = "none"
    width: str = "uint32"

    def reference(self, table, index, total):
        return {"total": total + table[index]}


@tunable(source="gather_add.cpp", entry="gather_add", example={"n": 64})
class GatherAddAlone(Gathering):
    """It has no reference."""

    n: int
    atol: float = 1e-5
    usual_fault: str = "none"
    width: str = "uint32"


@tunable(source="rotate.cpp", entry="rotate_rows", auto_sync=False, example={"rows": 4})
class Rotate:
    rows: int

    def tensors(self):
        return {"x": In([self.rows, 64], "float32"), "y": Out([self.rows, 64], "float32")}

    def reference(self, x):
        return {"y": np.roll(x, 1, axis=0)}

    def launch(self, soc):
        return Launch(self.rows, ["x", "y", "workspace"], workspace_bytes=256 * self.rows)
