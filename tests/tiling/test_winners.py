import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.exports import made_up_bar
from tilewright.tiling.results import Finalist, Result, Setup
from tilewright.tiling.winners import Barred, Evidence, Preference, choose
from tilewright.tiling.workloads import parse_workload


def write_at(offset):
    dst = {"size": [64, 8], "stride": [4096, 1], "offset": offset}
    return parse_workload({"op": "view_copy", "soc": "Ascend950PR_9599", "dtype": "float16", "dst": dst})


TIMED = write_at(0)


def on_cores(cores, **more):
    return {"split_axis": 0, "ub_factor": 1, "cores": cores, **more}


def result(*knobs, device="sim", cache="warm", **setup):
    plans = [TIMED.plan(choice) for choice in knobs]
    return Result(
        key=TIMED.key,
        workload=TIMED.to_json(),
        setup=Setup(device=device, cache=cache, **{"kernel_version": TIMED.kernel.entry.version, **setup}),
        trials=9,
        default_us=10,
        default_digest=TIMED.plan().tiling.digest(),
        finalists=[
            Finalist(knobs=plan.knobs.model_dump(mode="json"), digest=plan.tiling.digest(), time_us=5 + rank)
            for rank, plan in enumerate(plans)
        ],
    )


def served(results, offset=0, **preference):
    choice = choose(write_at(offset), Preference(**preference), results)
    return choice.source, choice.plan.tiling.block_dim


DEFAULT = ("default", TIMED.plan().tiling.block_dim)


def test_a_measurement_outranks_a_newer_estimate():
    assert served([result(on_cores(8)), result(on_cores(16), device="npu")]) == ("measured", 16)


def test_a_measured_default_disproves_an_estimate():
    assert served([result(on_cores(8)), result(device="npu")]) == ("measured", DEFAULT[1])


def test_use_limits_what_is_served():
    results = [result(on_cores(8))]
    assert served(results) == ("simulated", 8)
    assert served(results, use="measured") == served(results, use="default") == DEFAULT
    assert served(results, knobs=on_cores(32)) == ("knobs", 32)


def test_the_best_finalist_that_is_legal_at_this_offset_is_served():
    wide = on_cores(8, widen=4)
    assert served([result(wide, on_cores(16))], offset=400) == ("simulated", 8)
    assert served([result(wide, on_cores(16))], offset=401) == ("simulated", 16)
    assert served([result(wide)], offset=401) == DEFAULT


def test_set_ups_are_kept_apart():
    assert served([result(on_cores(8), cache="cold")]) == DEFAULT
    assert served([result(on_cores(8), cache="cold")], cache="cold") == ("simulated", 8)
    assert served([result(on_cores(8), kernel_version="another")]) == DEFAULT


@pytest.mark.parametrize(
    ("lower", "higher"),
    [
        ("9.9.0", "9.10.0"),
        ("9.0.0-beta.2", "9.0.0"),
        ("8.5.2", "9.0.0.alpha001"),
        ("9.0.0.alpha001", "9.0.0.beta1"),
    ],
)
def test_the_highest_cann_version_is_served_unless_one_is_named(lower, higher):
    results = [
        result(on_cores(8), device="npu", cann_version=lower),
        result(on_cores(16), device="npu", cann_version=higher),
    ]
    assert served(results) == ("measured", 16)
    assert served(results, cann_version=lower) == ("measured", 8)
    assert served(results, cann_version="8.5.0") == DEFAULT


def test_knobs_that_no_longer_give_the_timed_bytes_are_not_served():
    stored = result(on_cores(8))
    stale = stored.finalists[0].model_copy(update={"digest": "0" * 32})
    assert served([stored.model_copy(update={"finalists": (stale,)})]) == DEFAULT


def test_verified_is_the_strongest_check_of_these_very_bytes():
    def verified(offset=0, verify=None, **preference):
        return choose(write_at(offset), Preference(**preference), results, verify).verified

    results = [result(on_cores(8), on_cores(16)), result(on_cores(8), device="npu", cache="cold")]
    assert verified() == verified(use="default") == verified(knobs=on_cores(8)) == "npu"
    assert verified(knobs=on_cores(16)) == verified(400, lambda workload, plan: None) == "program"
    assert verified(400) is verified(400, use="default") is verified(knobs=on_cores(32)) is None


SOME_KNOBS = st.sampled_from([on_cores(8), on_cores(16), on_cores(16, widen=4), TIMED.plan().knobs.to_json()])
CACHES = st.sampled_from(["warm", "cold"])
VERSIONS = st.sampled_from([None, "8.5.0", "9.0.0"])
OFFSETS = st.sampled_from([0, 4, 400])


@given(
    st.lists(
        st.tuples(st.lists(SOME_KNOBS, max_size=2), st.sampled_from(["sim", "npu"]), CACHES, VERSIONS),
        max_size=3,
    ),
    st.lists(st.tuples(SOME_KNOBS, OFFSETS), min_size=1, max_size=3),
    st.builds(
        Preference,
        use=st.sampled_from(["best", "measured", "default"]),
        knobs=st.none() | SOME_KNOBS,
        cache=CACHES,
        cann_version=VERSIONS,
    ),
    OFFSETS,
)
def test_no_request_gets_a_barred_tiling_and_none_is_refused_without_one(swept, failed, preference, offset):
    results = [
        result(*knobs, device=device, cache=cache, cann_version=cann) for knobs, device, cache, cann in swept
    ]
    bars = [made_up_bar(write_at(at).to_json(), knobs) for knobs, at in failed]
    asked = write_at(offset)
    barred = {asked.plan(knobs).tiling for knobs, _ in failed}
    try:
        assert Evidence(results, bars).choose(asked, preference).plan.tiling not in barred
    except Barred:
        assert asked.plan(preference.knobs).tiling in barred


def test_a_default_that_failed_its_sweep_gives_way_to_what_passed():
    failed = result(on_cores(8)).model_copy(update={"default_us": None})
    assert served([failed], cache="cold") == ("simulated", 8)
    assert choose(TIMED, Preference(cache="cold"), [failed]).best_us is None
    assert served([failed], use="default") == served([failed], use="measured") == DEFAULT
    assert served([failed, result(device="npu", cann_version="9.0.0")], cache="cold") == DEFAULT
