import json

import numpy as np
import pytest

from support.projects import keyed, probe, tensor
from tilewright.kernels.cases import Case
from tilewright.ops.projects import definition_of
from tilewright.tiling.errors import Refused
from tilewright.tiling.geometry import MAX_GEOMETRY
from tilewright.tiling.registry import find_op
from tilewright.tiling.workloads import parse_workload

X, Y = tensor([4]), tensor([8])


def tensors(workload):
    return workload.op.tensors(workload.request)


def test_the_definition_tells_a_project_from_any_other_op():
    definition = definition_of(probe().op)
    assert definition.op_type == "Probe"
    assert [(it.name, it.is_optional) for it in definition.outputs] == [("y", False), ("x", True)]
    assert probe().kernel.families == ("910B", "950")
    assert definition_of(find_op("clamp")) is None


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"inputs": [None]}, "the input x is required: the inputs of Probe are x, bias, sizes"),
        ({"inputs": [X] * 4}, "there are 4 inputs, but"),
        ({"inputs": [X, tensor([4], "int16")]}, "does not take x float32 in NCHW, bias int16.* It takes: "),
        ({"inputs": [tensor([4], format="NDHWC")]}, "does not take x float32 in NDHWC"),
        ({"inputs": [X, None, tensor([2], "int32")]}, 'reads sizes, so give its "values"'),
        ({"inputs": [X, None, tensor([5000], "int32", values=1)]}, "at most 4096 elements"),
        ({"inputs": [X, None, tensor([1], "int32", values=[1 << 31])]}, "cannot hold 2147483648"),
        ({"inputs": [X, None, tensor([1], "int32", values=0.5)]}, "cannot hold 0.5"),
        ({"inputs": [tensor([4], values=[1])]}, "x has 1 values, but its shape holds 4"),
        ({"inputs": [tensor([4], range=[1, 1])]}, "its second number must be the larger"),
        ({"inputs": [tensor([4], range=[0, 1], values=0)]}, "both a range and values"),
        ({"inputs": [tensor([1 << 30] * 3)]}, "x holds .* bytes"),
        ({"inputs": [tensor([0, 1 << 48, 1 << 48])]}, "x holds .* bytes"),
        ({"outputs": [Y, tensor([5])]}, "x is changed in place"),
        ({"outputs": [tensor([0])]}, "nothing to launch"),
        ({"scale": 1e39}, r"attrs\.scale .* float32"),
        ({"axes": [1.5]}, r"attrs\.axes"),
        ({"axis": 1}, r"attrs\.axis is not a known field"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(fields, cause):
    with pytest.raises(Refused, match=cause):
        probe(**fields).plan()


def test_an_attribute_with_no_default_is_required():
    with pytest.raises(Refused, match=r"attrs\.step is required"):
        keyed()


def test_the_key_holds_all_that_the_tiling_function_sees_and_no_more():
    def sizes(*values):
        return [X, None, tensor([len(values)], "int32", values=values)]

    alike = [probe(), probe(scale=0.5), probe([tensor([4], "fp32", range=[0, 9], format="nchw"), None])]
    assert len({workload.key for workload in alike}) == 1
    different = [
        probe(),
        probe([tensor([4], format="NHWC")]),
        probe([tensor([4], "float16")]),
        probe([tensor([2, 2])]),
        probe([X, X]),
        probe(outputs=[Y, X]),
        *(probe(sizes(*values)) for values in ([1, 2], [1, 3], range(999), [*range(998), 0])),
        *(probe(pairs=pairs) for pairs in ([[1, 2], [3]], [[1], [2], [3]])),
        probe(scale=0.25),
        probe(mode="other"),
        probe(copy=True),
    ]
    assert len({workload.key for workload in different}) == len(different)
    assert max(len(workload.request.geometry()) for workload in different) == MAX_GEOMETRY


def test_a_workload_survives_json():
    workload = probe([tensor([4], range=[0, 2]), None], copy=True, scale=0.1)
    again = parse_workload(json.loads(json.dumps(workload.to_json(), allow_nan=False)))
    assert (again.request, again.key) == (workload.request, workload.key)
    json.dumps(workload.op.request.model_json_schema(), allow_nan=False)


def test_only_the_macros_that_the_kernel_mentions_are_constants_and_an_absent_input_has_one():
    constants = probe([tensor([4], "float16")]).plan().tiling.constants
    assert constants == (("DTYPE_BIAS", "int16_t"), ("ORIG_DTYPE_X", "DT_FLOAT16"))


def test_candidates_share_one_variant():
    workload = probe()
    assert len({workload.kernel.code.variant(plan.tiling, 2201) for plan in workload.candidates()}) == 1


def test_range_and_values_are_the_test_data():
    inputs = [tensor([500], "float16", range=[2, 3]), tensor([500], "int16", range=[-1, 2])]
    case = Case(probe([*inputs, tensor([2], "int32", values=[7, 8])], [tensor([8], values=0.5)]))
    assert 2 <= case.before("x").view(np.float16).min() < case.before("x").view(np.float16).max() <= 3
    assert {*case.before("bias").view(np.int16)} == {-1, 0, 1}
    assert list(case.before("sizes")) == [7, 8]
    assert list(case.before("y").view(np.float32)) == [0.5] * 8


def test_an_output_with_the_name_of_an_input_is_that_input():
    workload = probe(outputs=[Y, X])
    assert {name: it.role for name, it in tensors(workload).items()} == {"x": "inout", "y": "out"}
    assert workload.plan().tiling.arguments[:5] == ("x", None, None, "y", "x")
    assert tensors(probe([tensor([4], in_place=True)]))["x"].role == "inout"


def test_an_output_gets_its_initial_value_only_if_the_tiling_function_asks():
    assert tensors(probe())["y"].role == "out"
    assert list(Case(probe(mode="fill")).before("y").view(np.float32)) == [3] * 8
    with pytest.raises(Refused, match="changes whether the outputs are filled"):
        probe(mode="fill_on_all").plan({"cores": 2})
