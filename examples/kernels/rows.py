import numpy as np

from tilewright.ops import In, Launch, Out, Refused, tunable


class RowKernel:
    """What the kernels that are built on rows.h share."""

    rows: int
    columns: int

    def knobs(self, soc):
        return {"cores": [1, 4, 8, 16, 24, soc.cores], "tile": [1, 2, 4, 8, 16, 32], "depth": [1, 2]}

    def launch(self, soc, cores=None, tile=1, depth=2):
        if self.columns % 16:
            raise Refused("columns must be a multiple of 16")
        share = -(-self.rows // (cores or soc.cores))
        sizes = [np.uint32(size) for size in (self.rows, self.columns, share, min(tile, share))]
        return Launch(-(-self.rows // share), self.arguments(sizes), constants={"BUFFER_NUM": depth})


@tunable(source="rms_norm.cpp", entry="rms_norm")
class RmsNorm(RowKernel):
    """Each row over its root mean square, times a weight for each column."""

    epsilon: float = 1e-6

    def tensors(self):
        shape = [self.rows, self.columns]
        return {
            "x": In(shape, "float16"),
            "weight": In([self.columns], "float32"),
            "y": Out(shape, "float16"),
        }

    def reference(self, x, weight):
        x = x.astype(np.float32)
        return {"y": x / np.sqrt((x * x).mean(-1, keepdims=True) + self.epsilon) * weight}

    def arguments(self, sizes):
        return ["x", "weight", "y", *sizes, np.float32(self.epsilon)]


@tunable(source="softmax.cpp", entry="softmax")
class Softmax(RowKernel):
    """The softmax of each row."""

    def tensors(self):
        shape = [self.rows, self.columns]
        # The results are far below 1, so the usual absolute tolerance would pass too much.
        return {"x": In(shape, "float16"), "y": Out(shape, "float16", atol=1e-7)}

    def reference(self, x):
        powers = np.exp(x.astype(np.float32) - x.max(-1, keepdims=True))
        return {"y": powers / powers.sum(-1, keepdims=True)}

    def arguments(self, sizes):
        return ["x", "y", *sizes]
