"""Random bits for tensors of any size: each repeats a small table."""

import zlib
from collections.abc import Mapping
from functools import lru_cache
from string import digits

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.arrays import unsigned
from tilewright.kernels.semantics import Bits, Offsets, Read, tensors_of
from tilewright.tiling.workloads import Workload

# A prime count of 8-byte words, so that no tensor's strides fall in step with the repeats.
_TABLE_WORDS = 65521
_NUMBER_WORDS = 97


def read_table(table: NDArray[np.uint8], width: int, offsets: Offsets) -> Bits:
    """Elements of a tensor that repeats `table` for ever."""
    elements = table[: len(table) // width * width].view(unsigned(width))
    return elements.take(offsets - offsets // len(elements) * len(elements))


def random_tables(workload: Workload, seed: int) -> dict[str, NDArray[np.uint8]]:
    """Random contents for each tensor, which repeats its table as `numpy.resize` would."""
    tables = {}
    for name, tensor in tensors_of(workload).items():
        # Hundreds of numbered inputs share a table, in which each starts further on.
        stem = name.rstrip(digits)
        start = int(name.removeprefix(stem) or 0) * _NUMBER_WORDS % (_TABLE_WORDS // 2) * 8
        tables[name] = _table(stem, seed, tensor.width, tensor.special)[start:]
    return tables


def reader(workload: Workload, tables: Mapping[str, NDArray[np.uint8]]) -> Read:
    tensors = tensors_of(workload)

    def read(name: str, offsets: Offsets) -> Bits:
        return read_table(tables[name], tensors[name].width, offsets)

    return read


@lru_cache(maxsize=32)
def _table(name: str, seed: int, width: int, special: tuple[int, ...]) -> NDArray[np.uint8]:
    random = np.random.default_rng([seed, zlib.crc32(name.encode())])
    elements = random.integers(0, 1 << 64, _TABLE_WORDS, np.uint64).view(unsigned(width))
    if special:
        chosen = random.random(len(elements)) < 0.5
        elements[chosen] = random.choice(np.array(special, elements.dtype), np.count_nonzero(chosen))
    elements.flags.writeable = False
    return elements.view(np.uint8)
