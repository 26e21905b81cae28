"""Op files for five vector kernels of the vllm-ascend wheel, whose folder must be on the include path.

The wheel has no host code. Each source here declares a kernel's tiling struct, and includes the kernel.
"""

import struct

import numpy as np

from tilewright.ops import In, InOut, Launch, Out, tunable

CORES = [1, 4, 16, 48]


def parts(amount, size):
    return -(-amount // size)


@tunable(source="store_kv_block.cpp", entry="store_kv_block")
class StoreKvBlock:
    """Writes each run of `block` tokens to a block of the cache."""

    blocks: int
    block: int = 16
    width: int = 128

    def tensors(self):
        return {
            "key": In([self.blocks * self.block, self.width], "float16"),
            "cache": InOut([2 * self.blocks * self.block, self.width], "float16"),
            "lengths": In(
                self.blocks, "int32", data=lambda rng: rng.integers(1, self.block + 1, self.blocks)
            ),
            "starts": In(self.blocks, "int32", data=np.arange(self.blocks) * self.block),
            "slots": In(
                self.blocks, "int32", data=lambda rng: rng.permutation(2 * self.blocks)[::2] * self.block
            ),
        }

    def reference(self, key, cache, lengths, starts, slots):
        for length, start, slot in zip(lengths, starts, slots, strict=True):
            cache[slot : slot + length] = key[start : start + length]
        return {"cache": cache}

    def knobs(self, soc):
        return {"cores": CORES}

    def launch(self, soc, cores=48):
        tokens = self.blocks * self.block
        fields = (self.block, 2, self.width, *divmod(self.blocks, cores), tokens, 2 * tokens, self.blocks)
        return Launch(cores, [*self.tensors(), None, "tiling"], tiling=np.uint32(fields), tiling_key=2)


@tunable(source="reshape_and_cache_bnsd.cpp", entry="reshape_and_cache_bnsd")
class ReshapeAndCache:
    """Writes one sequence, head by head, to consecutive blocks of the cache."""

    tokens: int
    heads: int = 4
    block: int = 16
    width: int = 32

    def tensors(self):
        blocks = parts(self.tokens, self.block) + 2
        return {
            "key": In([self.heads, self.tokens, self.width], "uint8", data=self.bytes),
            "cache": InOut([blocks, self.heads, self.block, self.width], "uint8"),
            "slots": In(self.tokens, "int32", data=np.arange(self.tokens) + self.block + 3),
            "length": In(1, "int32", data=self.tokens),
        }

    def bytes(self, rng):
        return rng.integers(0, 256, [self.heads, self.tokens, self.width])

    def reference(self, key, cache, slots, length):
        cache[slots // self.block, :, slots % self.block] = key.swapaxes(0, 1)
        return {"cache": cache}

    def knobs(self, soc):
        return {"cores": CORES}

    def launch(self, soc, cores=48):
        fields = np.uint32([self.tokens, self.width, 0, self.heads, self.block, self.tokens, 1, cores])
        return Launch(cores, [*self.tensors(), "cache", None, "tiling"], tiling=fields)


@tunable(source="hc_pre_inv_rms.cpp", entry="hc_pre_inv_rms")
class InverseRms:
    """One over the root mean square of each row."""

    rows: int
    columns: int = 16384

    def tensors(self):
        return {"x": In([self.rows, self.columns], "float16"), "y": Out(self.rows, "float32")}

    def reference(self, x):
        return {"y": 1 / np.sqrt((x.astype(float) ** 2).mean(-1) + 1e-6)}

    def knobs(self, soc):
        return {"cores": CORES}

    def launch(self, soc, cores=48):
        share = parts(self.rows, cores)
        cores = parts(self.rows, share)
        last = self.rows - (cores - 1) * share
        fields = struct.pack("<6qf4x", self.rows, self.columns, cores, share, last, 1, 1e-6)
        return Launch(cores, ["x", "y", None, "tiling"], {"DTYPE_X": "half"}, fields, tiling_key=1000)


@tunable(source="add_rms_norm_bias.cpp", entry="add_rms_norm_bias")
class AddRmsNorm:
    """The sum of two tensors, and its normalised rows."""

    rows: int
    columns: int = 1024

    def tensors(self):
        shape = [self.rows, self.columns]
        inputs = dict.fromkeys(["a", "b"], In(shape, "float32"))
        inputs |= dict.fromkeys(["gamma", "beta"], In(self.columns, "float32"))
        return inputs | {
            "y": Out(shape, "float32"),
            "rstd": Out(self.rows, "float32"),
            "x": Out(shape, "float32"),
        }

    def reference(self, a, b, gamma, beta):
        x = a + b
        rstd = 1 / np.sqrt((x.astype(float) ** 2).mean(-1) + 1e-6)
        return {"y": x * rstd[:, None] * gamma + beta, "rstd": rstd, "x": x}

    def knobs(self, soc):
        return {"cores": CORES, "at_once": [8, 64]}

    def launch(self, soc, cores=48, at_once=64):
        share = parts(self.rows, cores)
        fields = struct.pack("<5If60x", self.rows, self.columns, share, at_once, self.columns, 1e-6)
        return Launch(
            parts(self.rows, share), [*self.tensors(), None, "tiling"], tiling=fields, tiling_key=20
        )


@tunable(source="fused_gdn_gating.cpp", entry="fused_gdn_gating")
class GdnGating:
    """The decay and the gate of a gated delta rule."""

    rows: int
    heads: int = 32

    def tensors(self):
        each, shape = In(self.heads, "float32"), [self.rows, self.heads]
        inputs = {"a_log": each, "a": In(shape, "float16"), "b": In(shape, "float16"), "bias": each}
        return inputs | {"decay": Out(shape, "float32"), "gate": Out(shape, "float16")}

    def reference(self, a_log, a, b, bias):
        return {
            "decay": -np.exp(a_log) * np.logaddexp(0, a + bias),
            "gate": 1 / (1 + np.exp(-b.astype(float))),
        }

    def knobs(self, soc):
        return {"cores": CORES, "at_once": [1, 8, 32]}

    def launch(self, soc, cores=48, at_once=1):
        fields = struct.pack("<4I2f", self.heads, self.rows, at_once, 1, 1.0, 20.0)
        return Launch(cores, [*self.tensors(), None, "tiling"], tiling=fields, tiling_key=2)
