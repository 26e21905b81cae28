from contextlib import suppress
from math import prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.cann import DTYPE_OF_WIDTH, launch_fields, numpy_view_copy, run_on_random_data, view_copies
from support.vectors import vectors, workload_of
from tilewright.kernels.check import check
from tilewright.kernels.emulator import emulate
from tilewright.kernels.program import traffic
from tilewright.kernels.semantics import program_of
from tilewright.tiling.arithmetic import divisors
from tilewright.tiling.builtin.view_copy.cann import ViewCopyKnobs, rewrite
from tilewright.tiling.builtin.view_copy.cann_structs import KEYS
from tilewright.tiling.errors import Refused
from tilewright.tiling.workloads import parse_workload

SOC = "Ascend950PR_9599"
VECTORS = vectors("view_copy", "view_copy.vendor_tests")
SERVED = [vector for vector in VECTORS if "error" not in vector["expect"]]


def copy(dtype="float32", dst=None, src=None, **fields):
    return parse_workload(
        {"op": "view_copy", "soc": SOC, "dtype": dtype, "dst": dst or {}, "src": src or {}, **fields}
    )


def test_default_is_the_vendors_launch_and_passes_the_emulator():
    assert len(VECTORS) == 615
    for vector in SERVED:
        workload = workload_of(vector, "view_copy", SOC)
        plan = workload.plan()
        assert launch_fields(plan.tiling) == vector["expect"], vector["name"]
        assert plan.repaired == ("vendor_tiling_hex" in vector), vector["name"]
        assert len(plan.core_tasks) == plan.tiling.block_dim
        assert workload.plan(plan.knobs.model_dump(mode="json")).tiling == plan.tiling
        assert emulate(workload, plan.tiling) == [], vector["name"]


def test_unsafe_requests_are_refused_for_the_right_reason():
    for vector in VECTORS:
        if reason := vector["expect"].get("error"):
            with pytest.raises(Refused, match=reason):
                workload_of(vector, "view_copy", SOC).plan()


def test_vendor_tests_equal_numpy():
    for vector in vectors("view_copy.vendor_tests"):
        workload = workload_of(vector, "view_copy", SOC)
        tensors, result = run_on_random_data(workload, workload.plan().tiling)
        assert np.array_equal(result, numpy_view_copy(vector["request"], tensors)), vector["name"]


def test_knobs_give_the_hand_picked_launches_of_the_vendors_tests():
    for vector in vectors("view_copy.vendor_tests")[:14]:
        workload = workload_of(vector, "view_copy", SOC)
        sizes = [size for size in vector["request"]["dst"]["size"] if size > 1]
        axis = next(axis for axis in range(len(sizes)) if prod(sizes[: axis + 1]) >= 4)
        knobs = {
            "template": "row",
            "rank": vector["vendor_test_key"] // 10 % 10,
            "cores": 4,
            "split_axis": axis,
        }
        tiling = workload.plan({**knobs, "ub_factor": 1}).tiling
        assert (tiling.key, tiling.block_dim) == (vector["vendor_test_key"], vector["vendor_test_block_dim"])
        assert emulate(workload, tiling) == []


def test_knobs_reach_every_key():
    assert len(KEYS) == 52
    for key, (template, rank, width) in KEYS.items():
        workload = copy(DTYPE_OF_WIDTH[width], {"size": [300]})
        tiling = workload.plan({"template": template, "rank": rank or None, "narrow": False}).tiling
        assert tiling.key == key
        assert emulate(workload, tiling) == []


