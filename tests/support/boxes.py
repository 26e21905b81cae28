"""Random requests and knobs for our copy kernel, and plain NumPy answers."""

from contextlib import suppress

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from support.cann import circular_pads, numpy_circular_pad, numpy_view_copy, run_on_random_data, view_copies
from tilewright.kernels.semantics import tensors_of
from tilewright.tiling.dtypes import BITS
from tilewright.tiling.errors import Refused
from tilewright.tiling.workloads import parse_workload

SOCS = ("Ascend910B2", "Ascend950PR_9599")


def ours(op, soc=SOCS[0], **fields):
    return parse_workload({"op": op, "soc": soc, "kernel": "tilewright", **fields})


@st.composite
def textracts(draw):
    dtype = draw(st.sampled_from(["float4_e2m1fn", "int8", "float16", "float32", "int64"]))
    layout, batch = draw(st.sampled_from(["ND", "NZ"])), draw(st.sampled_from([[], [1], [3], [2, 2]]))
    pair = 2 if BITS[dtype] == 4 else 1
    grains = (16, 256 // BITS[dtype]) if layout == "NZ" else (1, pair)
    src_shape, dst_shape, offset, size = [*batch], [*batch], [], []
    for grain, step in zip(grains, (1, pair), strict=True):
        src_shape.append(grain * draw(st.integers(1, 5 if layout == "NZ" else 70)))
        size.append(step * draw(st.integers(1, src_shape[-1] // step)))
        offset.append(step * draw(st.integers(0, (src_shape[-1] - size[-1]) // step)))
        dst_shape.append(grain * (-(-size[-1] // grain) + draw(st.integers(0, 1))))
    shapes = {"src_shape": src_shape, "dst_shape": dst_shape}
    return {"dtype": dtype, "layout": layout, **shapes, "offset": offset, "size": size}


@st.composite
def transposes(draw):
    """Batches of matrices whose sides are around the transpose's blocks, with gaps between their rows."""
    batch, rows, columns = (
        draw(st.sampled_from(n)) for n in ([1, 2, 3], *[[2, 8, 15, 16, 32, 49, 96, 130]] * 2)
    )
    src_pitch, dst_pitch = (length + draw(st.sampled_from([0, 0, 1, 15])) for length in (rows, columns))
    size = [batch, rows, columns]
    return {
        "dtype": draw(st.sampled_from(["int8", "float16", "float32"])),
        "src": {
            "size": size,
            "stride": [draw(st.sampled_from([0, columns * src_pitch])), 1, src_pitch],
            "offset": 3,
        },
        "dst": {"size": size, "stride": [rows * dst_pitch, dst_pitch, 1], "offset": 1},
    }


@st.composite
def small_pads(draw):
    """Planes and volumes that fit a tile, so that a gather wraps several axes."""
    shape = [draw(st.sampled_from(sizes)) for sizes in ([1, 3], [1, 2, 5], [1, 4, 9], [1, 3, 8, 16, 33])]
    pad = [draw(st.integers(0, min(size, 4))) for size in reversed(shape[1:]) for _ in range(2)]
    return {
        "dtype": draw(st.sampled_from(["int8", "float16", "float32", "int64"])),
        "shape": shape,
        "pad": pad,
    }


@st.composite
def flips(draw):
    """Views or transposes whose source runs backwards along some axes."""
    fields = draw(st.one_of(view_copies(max_elements=6000), transposes()))
    src = fields["src"]
    for at, (size, stride) in enumerate(zip(src["size"], src["stride"], strict=True)):
        if draw(st.booleans()):
            src["stride"][at], src["offset"] = -stride, src["offset"] + (size - 1) * stride
    wide = draw(st.sampled_from(["float64", "complex64"]))
    return fields | {"dtype": wide} if fields["dtype"] == "int64" else fields


@st.composite
def pads(draw, modes=("constant", "reflect", "replicate")):
    """Rows on both sides of what each path takes, with crops that cut into the pads or past the axis."""
    mode = draw(st.sampled_from(modes))
    sizes = draw(
        st.sampled_from(
            [
                ([1, 3], [1, 2, 5], [1, 4, 9], [1, 2, 3, 8, 16, 33]),
                ([1, 2], [1, 3], [2, 7, 20], [40, 64, 129, 300]),
                ([1, 2], [1, 3], [1100, 4200]),
                ([2], [1, 2], [2, 3], [3, 30], [2, 5], [1, 2, 24]),
            ]
        )
    )
    shape, pad = [draw(st.sampled_from(choices)) for choices in sizes], []
    for size in shape[::-1][: draw(st.integers(1, len(shape) if mode == "constant" else 3))]:
        most = {"circular": size, "reflect": size - 1}.get(mode, 2 * size + 1 if size < 30 else 70)
        amounts = st.one_of(st.integers(0, min(most, 3)), st.integers(0, most), st.integers(-size - 1, most))
        pad += [draw(amounts), draw(amounts)]
    fields = {
        "dtype": draw(st.sampled_from(["int8", "int16", "float32", "int64"])),
        "shape": shape,
        "pad": pad,
    }
    if mode != "circular":
        fields |= {"mode": mode, "value": draw(st.sampled_from([0, 77, -100])) * (mode == "constant")}
    try:
        workload = ours("circular_pad" if mode == "circular" else "pad", **fields)
    except Refused:
        assume(False)
    assume(tensors_of(workload)["y"].elements < 40_000)
    return fields


@st.composite
def concats(draw):
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 13]), min_size=1, max_size=3))
    axis, count = draw(st.integers(-len(shape), len(shape) - 1)), draw(st.sampled_from([1, 2, 3, 8, 9, 33]))
    lengths = st.sampled_from([0, 1, 2, 3, 5, 32, 300] if count < 4 else [0, 1, 2, 17])
    shapes = [[*shape] for _ in range(count)]
    for each in shapes:
        each[axis] = draw(lengths)
    assume(any(each[axis] for each in shapes))
    return {
        "dtype": draw(st.sampled_from(["bool", "float16", "float32", "float64"])),
        "shapes": shapes,
        "axis": axis,
    }


@st.composite
def narrow_concats(draw):
    rows, runs = draw(st.integers(2, 400)), draw(st.lists(st.integers(1, 9), min_size=2, max_size=8))
    dtype = draw(st.sampled_from(["int8", "float16", "float32", "int64"]))
    return {"dtype": dtype, "shapes": [[rows, run] for run in runs], "axis": -1}


REQUESTS = {
    "narrow concats": ("concat", narrow_concats()),
    "flips": ("view_copy", flips()),
    "pads": ("pad", pads()),
    "wrapped rows": ("circular_pad", pads(["circular"])),
    "concats": ("concat", concats()),
    "views": ("view_copy", view_copies(max_elements=6000)),
    "transposes": ("view_copy", transposes()),
    "small pads": ("circular_pad", small_pads()),
    "large pads": ("circular_pad", circular_pads(("int8", "float16", "float32", "int64"))),
    "windows": ("textract", textracts()),
}


def draw_plan(draw, workload, most_tasks=400):
    """Under random legal knobs."""
    knobs = {
        "cores": draw(st.sampled_from([None, 1, 2, 3, 7, 48])),
        "buffers": draw(st.sampled_from([None, 1, 2, 3, 4])),
        "tile_bytes": draw(st.sampled_from([None, 64, 300, 2000, 10_000, 90_000])),
        "store_bytes": draw(st.sampled_from([None, 1, 32, 100, 512])),
        "interleave": draw(st.sampled_from([None, 1, 3])),
    }
    for path in draw(st.permutations(["transpose", "ends", "join", "gather", "rows"])):
        with suppress(Refused):
            if sum((plan := workload.plan({**knobs, "path": path})).core_tasks) <= most_tasks:
                return plan
    return workload.plan()


def numpy_textract(fields, tensors):
    packed = BITS[fields["dtype"]] == 4
    strip = 256 // BITS[fields["dtype"]]

    def matrices(storage, shape):
        """Indexed by batch, strip, row and column within the strip."""
        if packed:
            storage = np.stack([storage & 15, storage >> 4], axis=-1)
        columns = strip if fields["layout"] == "NZ" else shape[-1]
        return storage.reshape(-1, shape[-1] // columns, shape[-2], columns).copy()

    strips = [matrices(tensors[name], fields[f"{name}_shape"]) for name in ("src", "dst")]
    src, dst = (np.concatenate(list(each.swapaxes(0, 1)), axis=-1) for each in strips)
    (row, column), (height, width) = fields["offset"], fields["size"]
    dst[:, :height, :width] = src[:, row : row + height, column : column + width]
    result = np.stack(np.split(dst, strips[1].shape[1], axis=-1), axis=1).ravel()
    return result[::2] | result[1::2] << 4 if packed else result


def numpy_pad(fields, tensors):
    """PyTorch pads the whole input, and crops afterwards."""
    x, pad = tensors["x"].reshape(fields["shape"]), fields["pad"]
    pairs = [*zip(pad[::2], pad[1::2], strict=True), *[(0, 0)] * x.ndim][: x.ndim][::-1]
    mode = fields.get("mode", "constant").replace("replicate", "edge")
    value = np.array(fields.get("value", 0)).astype(fields["dtype"]).view(x.dtype)
    whole = np.pad(x, np.maximum(pairs, 0), mode, **{"constant_values": value} if mode == "constant" else {})
    crops = zip(np.minimum(pairs, 0), whole.shape, strict=True)
    return whole[tuple(slice(-before, size + after) for (before, after), size in crops)].ravel()


def numpy_concat(fields, tensors):
    shapes = enumerate(fields["shapes"])
    inputs = [tensors[f"x{number}"].reshape(shape) for number, shape in shapes if all(shape)]
    return np.concatenate(inputs, fields["axis"]).ravel()


NUMPY = {
    "view_copy": numpy_view_copy,
    "circular_pad": numpy_circular_pad,
    "textract": numpy_textract,
    "pad": numpy_pad,
    "concat": numpy_concat,
}


def assert_equals_numpy(workload, tiling, fields):
    tensors, result = run_on_random_data(workload, tiling)
    np.testing.assert_array_equal(result, NUMPY[workload.op.name](fields, tensors))
