"""Which calls of PyTorch move data, and how many bytes."""

import re
from collections.abc import Iterator
from math import prod
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from tilewright.client.lowering import Arguments, Operator, name_of

# Views that their schemas do not declare, and allocations.
_FREE = re.compile(r"_unsafe_view|unsafe_split.*|(new_)?empty.*|set|resize.*|prim::.*")
_MATRIX_PRODUCT = re.compile(
    r"(add|badd)?b?mm|(add)?mv|v?dot|.*_mm(_v2)?|.*matmul.*|(mkldnn_)?linear(_backward.*)?|.*attention.*|.*conv(olution|\dd).*"
)
# These take only the size or type of their first tensor, or overwrite it.
_UNREAD = re.compile(r"copy|fill|zero|normal|uniform|random|.*_like|new_.*")
# These touch as much of their first tensor as they have indices for.
_INDEXED = re.compile(r"embedding|gather|take|_?index.*|scatter.*|put")


def moves_data(operator: Operator) -> bool:
    """False for views, allocations and matrix products, among which are convolutions and attention."""
    name = name_of(operator)
    if operator.is_view or torch.Tag.inplace_view in operator.tags or _FREE.fullmatch(name):
        return False
    return not _MATRIX_PRODUCT.fullmatch(name)


def mutated(operator: Operator, given: Arguments) -> list[Tensor]:
    names = [it.name for it in operator._schema.arguments if it.alias_info and it.alias_info.is_write]
    return list(_tensors([given[name] for name in names]))


def moved_bytes(operator: Operator, given: Arguments, result: Any) -> int:
    """The least that a kernel must read and write."""
    name, in_place = name_of(operator), mutated(operator, given)
    outs = {it.name for it in operator._schema.arguments if it.is_out}
    read = [_nbytes(it) for it in _tensors([value for key, value in given.items() if key not in outs])]
    written = sum(map(_nbytes, {id(it): it for it in (*in_place, *_tensors(result))}.values()))
    if read and _UNREAD.fullmatch(name):
        read[0] = 0
    elif len(read) > 1 and _INDEXED.fullmatch(name):
        written = min(written, max(read[1:])) if in_place and not outs else written
        read[0] = min(read[0], written)
    return sum(read) + written


def _tensors(tree: Any) -> Iterator[Tensor]:
    return (leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor))


def _nbytes(tensor: Tensor) -> int:
    """An axis that broadcasts is read once."""
    if tensor.layout != torch.strided or tensor.is_nested:
        return tensor.numel() * tensor.element_size()
    sizes = zip(tensor.shape, tensor.stride(), strict=True)
    return prod(size if stride else min(size, 1) for size, stride in sizes) * tensor.element_size()
