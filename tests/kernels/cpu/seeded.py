import numpy as np

from tilewright.ops import In, Launch, Out, tunable


@tunable(source="seeded.cpp", entry="seeded", auto_sync=False)
class Seeded:
    def tensors(self):
        return {"x": In([4096], "float32"), "y": Out([4096], "float32")}

    def reference(self, x):
        return {"y": 2 * x + x[::256].repeat(256)}

    def knobs(self, soc):
        return {"cores": [2, 4, 64], "fault": range(64)}

    def launch(self, soc, cores=4, fault=0):
        return Launch(
            cores, ["x", "y", "workspace", np.uint32(4096), np.uint32(fault)], workspace_bytes=1 << 14
        )
