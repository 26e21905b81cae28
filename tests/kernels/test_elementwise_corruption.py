"""Whatever a struct of select or clamp holds, the emulator rejects it or the source runs it rightly."""

import random

import pytest

from support.double import assert_source_is_right
from tilewright.kernels.emulator import emulate
from tilewright.tiling.workloads import parse_workload

SELECT = {"op": "select_with_bytes_mask", "dtype": "float16", "scalar": 1}
WORKLOADS = [
    {"op": "clamp", "dtype": "int16", "shape": [3001], "min": 3, "max": "tensor"},
    {"op": "clamp", "dtype": "float32", "shape": [301], "max": 2},
    {"op": "clamp", "dtype": "int64", "shape": [9, 40], "min": "tensor", "min_shape": [9, 1], "max": 5},
    {**SELECT, "dtype": "int8", "shape": [3, 20, 256], "mask_shape": [3, 1, 1]},
    {**SELECT, "shape": [3, 9, 48], "mask_shape": [3, 1, 50]},
    {**SELECT, "shape": [3, 9, 40], "mask_shape": [9, 50], "mask_dtype": "int32"},
]


@pytest.mark.parametrize("soc", ["Ascend910B2", "Ascend950PR_9599"])
def test_the_emulator_passes_only_what_the_source_gets_right(soc):
    draw, verdicts = random.Random(0), []
    for _ in range(400):
        workload = parse_workload(draw.choice(WORKLOADS), soc=soc)
        plan = workload.plan({"cores": draw.choice([1, 3])})
        header = [plan.struct.locate(member.name)[:2] for member in plan.struct.members]
        records = [(at, 8) for at in range(plan.struct.header.size, len(plan.tiling.data), 8)]
        offset, size = draw.choice(header + records)
        data = bytearray(plan.tiling.data)
        old = int.from_bytes(data[offset : offset + size], "little")
        new = draw.choice([0, 1, 2, old - 1, old + 1, 2 * old, old + (1 << 32), 1 << 8 * size - 1, -1])
        data[offset : offset + size] = (new % (1 << 8 * size)).to_bytes(size, "little")
        tiling = plan.tiling._replace(data=bytes(data))
        verdicts.append(emulate(workload, tiling) == [])
        if verdicts[-1]:
            assert_source_is_right(workload, tiling)
    assert 20 < sum(verdicts) < 200
