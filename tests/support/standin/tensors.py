"""Tensors on the stand-in, for a process that has torch_npu."""

import torch
import torch_npu
from torch.utils._pytree import tree_map_only

from support.launches import export_of, winning
from tilewright.client import capture, use_winners

FRACTAL_NZ = 29


def in_private_format(like):
    """Its values are undefined."""
    torch.npu.config.allow_internal_format = True
    try:
        return torch_npu.empty_with_format(like.shape, dtype=like.dtype, device="npu", acl_format=FRACTAL_NZ)
    finally:
        torch.npu.config.allow_internal_format = False


def to_npu(values):
    """Each tensor keeps its strides and its offset."""

    def move(tensor):
        whole = torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage()).npu()
        return whole.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())

    return tree_map_only(torch.Tensor, move, values)


def observed(values):
    """All that a program can tell of each tensor, with every byte of its storage."""

    def describe(tensor):
        whole = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())
        layout = tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset(), tensor.requires_grad
        return str((layout, torch_npu.get_npu_format(tensor))), whole.cpu().numpy().tobytes()

    return tree_map_only(torch.Tensor, describe, values)


def winners_of(program, **options):
    """In which every workload of the program beats the stock call."""
    with capture() as workloads:
        program()
    return use_winners(export_of(*(winning(workload, **options) for workload in workloads)))


def hits_of(program, winners=None):
    """The program must give what it gives on the stock kernels."""
    stock = observed(program())
    with winners or winners_of(program) as winners:
        result = program()
    assert observed(result) == stock
    return winners.hits
