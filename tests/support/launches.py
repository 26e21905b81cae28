"""Answers to launch, and exports in which they beat the stock call."""

from support.exports import made_up_result, with_stock
from tilewright.formats.records import to_line
from tilewright.tiling.answers import answer
from tilewright.tiling.winners import Preference, choose
from tilewright.tiling.workloads import parse_workload

A2, A5 = "Ascend910B2", "Ascend950PR_9599"
WRITE = {"op": "view_copy", "dtype": "int16", "dst": {"size": [4, 3, 8], "stride": [80, 8, 1], "offset": 40}}


def served(fields, soc, **more):
    workload = parse_workload(fields | more, soc=soc)
    return answer(workload, choose(workload, Preference()))


def winning(workload, *winners, gain_us=100, beaten=True, torch_npu_version=None, **setup):
    """A result, by default for this process's torch_npu on a 910B2, in which the default tiling wins."""
    import torch_npu

    from tilewright.kernels.npu.toolkit import find_toolkit

    setup = {"cann_version": find_toolkit().version} | setup
    result = made_up_result({"soc": A2, "kernel": "tilewright", **workload}, *winners, **setup)
    result = with_stock(result, result.best_us + gain_us, *(*winners, None) * beaten)
    version = {"torch_npu_version": torch_npu_version or torch_npu.__version__}
    return result.model_copy(update={"stock": (result.stock[0].model_copy(update=version),)})


def export_of(*stored):
    return "".join(map(to_line, stored)).encode()
