"""Each way to declare tiling data, run through the generated wrapper."""

import numpy as np
import pytest

from support.projects import EXAMPLE, PROBE, edited, keyed, norm_body, probe, tensor
from tilewright.kernels.cpu.checker import Checker
from tilewright.kernels.device import Timing
from tilewright.kernels.npu.device import Npu
from tilewright.ops import load
from tilewright.tiling.workloads import parse_workload

ROUNDED_DOWN = ("op_host/residual_rms_norm.cpp", "CeilDiv(rows, rowsPerCore)", "rows / rowsPerCore")


def output(workload, dtype, **knobs):
    with Checker(workload) as checker:
        verdict = checker.check(workload.plan(knobs).tiling)
        assert verdict.ok, verdict[:3]
        return checker.outputs["y"].view(dtype).tolist()


def test_the_kernel_sees_the_hosts_fields_its_macros_and_the_workspace_past_the_systems():
    workload = probe([tensor([4], "float16")], copy=True, axes=[-3], scale=0.25)
    assert output(workload, np.float32) == [-1, 48, -3, 196352, 0.25, 21, 1, 16 << 20]


@pytest.mark.parametrize("condition", ["{}", "#if __NPU_ARCH__ == 3510\n{}\n#endif"])
def test_a_kernel_may_register_its_own_copy_of_the_hosts_struct(tmp_path, condition):
    own = """struct Told { uint8_t calls; uint32_t cores; uint16_t arch, spare[3]; };
    struct ProbeData { int8_t flag; alignas(8) Told told; int16_t sizes[3]; uint64_t ub; float scale; };"""
    own = condition.format(own) + "\nextern"
    registering = condition.format("REGISTER_TILING_DEFAULT(ProbeData);") + "\nGET_TILING_DATA("
    kernel = "op_kernel/probe.cpp"
    load(edited(PROBE, tmp_path, (kernel, "extern", own), (kernel, "GET_TILING_DATA(", registering)))
    body = {"op": "probe", "inputs": [tensor([4])], "outputs": [tensor([8])]}
    assert output(parse_workload(body, soc="Ascend910B2"), np.float32)[1:4:2] == [48, 196352]


@pytest.mark.parametrize(
    ("fields", "written"),
    [
        ({"dtype": "float16", "step": 20}, 4220),
        ({"step": 2, "wide": True}, 5402),
        ({"op": "plain_kv", "step": 0}, 8),
        ({"op": "plain_kv", "step": 0, "wide": True}, 9),
    ],
)
def test_the_key_chooses_the_template_arguments_and_the_struct(fields, written):
    assert output(keyed(**fields), np.int32) == [written]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_candidate_of_the_example_agrees_with_its_reference(dtype):
    load(EXAMPLE.with_suffix(".py"))
    workload = parse_workload(norm_body((5, 7, 272), dtype))
    plans = workload.candidates()
    assert len(plans) > 10
    with Checker(workload) as checker:
        assert [checker.check(plan.tiling)[:3] for plan in plans] == [((), (), None)] * len(plans)


def test_a_function_that_is_wrong_when_told_of_other_cores_fails_against_its_default(tmp_path):
    load(edited(EXAMPLE, tmp_path, ROUNDED_DOWN))
    workload = parse_workload(norm_body())
    with Checker(workload) as checker:
        assert checker.check(workload.plan({"cores": 8}).tiling).ok
        [problem] = checker.check(workload.plan({"cores": 12}).tiling).problems[:1]
    assert "nothing writes element 15360 of y" in problem.text


def test_an_npu_times_a_candidate_and_rejects_one_that_differs_from_the_default(standin, tmp_path):
    load(edited(EXAMPLE, tmp_path / "mine", ROUNDED_DOWN))
    standin("Ascend910B2", cann_version="9.1.0", devices=1)
    workload = parse_workload(norm_body())
    with Npu(0) as npu:
        right, wrong = (npu.measure(workload, workload.plan({"cores": it}).tiling, "warm") for it in (8, 12))
    assert isinstance(right, Timing), right
    assert "y[60, 0]" in wrong.reason
