import numpy as np

from tilewright.ops import In, Launch, Out, tunable


@tunable(source="silu_mul.cpp", entry="silu_mul")
class SiluMul:
    """y = silu(gate) * up, the activation of a gated feed-forward layer."""

    n: int

    def tensors(self):
        return {"gate": In([self.n], "float16"), "up": In([self.n], "float16"), "y": Out([self.n], "float16")}

    def reference(self, gate, up):
        gate = gate.astype(np.float32)
        return {"y": gate / (1 + np.exp(-gate)) * up}

    def knobs(self, soc):
        return {"cores": [1, 4, 8, 16, 24, soc.cores], "tile": [1024, 2048, 4096, 8192], "depth": [1, 2]}

    def launch(self, soc, cores=None, tile=4096, depth=2):
        share = -(-self.n // ((cores or soc.cores) * 256)) * 256  # in whole lines of 512 bytes
        arguments = ["gate", "up", "y", np.uint64(self.n), np.uint64(share), np.uint32(tile)]
        return Launch(-(-self.n // share), arguments, constants={"BUFFER_NUM": depth})
