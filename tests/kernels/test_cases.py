import numpy as np
import pytest

from support.op_files import op_file
from tilewright.kernels.cases import Case
from tilewright.ops import load
from tilewright.tiling.errors import Mistake
from tilewright.tiling.workloads import parse_workload


def case(folder, tensors, reference=None):
    names = '["y"]' if '"z"' not in tensors else '["y", "z"]'
    body = f"def tensors(self): return {tensors}\ndef launch(self, soc): return Launch(1, {names})\n"
    load(op_file(folder, body + (f"def reference(self, **given): return {reference}" if reference else "")))
    return Case(parse_workload({"op": "mine", "soc": "Ascend910B2"}))


def test_input_is_random_and_finite_unless_given(tmp_path):
    made = case(
        tmp_path,
        '{"a": In(999, "bf16"), "b": In([2, 2], "int64", data=[1.0, 2]), '
        '"y": InOut(3, "int8", data=lambda rng: rng.permutation(3))}',
    )
    a = (made.before("a").astype(np.uint32) << 16).view(np.float32)
    assert np.abs(a).max() <= 1 and len(set(a)) > 100
    assert made.before("b").tolist() == [1, 2, 1, 2]
    assert sorted(made.before("y")) == [0, 1, 2]


def test_each_output_is_judged_within_its_own_tolerance(tmp_path):
    made = case(
        tmp_path, '{"y": Out([2, 2], "fp32"), "z": Out(1, "fp32", atol=0.5)}', '{"y": 1, "z": np.nan}'
    )
    near, far = (np.array([1, 1, value, 1], np.float32) for value in (1.00001, 1.001))
    assert made.difference("y", near) is None
    assert made.difference("y", far).text.startswith("y[1, 0] is 1.001, but the reference has 1.0")
    assert made.difference("z", -np.float32([np.nan])) is None
    assert made.difference("z", np.float32([0])).by_tolerance


@pytest.mark.parametrize(("dtype", "value"), [("fp16", "np.nan"), ("int8", -1), ("fp32", 0), ("uint8", 63)])
def test_an_output_that_is_left_alone_is_wrong(tmp_path, dtype, value):
    made = case(tmp_path, f'{{"y": Out(4, "{dtype}")}}', f'{{"y": {value}}}')
    assert made.difference("y", made.before("y"))


def test_the_last_digit_of_an_int64_counts(tmp_path):
    made = case(tmp_path, '{"y": Out(1, "int64")}', '{"y": 2**62}')
    assert made.difference("y", np.int64([2**62 + 1]))


def test_without_a_reference_the_defaults_output_judges(tmp_path):
    made = case(tmp_path, '{"y": Out(2, "int32")}')
    assert made.awaits_default
    made.adopt({"y": np.int32([1, 2])})
    assert not made.awaits_default
    assert made.difference("y", np.int32([1, 3])).text.startswith("y[1] is 3, but the default tiling has 2")


def test_a_reference_of_another_shape_is_a_mistake(tmp_path):
    with pytest.raises(Mistake, match=r"shape \[2, 3\] for y"):
        case(tmp_path, '{"y": Out([2, 3], "int32")}', '{"y": np.zeros([3, 2])}').before("y")
