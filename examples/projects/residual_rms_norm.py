"""Optional: the project tunes without this file, and its default tiling's output then counts as right."""

import numpy as np

from tilewright.ops import tunable


@tunable(project="residual_rms_norm")
class ResidualRmsNorm:
    def reference(self, x, residual, gamma):
        total = x.astype(np.float32) + residual.astype(np.float32)
        scale = 1 / np.sqrt(np.mean(total**2, axis=-1, keepdims=True) + self.attrs.epsilon)
        return {"y": total * scale * gamma.astype(np.float32), "sum": total}
