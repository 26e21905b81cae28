import itertools
import json
import random

import pytest

from support.exports import made_up_result
from support.header import call_for, elsewhere, printed_for, run_calls
from support.vectors import OP_NAMES, ROOT
from tilewright.client import Offline, Refused
from tilewright.formats.export import export
from tilewright.kernels.check import check, require_safe
from tilewright.tiling.patches import unpatch
from tilewright.tiling.workloads import parse_workload

SOC = "Ascend950PR_9599"


def header_of(results, use=None, cache=None, verify=require_safe, bars=()):
    return "".join(export(results, "header", use, cache, verify=verify, bars=bars))


def write(src_offset=0, dst_offset=0, rows=16, **fields):
    return {
        "op": "view_copy",
        "soc": SOC,
        "dtype": "float16",
        **fields,
        "dst": {"size": [8, 1, rows, 128], "stride": [262144, 7, 128, 1], "offset": dst_offset},
        "src": {"stride": [128, 0, 1024, 1], "offset": src_offset},
    }


def examples(draw):
    for path in sorted(ROOT.glob("examples/**/*.jsonl")):
        lines = path.read_text().splitlines()
        yield from map(json.loads, draw.sample(lines, min(len(lines), 16)))
    for shape, mask in itertools.product(
        [[2, 3, 1, 4, 40]], itertools.product((1, 2), (1, 3), [1], (1, 4), (40, 64))
    ):
        yield {
            "op": "select_with_bytes_mask",
            "dtype": "float32",
            "shape": shape,
            "mask_shape": mask,
            "scalar": 1,
        }
    yield {"op": "select_with_bytes_mask", "dtype": "int64", "shape": [5, 1], "mask_shape": [1], "scalar": 1}
    yield {"op": "circular_pad", "dtype": "float16", "shape": [64], "pad": [0, 3]}
    yield {"op": "circular_pad", "dtype": "float32", "shape": [2, 3, 8, 16], "pad": [1, -2, 3, 0, 0, 0]}
    for pad in ([1, 2], [0, 0, 1, -1], [1, 0, 0, 0, 0, 2], [0, 0, 0, 0, 0, 0, 1, 1], []):
        yield {"op": "pad", "dtype": "float16", "shape": [2, 3, 4, 16], "pad": pad, "value": -1.5}
    for mode in ("reflect", "replicate"):
        yield {"op": "pad", "dtype": "int64", "shape": [3, 5, 8], "pad": [2, 1, 1, 0], "mode": mode}
    yield {"op": "concat", "dtype": "int8", "shapes": [[4, 3, 8], [0], [4, 5, 8]], "axis": 1}
    yield {
        "op": "concat",
        "dtype": "float32",
        "shapes": [[2, 1 + size % 3] for size in range(120)],
        "axis": -1,
    }
    yield {"op": "view_copy", "dtype": "int8", "dst": {"size": [], "stride": []}, "src": {"stride": []}}


def test_every_op_answers_as_the_service_does_at_other_offsets_and_scalars(tmp_path):
    draw, results, asked = random.Random(0), {}, []
    targets = itertools.cycle(
        [(SOC, "cann"), ("Ascend910B2", "tilewright"), ("Ascend910B2", "cann"), (SOC, "tilewright")]
    )
    for request in examples(draw):
        for soc, kernel in itertools.islice(targets, 3):
            fields = {**request, "soc": soc, "kernel": kernel}
            try:
                winner = draw.choice((workload := parse_workload(fields)).candidates())
                require_safe(workload, winner)
            except Refused:
                continue
            results[workload.key] = made_up_result(fields, winner.knobs)
            asked += [fields, elsewhere(fields, draw)]
            break
    service = Offline("".join(export(results.values(), "jsonl", verify=require_safe)).encode())
    answers = service.batch(asked)
    assert {answer["op"] for answer in answers} == set(OP_NAMES)
    assert {answer["source"] for answer in answers[::2]} == {"measured"}
    found = run_calls(tmp_path, header_of(results.values()), map(call_for, asked))
    assert found == list(map(printed_for, answers))


def test_a_patched_plan_is_the_plan_of_its_request_and_is_safe():
    """The header and the service both rely on it, and check only the plan that they patch."""
    draw, compared = random.Random(1), set()
    for request, kernel, soc in itertools.product(examples(draw), ("cann", "tilewright"), (SOC, "910B2")):
        fields = {**request, "soc": soc, "kernel": kernel}
        try:
            first = parse_workload(fields)
            knobs = first.plan(
                draw.choice([None, *first.kernel.proposals(first.request, first.platform)])
            ).knobs
            require_safe(first, plan := first.plan(knobs))
        except Refused:
            continue
        second = parse_workload(elsewhere(fields, draw))
        assert second.key == first.key
        if moved := unpatch(first, plan).patched(second.request.free_values()):
            assert moved == second.plan(knobs)
            assert check(second, moved.tiling) == []
            compared.add(first.op.name)
    assert compared == set(OP_NAMES)