def draw_knobs(data, workload):
    """Each knob is drawn in turn, and kept if the choice so far is legal."""
    knobs = {}

    def attempt(**more):
        with suppress(Refused):
            workload.plan({**knobs, **more})
            knobs.update(more)

    def sizes():
        return [axis.size for axis in rewrite(workload.request, ViewCopyKnobs(**knobs)).axes]

    attempt(merge=data.draw(st.booleans()))
    attempt(widen=data.draw(st.sampled_from([1, 2, 4, 8])))
    axis = data.draw(st.integers(0, len(sizes()) - 1))
    attempt(factor=[(axis, data.draw(st.sampled_from(divisors(sizes()[axis]))))])
    attempt(order=data.draw(st.none() | st.permutations(range(len(sizes())))))
    attempt(narrow=data.draw(st.booleans()))
    attempt(template=data.draw(st.sampled_from(["pure", "row", "simt"])))
    axis = data.draw(st.integers(0, len(sizes()) - 1))
    if prod(sizes()[:axis]) < 200:
        attempt(split_axis=axis, ub_factor=data.draw(st.integers(1 + sizes()[axis] // 5, sizes()[axis] + 2)))
    attempt(cores=data.draw(st.integers(1, 72)))
    attempt(load=data.draw(st.sampled_from(["rows", "nddma"])))
    attempt(rank=data.draw(st.sampled_from([1, 2, 3, 4, 5, 8])))
    attempt(wide_offsets=data.draw(st.booleans()))
    return knobs


@settings(max_examples=300)
@given(view_copies(), st.data())
def test_random_legal_knobs_equal_numpy(fields, data):
    workload = copy(**fields)
    plan = workload.plan(draw_knobs(data, workload))
    assert emulate(workload, plan.tiling) == []
    assert workload.plan(plan.knobs).tiling == plan.tiling
    assert program_of(workload, plan.tiling).ub_bytes == sum(plan.ub.values())
    tensors, result = run_on_random_data(workload, plan.tiling)
    assert np.array_equal(result, numpy_view_copy(fields, tensors))


def test_candidates_are_safe_distinct_and_few():
    for vector in SERVED[::4]:
        workload = workload_of(vector, "view_copy", SOC)
        tilings = [plan.tiling for plan in workload.candidates()]
        assert len(set(tilings)) == len(tilings) < 600
        assert [check(workload, tiling) for tiling in tilings] == [[]] * len(tilings), vector["name"]
        assert emulate(workload, tilings[-1]) == [], vector["name"]


@pytest.mark.parametrize("sizes", [[68_719_476_731], [100_003, 1_000_003], [1009, 1013, 1019, 101]])
def test_candidates_are_bounded_for_huge_primes(sizes):
    transposed = [prod(sizes[:axis]) for axis in range(len(sizes))]
    assert 1 < len(copy("int8", {"size": sizes}, {"stride": transposed}).candidates()) < 600


def test_candidates_include_few_cores_mid_size_tiles_and_aligned_splits():
    workload = copy("int8", {"size": [3_000_017]})
    plans = workload.candidates()
    assert {4, 8, 72} <= {plan.tiling.block_dim for plan in plans}
    assert any(8000 <= plan.knobs.ub_factor <= 33000 for plan in plans)
    assert any(plan.knobs.ub_factor % 512 == 0 and plan.tiling.block_dim > 64 for plan in plans)


@settings(max_examples=60)
@given(view_copies(), st.integers(0, 1000), st.integers(0, 1000), st.data())
def test_patches_say_where_the_offsets_land(fields, src_steps, dst_steps, data):
    workload = copy(**fields)
    plan = workload.plan(draw_knobs(data, workload))
    expected = plan.struct.unpack(plan.tiling.data)
    patches = workload.kernel.patches(workload.request, plan)
    for patch, side, steps in zip(patches, ("src", "dst"), (src_steps, dst_steps), strict=True):
        fields = {**fields, side: {**fields[side], "offset": fields[side]["offset"] + steps * patch.divisor}}
        expected[patch.member] += steps * patch.multiplier
    assert plan.struct.unpack(copy(**fields).plan(plan.knobs).tiling.data) == expected


def test_merging_serves_more_than_eight_axes():
    vector = next(vector for vector in VECTORS if vector["name"] == "err_rank9_split_1")
    workload = workload_of(vector, "view_copy", SOC)
    assert emulate(workload, workload.plan({"merge": True}).tiling) == []


def test_a_scalar_is_one_element():
    workload = copy(
        dst={"size": [], "stride": [], "offset": 3, "storage_shape": [4]}, src={"storage_shape": []}
    )
    assert traffic(program_of(workload, workload.plan().tiling)).stored_bytes.tolist() == [4]


@pytest.mark.parametrize(
    ("knobs", "message"),
    [
        ({"template": "row"}, "innermost dst stride of 1"),
        ({"template": "pure"}, "needs a dense src"),
        ({"widen": 2}, "both innermost strides must be 1"),
        ({"widen": 3}, "1, 2, 4 or 8"),
        ({"order": [0, 0]}, "each axis from 0 to 1 once"),
        ({"factor": [[0, 7]]}, "proper divisor"),
        ({"split_axis": 2}, r"sees the sizes \[4096, 512\]"),
        ({"split_axis": 0, "ub_factor": 4096}, "bytes of UB"),
        ({"split_axis": 0, "ub_factor": 8, "rank": 1}, "at least 2"),
        ({"rank": 6}, "1 to 5 or 8"),
        ({"cores": 73}, "from 1 to 72"),
        ({"cores": True}, "knobs.cores is True"),
        ({"core": 4}, "knobs.core is not a known field"),
        ({"buffer_bytes": 32}, "knobs.buffer_bytes is 32"),
    ],
)
def test_illegal_knobs_name_their_cause(knobs, message):
    with pytest.raises(Refused, match=message):
        copy(dst={"size": [4096, 512], "stride": [2048, 2]}).plan(knobs)


@settings(max_examples=150)
@given(
    view_copies(),
    st.integers(1, 72),
    st.integers(1, 253952) | st.integers(131000, 131400) | st.integers(1, 300),
)
def test_candidates_keep_within_any_caps(fields, cores, ub_bytes):
    workload = copy(**fields, cores=cores, ub_bytes=ub_bytes)
    try:
        candidates = workload.candidates()
    except Refused as refusal:
        assert "ub_bytes leaves" in str(refusal) and ub_bytes < 131072 + 64
        return
    for plan in candidates:
        assert plan.tiling.block_dim <= cores
        assert check(workload, plan.tiling) == []
        assert workload.plan(plan.knobs).tiling == plan.tiling


@pytest.mark.parametrize("src", [{}, {"stride": [2]}], ids=["pure", "row"])
def test_a_cap_that_the_vendors_halves_would_overrun_is_repaired(src):
    workload = copy(dst={"size": [1 << 22]}, src=src, ub_bytes=100_000)
    plan = workload.plan()
    assert plan.repaired and sum(plan.ub.values()) == 99_968
    assert emulate(workload, plan.tiling) == []


def test_simt_is_not_proposed_without_room_for_its_cache():
    workload = copy(dst={"size": [500, 20], "stride": [64, 1]}, ub_bytes=20_000)
    assert {plan.knobs.template for plan in workload.candidates()} == {"pure"}
