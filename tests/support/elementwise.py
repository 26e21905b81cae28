"""Hold an element-wise op's core program and its source against plain NumPy."""

import ml_dtypes
import numpy as np
from hypothesis import reject
from hypothesis import strategies as st

from support.double import assert_source_is_right, run_source
from support.programs import execute
from tilewright.kernels.emulator import emulate
from tilewright.kernels.semantics import program_of, tensors_of
from tilewright.kernels.tables import random_tables
from tilewright.tiling.errors import Refused

SOC_OF = {"910B": "Ascend910B2", "910_93": "Ascend910_9372", "950": "Ascend950PR_9599"}


shapes = st.builds(
    lambda leading, columns: [*leading, columns],
    st.lists(st.integers(1, 7), max_size=3),
    st.sampled_from([1, 8, 48, 49, 200, 333]) | st.integers(1, 70),
)


@st.composite
def broadcasting_to(draw, shape):
    return [draw(st.sampled_from([size, 1])) for size in shape][draw(st.integers(0, 1)) :]


def numpy_type(dtype):
    return np.dtype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


def random_inputs(workload):
    tables = random_tables(workload, seed=7)
    return {name: np.resize(tables[name], tensor.nbytes) for name, tensor in tensors_of(workload).items()}


def results(workload, tiling, inputs):
    """The bytes of y from the core program, then from the source."""
    emulated, compiled = ({**inputs, "y": inputs["y"].copy()} for _ in range(2))
    execute(program_of(workload, tiling), emulated, "y")
    run_source(workload, tiling, compiled)
    return emulated["y"], compiled["y"]


def assert_launch_is_right(workload, plan):
    assert emulate(workload, plan.tiling) == []
    assert_source_is_right(workload, plan.tiling)
    assert workload.plan(plan.knobs).tiling == plan.tiling
    assert sum(plan.ub.values()) == program_of(workload, plan.tiling).ub_bytes
    assert plan.core_tasks == program_of(workload, plan.tiling).phases[0].core_tasks


def draw_plan(data, workload, **most):
    """A proposal, or any legal mix of default knobs and knobs up to `most`."""
    if data.draw(st.integers(0, 3)) == 3:
        return data.draw(st.sampled_from(workload.candidates()))
    limits = {"cores": 5, "buffers": 4, **most}
    knobs = data.draw(
        st.fixed_dictionaries({}, optional={name: st.integers(1, top) for name, top in limits.items()})
    )
    try:
        return workload.plan(knobs)
    except Refused:
        reject()


def patched(workload, plan, free_values):
    """What an exported header makes of this plan for other free values."""
    data = bytearray(plan.tiling.data)
    for patch in workload.kernel.patches(workload.request, plan):
        offset, size, _ = plan.struct.locate(patch.member)
        data[offset : offset + size] = free_values[patch.value].to_bytes(size, "little")
    return bytes(data)