def test_a_remembered_winner_is_not_served_for_a_dtype_that_its_kernel_lacks():
    result = made_up_result(write(dtype="int64"), {"cores": 3})
    offline = Offline("".join(export([result], "jsonl", verify=require_safe)).encode())
    assert offline.tile(write(dtype="int64"))["block_dim"] == 3
    with pytest.raises(Refused, match="unsupported dtype 'float64'"):
        offline.tile(write(dtype="float64"))


def test_finalists_are_tried_in_order_until_the_offsets_divide(tmp_path):
    result = made_up_result(write(8, 4096), {"widen": 4}, {"widen": 2, "cores": 3})
    asked = [write(40, 12), write(2, 4), write(4, 6), write(1, 0), write(0, 3)]
    answers = Offline("".join(export([result], "jsonl", verify=require_safe)).encode()).batch(asked)
    assert [answer["knobs"].get("widen") for answer in answers] == [4, 2, 2, None, None]
    found = run_calls(tmp_path, header_of([result]), map(call_for, asked))
    assert found == list(map(printed_for, answers))


def test_what_was_not_swept_is_a_miss(tmp_path):
    clamp = {"op": "clamp", "soc": SOC, "dtype": "float16", "shape": [4096], "min": 0}
    results = [
        made_up_result(write(), {"cores": 3}),
        made_up_result(write(rows=8, cores=24), {"cores": 3}),
        made_up_result(write(rows=4, dtype="int64"), {"narrow": True}),
        made_up_result(clamp, {"cores": 2}),
    ]
    hit, doubled = call_for(write(dst_offset=77)), call_for(write(dst_offset=77, rows=4, dtype="int64"))
    hits = [
        hit,
        doubled,
        call_for(write(rows=8, cores=24)),
        call_for(write(cores=72, dtype="int16")),
        call_for(clamp),
    ]
    hits.append(f'Find("clamp", {{"tilewright", "{SOC}"}}, {{9, 4096, 1, 0}}, {{{{"min", 0}}}}, launch)')
    changes = [{"rows": 15}, {"rows": 8}, {"dtype": "float32"}, {"cores": 24}, {"ub_bytes": 200_000}]
    misses = [
        *(call_for(write(**change)) for change in changes),
        *(hit.replace(*change) for change in [("9599", "9589"), ("cann", "tilewright"), ("77", "-2")]),
        hit.replace("{8, 1, 16, 128}", "{8, 1, 16}"),
        call_for(clamp).replace("{4096}", "{4096" + ", 1" * 200 + "}"),
        doubled.replace("77", "INT64_MAX"),  # twice that does not fit its member
        hits[-1].replace('{{"min", 0}}', "{}"),
        call_for(clamp).replace("kScalar, 0u", "kScalar, Bits(1.0f)"),
        call_for(clamp).replace("{4096}", "{-64, -64}"),
        call_for(clamp).replace("{4096}", "{4096, 4294967296, 4294967296}"),
    ]
    found = run_calls(tmp_path, header_of(results), hits + misses)
    assert [line is not None for line in found] == [True] * len(hits) + [False] * len(misses)


def test_an_empty_header_links_beside_another_export(tmp_path):
    (tmp_path / "other.h").write_text(header_of([made_up_result(write(), {"cores": 3})]))
    (tmp_path / "other.cpp").write_text(
        '#include "other.h"\nusing namespace tilewright;\n'
        f"bool Other(Launch& launch) {{ return {call_for(write())}; }}"
    )
    header = header_of([]) + "bool Other(tilewright::Launch&);\n"
    found = run_calls(tmp_path, header, [call_for(write()), "Other(launch)"], "other.cpp")
    assert [line is not None for line in found] == [False, True]


def refuse(workload, plan):
    raise Refused("unsafe")


WINNER = made_up_result(write(name='*/ "\n#error'), {"cores": 3})
SIMULATED = made_up_result(write(), {"cores": 3}, device="sim")
STALE = WINNER.model_copy(update={"finalists": (WINNER.finalists[0].model_copy(update={"digest": "0"}),)})


@pytest.mark.parametrize(
    ("results", "options", "held"),
    [
        ([WINNER], {}, True),
        ([SIMULATED], {}, False),
        ([SIMULATED], {"use": "best"}, True),
        ([SIMULATED, made_up_result(write())], {"use": "best"}, False),  # the NPU disproved it
        ([WINNER], {"cache": "cold"}, False),
        ([made_up_result(write(), {"cores": 3}, kernel_version="old")], {}, False),
        ([STALE], {}, False),
        ([WINNER], {"verify": refuse}, False),
    ],
)
def test_a_header_holds_only_what_the_service_would_serve(results, options, held):
    header = header_of(results, **options)
    assert (WINNER.key in header) == held
    assert "#error" not in header
