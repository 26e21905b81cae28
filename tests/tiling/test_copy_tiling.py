"""Tilings of our copy kernel: every valid request is served, evenly, and at any offset."""

import json
from statistics import geometric_mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.boxes import REQUESTS, SOCS, draw_plan, ours
from support.vectors import ROOT, vectors, workload_of
from tilewright.kernels.check import check
from tilewright.kernels.emulator import emulate
from tilewright.kernels.model.pricing import embedded_model
from tilewright.kernels.program import traffic
from tilewright.kernels.semantics import program_of, tensors_of
from tilewright.tiling.builtin.boxes.struct import STRUCT
from tilewright.tiling.errors import Refused

PRIME = 68_719_476_731
BIT_REVERSAL = {"size": [2] * 32, "stride": [1 << axis for axis in range(32)]}


def price(workload, cache="cold"):
    return embedded_model().price(program_of(workload, workload.plan().tiling), workload.platform.soc, cache)


def real_pads():
    for vector in vectors("circular_pad"):
        if vector["name"].startswith(("weather", "panorama", "pde")):
            soc = "Ascend910B2" if vector["platform"]["cores"] == 48 else "Ascend910B3"
            vendor = workload_of(vector, "circular_pad", soc)
            if tensors_of(vendor)["x"].nbytes >= 1 << 20:
                yield vendor, vector["request"]


@pytest.mark.parametrize("op", ["view_copy", "circular_pad"])
def test_whatever_the_vendor_takes_or_gets_wrong_is_served(op):
    served = [vector for vector in vectors(op) if "error" not in vector["expect"]]
    for number, vector in enumerate(served):
        if vector.get("right_answer", {}).get("launch") is False:
            continue
        workload = ours(op, SOCS[number % 2], **vector["request"])
        verify = emulate if number % 7 == 0 or vector.get("vendor_wrong") else check
        assert verify(workload, workload.plan().tiling) == [], vector["name"]


def test_every_candidate_of_the_real_copies_is_safe():
    lines = (ROOT / "examples" / "model_workloads.jsonl").read_text().splitlines()
    copies = [fields for fields in map(json.loads, lines) if fields["op"] == "view_copy"]
    assert len(copies) == 63
    for fields in copies:
        workload = ours(**fields)
        assert emulate(workload, workload.plan().tiling) == []
        assert not any(check(workload, plan.tiling) for plan in workload.candidates())


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize(
    ("op", "fields"),
    [
        ("view_copy", {"dtype": "int8", "src": BIT_REVERSAL}),
        ("view_copy", {"dtype": "int64", "src": BIT_REVERSAL}),
        ("view_copy", {"dtype": "int64", "src": {"size": [PRIME]}}),
        ("view_copy", {"dtype": "int8", "src": {"size": [PRIME, 3], "stride": [1, PRIME]}}),
        ("view_copy", {"dtype": "int8", "src": {"size": [999_983, 999_979], "stride": [1, 999_983]}}),
        ("view_copy", {"dtype": "float16", "src": {"size": [40, 70], "stride": [1, 1 << 32]}}),
        ("view_copy", {"dtype": "float16", "dst": {"size": [9, 100], "stride": [1 << 33, 1]}}),
        ("view_copy", {"dtype": "float16", "src": {"size": [100_000, 400], "stride": [160, 1]}}),
        ("view_copy", {"dtype": "float32", "src": {"size": [1 << 30], "stride": [0]}}),
        ("view_copy", {"dtype": "bool", "src": {"size": []}}),
        ("circular_pad", {"dtype": "int8", "shape": [PRIME], "pad": [PRIME, 1]}),
        (
            "circular_pad",
            {"dtype": "int64", "shape": [2, 1009, 1013, 1019], "pad": [1014, -5, 1, 2, 1009, 9]},
        ),
        ("circular_pad", {"dtype": "float32", "shape": [1, 2, 20_000], "pad": [3000, 3000, 1, 1]}),
        (
            "view_copy",
            {"dtype": "int8", "src": {"size": [9, PRIME], "stride": [-PRIME, -1], "offset": 9 * PRIME}},
        ),
        ("pad", {"dtype": "int64", "shape": [3, 1], "pad": [1 << 33, 1 << 32], "mode": "replicate"}),
        ("pad", {"dtype": "int8", "shape": [PRIME], "pad": [PRIME - 1, 1], "mode": "reflect"}),
        ("pad", {"dtype": "int16", "shape": [1, 1], "pad": [99_991] * 4, "value": 3}),
        ("pad", {"dtype": "int8", "shape": [900, 900, 9000], "pad": [3, 2] * 3, "mode": "reflect"}),
        ("concat", {"dtype": "int8", "shapes": [[3, PRIME], [3, 1]], "axis": 1}),
        ("concat", {"dtype": "int8", "shapes": [[PRIME, 2], [PRIME, 1]], "axis": 1}),
        ("textract", {"dtype": "int8", "src_shape": [3, 1 << 36], "offset": [1, 7], "size": [2, 50]}),
        (
            "textract",
            {
                "dtype": "float4_e1m2fn",
                "layout": "NZ",
                "src_shape": [5, 1 << 18, 1 << 18],
                "offset": [7, 10],
                "size": [99_991, 100_092],
            },
        ),
    ],
)
def test_extreme_requests_have_few_candidates_and_all_are_safe(op, fields, soc):
    workload = ours(op, soc, **fields)
    plans = workload.candidates()
    assert len(plans) < 100
    assert emulate(workload, plans[0].tiling) == []
    assert not any(check(workload, plan.tiling) for plan in plans)


