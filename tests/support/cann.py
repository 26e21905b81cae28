"""Random requests and knobs for the vendor's kernels, and plain NumPy answers to compare with."""

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

from support.programs import execute
from tilewright.kernels.semantics import output_of, program_of, tensors_of
from tilewright.tiling.arithmetic import dense_strides
from tilewright.tiling.errors import Refused
from tilewright.tiling.workloads import parse_workload

DTYPE_OF_WIDTH = {1: "int8", 2: "float16", 4: "float32", 8: "int64"}


def launch_fields(tiling):
    return {
        "tiling_key": tiling.key,
        "block_dim": tiling.block_dim,
        "workspace_bytes": tiling.workspace_bytes,
        "local_memory_bytes": tiling.local_memory_bytes,
        "tiling_hex": tiling.data.hex(),
    }


@st.composite
def view_copies(draw, max_elements=20_000):
    """Request fields: slices, steps and permutations of a storage on each side, and broadcasts in src."""
    size, room = [], max_elements
    for _ in range(draw(st.integers(1, 8))):
        size.append(
            draw(st.sampled_from([n for n in (1, 2, 2, 3, 4, 5, 8, 16, 33, 64, 200, 1025) if n <= room]))
        )
        room //= size[-1]
    size = draw(st.permutations(size))

    def view(steps):
        axes = list(range(len(size)))
        plain = draw(st.booleans())
        order = axes if plain or draw(st.booleans()) else draw(st.permutations(axes))
        step = [1 if plain else draw(st.sampled_from(steps)) for _ in axes]
        spans = [
            size[axis] * max(step[axis], 1) + (0 if plain else draw(st.sampled_from([0, 0, 1, 4])))
            for axis in order
        ]
        stride = [dense_strides(spans)[order.index(axis)] * step[axis] for axis in axes]
        assume(np.prod(spans) < 4_000_000)
        return {"size": size, "stride": stride, "offset": draw(st.sampled_from([0, 0, 1, 8, 515]))}

    return {
        "dtype": draw(st.sampled_from([*DTYPE_OF_WIDTH.values()])),
        "dst": view([1, 1, 1, 2]),
        "src": view([1, 1, 1, 2, 0]),
    }


@st.composite
def circular_pads(draw, dtypes=("int8", "float16", "bfloat16", "float32", "int32")):
    """Request fields, with crops, and with planes on both sides of a UB buffer's size."""
    heights_and_widths = [(3, 3), (1, 40), (9, 70), (64, 64), (200, 300), (3300, 5), (3100, 17), (2, 20_000)]
    height, width = draw(st.sampled_from(heights_and_widths))
    shape = [
        draw(st.integers(1, 3)),
        draw(st.integers(1, 3)),
        draw(st.integers(height, height + 3)),
        draw(st.integers(width, width + 9)),
    ]
    pad = []
    for size in reversed(shape[-draw(st.integers(1, 3)) :]):
        amounts = st.one_of(st.sampled_from([0, 0, 1, 2]), st.integers(1 - size, size))
        pad += [draw(amounts), draw(amounts)]
    fields = {"dtype": draw(st.sampled_from(dtypes)), "shape": shape, "pad": pad}
    try:
        parse_workload({"op": "circular_pad", "soc": "Ascend910B2", **fields})
    except Refused:
        assume(False)
    return fields


def run_on_random_data(workload, tiling):
    """Each tensor before the launch, and the output after it, as unsigned elements."""
    random, output = np.random.default_rng(0), output_of(tensors_of(workload))
    tensors = tensors_of(workload)
    before = {name: random.integers(0, 256, tensor.nbytes, np.uint8) for name, tensor in tensors.items()}
    after = {**before, output: before[output].copy()}
    execute(program_of(workload, tiling), after, output)
    elements = {name: before[name].view(f"u{tensor.width}") for name, tensor in tensors.items()}
    return elements, after[output].view(elements[output].dtype)


def numpy_view_copy(fields, tensors):
    def strided(storage, view):
        return as_strided(
            storage[view["offset"] :], view["size"], [step * storage.itemsize for step in view["stride"]]
        )

    result = tensors["dst"].copy()
    strided(result, fields["dst"])[...] = strided(tensors["src"], fields["src"])
    return result


def numpy_circular_pad(fields, tensors):
    x = tensors["x"].reshape(fields["shape"])
    pairs = [*zip(fields["pad"][::2], fields["pad"][1::2], strict=True), *[(0, 0)] * x.ndim][: x.ndim][::-1]
    kept = x[
        tuple(
            slice(max(-before, 0), size + min(after, 0))
            for size, (before, after) in zip(x.shape, pairs, strict=True)
        )
    ]
    return np.pad(kept, np.maximum(pairs, 0), mode="wrap").ravel()