@pytest.mark.parametrize("ub_bytes", [32, 33, 95, 1000, 16_384])
@pytest.mark.parametrize("mode", [None, "constant", "reflect"])
def test_one_block_of_ub_is_enough(mode, ub_bytes):
    fields = {"dtype": "int64", "shape": [5, 7], "pad": [1, 2, 3, 4], "ub_bytes": ub_bytes}
    workload = ours("pad", mode=mode, **fields) if mode else ours("circular_pad", **fields)
    for plan in workload.candidates():
        assert sum(plan.ub.values()) <= ub_bytes
        assert emulate(workload, plan.tiling) == []


@pytest.mark.parametrize(
    ("ub_bytes", "knobs", "message"),
    [
        (31, {}, "ub_bytes is 31, but the smallest tile needs 32"),
        (100, {"path": "gather"}, "ub_bytes is 100, but the smallest tile needs 224 on the gather path"),
        (
            None,
            {"path": "transpose"},
            "knobs.path is 'transpose', but this copy can only take rows or gather",
        ),
        (None, {"cores": 49}, "knobs.cores is 49: it must be from 1 to 48"),
        (None, {"tile_bytes": 188_417}, "knobs.tile_bytes is 188417: it must be from 1 to 188416"),
        (None, {"buffers": 5}, "knobs.buffers is 5"),
    ],
)
def test_what_cannot_be_planned_is_refused_with_its_cause(ub_bytes, knobs, message):
    with pytest.raises(Refused, match=message):
        ours("view_copy", dtype="float32", src={"size": [1000]}, ub_bytes=ub_bytes).plan(knobs)


@pytest.mark.parametrize(
    ("size", "stride", "path"),
    [
        ([12, 200, 64], [64, 2304, 1], "rows"),
        ([768, 128], [1, 768], "transpose"),
        ([3, 2401], [1, 3], "gather"),
        ([5000], [2], "gather"),
        ([64, 7, 7], [7, 448, 1], "gather"),
    ],
)
def test_the_default_path_avoids_short_stores(size, stride, path):
    assert ours("view_copy", dtype="float32", src={"size": size, "stride": stride}).plan().knobs.path == path


@pytest.mark.parametrize("on_950", [False, True])
def test_real_pads_use_every_core_evenly(on_950):
    for vendor, fields in real_pads():
        workload = ours("circular_pad", SOCS[1] if on_950 else vendor.platform.soc.name, **fields)
        plan, cores = workload.plan(), workload.platform.cores
        moved = traffic(program_of(workload, plan.tiling))
        even_share = sum(tensor.nbytes for tensor in tensors_of(workload).values()) / cores
        assert (len(plan.core_tasks), plan.tiling.workspace_bytes) == (cores, 0), fields
        assert min(plan.core_tasks) > 0
        assert max(moved.loaded_bytes + moved.stored_bytes) <= 1.3 * even_share, fields


def test_real_pads_are_estimated_at_twice_the_vendors_speed():
    gains = [
        price(vendor) / price(ours("circular_pad", vendor.platform.soc.name, **fields))
        for vendor, fields in real_pads()
    ]
    assert len(gains) == 132
    assert geometric_mean(gains) >= 2


@pytest.mark.parametrize("kind", ["views", "windows", "pads"])
@given(data=st.data())
def test_knobs_and_patches_carry_a_tiling_to_other_offsets(kind, data):
    op, requests = REQUESTS[kind]
    fields, steps = data.draw(requests), st.integers(0, 40)
    if op == "view_copy":
        moved = {side: {**fields[side], "offset": data.draw(steps)} for side in ("src", "dst")}
    elif op == "pad":
        moved = {"value": -data.draw(steps) * (fields["mode"] == "constant")}
    else:
        *batch, rows, columns = fields["src_shape"]
        fields["src_shape"] = [*batch, rows + 48, columns + 40 * 64]
        step = 2 if fields["layout"] == "ND" else 64
        moved = {"offset": [data.draw(steps), fields["offset"][1] + step * data.draw(steps)]}
    here, there = ours(op, **fields), ours(op, **fields | moved)
    assert here.key == there.key

    plan = draw_plan(data.draw, here)
    values = STRUCT.unpack(plan.tiling.data)
    old, new = here.request.free_values(), there.request.free_values()
    for value, member, _, divisor, multiplier in here.kernel.patches(here.request, plan):
        values[member] += (new[value] // divisor - old[value] // divisor) * multiplier
    assert there.plan(plan.knobs).tiling == plan.tiling._replace(data=STRUCT.pack(values))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"src": {"size": [4], "stride": [-1], "offset": 2}}, "reaches back to element -1"),
        ({"dst": {"size": [4], "stride": [-1], "offset": 3}}, "only src may run backwards"),
        (
            {"kernel": "cann", "src": {"size": [4], "stride": [-1], "offset": 3}},
            'ask for "kernel": "tilewright"',
        ),
        ({"kernel": "cann", "dtype": "float64", "src": {"size": [4]}}, 'ask for "kernel": "tilewright"'),
    ],
)
def test_only_our_kernel_reads_backwards_and_only_within_the_storage(fields, message):
    with pytest.raises(Refused, match=message):
        ours("view_copy", SOCS[1], **{"dtype": "float32", **fields}).plan()


def test_a_tiling_holds_only_the_records_in_use():
    for rank in (1, 2, 5):
        src = {"size": [3] * rank, "stride": [4**at for at in range(rank, 0, -1)]}
        data = ours("view_copy", dtype="float32", src=src).plan({"path": "rows"}).tiling.data
        assert len(data) == 72 + 48 * rank
        assert STRUCT.pack(STRUCT.unpack(data + bytes(8))) == data
        with pytest.raises(Refused, match="its axes end at byte"):
            STRUCT.unpack(data[:-1])
