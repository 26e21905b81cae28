"""A workload's test input, and the judgement of what a launch makes of it, on a CPU or an NPU alike."""

import zlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilewright.kernels.arrays import numpy_dtype, same, unsigned
from tilewright.kernels.semantics import Bits, Read, tensors_of
from tilewright.kernels.tables import random_tables, reader
from tilewright.tiling.errors import Mistake
from tilewright.tiling.op import SampledReference, WholeReference
from tilewright.tiling.tensors import Tensor
from tilewright.tiling.workloads import Workload

_CHUNK = 1 << 20  # elements
_INTEGER_INPUT = 8  # random integers stay below it, since they are often indices or counts


class Difference(NamedTuple):
    text: str
    by_tolerance: bool  # another tolerance could accept it
    element: int | None = None  # of the flat tensor


class Case:
    """Tensors are flat here, and come in parts, so that only the expected outputs need be held whole."""

    def __init__(self, workload: Workload, seed: int = 0) -> None:
        self._workload, self._seed, self._reference = workload, seed, workload.op.reference
        self.tensors = tensors_of(workload)
        self.outputs = [name for name, tensor in self.tensors.items() if tensor.is_written]
        self._adopted: dict[str, Bits] = {}

    @property
    def awaits_default(self) -> bool:
        """Whether the op has no reference, and `adopt` has yet to get the default tiling's outputs."""
        return self._reference is None and len(self._adopted) < len(self.outputs)

    def adopt(self, outputs: Mapping[str, NDArray[Any]]) -> None:
        self._adopted = {name: _bits(outputs[name], self.tensors[name]).copy() for name in self.outputs}

    def parts(self, name: str) -> Iterator[slice]:
        elements = self.tensors[name].elements
        return (slice(start, min(start + _CHUNK, elements)) for start in range(0, elements, _CHUNK))

    def before(self, name: str, part: slice = slice(None)) -> Bits:
        """What it holds at the launch. An element that the launch must write starts wrong."""
        tensor = self.tensors[name]
        if isinstance(self._reference, SampledReference):
            if not tensor.is_written:
                return self._read(name, np.arange(*part.indices(tensor.elements)))
            inside, wanted = self._sampled
            return np.where(inside[part], ~wanted[part], wanted[part])
        if tensor.role != "out":
            return _bits(self._inputs[name], tensor)[part]
        # As a float it is a NaN. With no reference it is alike for every tiling, so gaps compare equal.
        poison: Bits = ~np.zeros(len(range(*part.indices(tensor.elements))), unsigned(tensor.width))
        if self._reference is None:
            return poison
        return np.where(same(tensor, poison, self._wanted(name)[part]), poison >> 2, poison)

    def difference(self, name: str, got: NDArray[Any], part: slice = slice(None)) -> Difference | None:
        """The first wrong element of this part of an output. `got` may be its bytes."""
        tensor, start = self.tensors[name], part.start or 0
        got, wanted = _bits(got, tensor), self._wanted(name)[part]
        inside = self._sampled[0][part] if isinstance(self._reference, SampledReference) else None
        for at in range(0, len(got), _CHUNK):
            some = slice(at, at + _CHUNK)
            if np.array_equal(got[some], wanted[some]):
                continue
            right = same(tensor, got[some], wanted[some])
            if inside is not None:
                right = np.where(inside[some], right, got[some] == wanted[some])
            if not right.all():
                first = at + int(right.argmin())
                is_result = inside is None or inside[first]
                return self._describe(name, start + first, got[first:][:1], wanted[first:][:1], is_result)
        return None

    def _describe(self, name: str, element: int, got: Bits, wanted: Bits, is_result: bool) -> Difference:
        tensor = self.tensors[name]
        if isinstance(self._reference, SampledReference) or tensor.tolerance is None:
            what = "NumPy has" if is_result else "it is no part of the result, and was"
            return Difference(
                f"element {element} of {name} is {got[0]:#x}, but {what} {wanted[0]:#x}", False, element
            )
        index = [int(axis) for axis in np.unravel_index(element, tensor.shape)]
        ours, theirs = (bits.view(numpy_dtype(tensor.dtype))[0] for bits in (got, wanted))
        judge = "the reference" if self._reference else "the default tiling"
        rtol, atol = tensor.tolerance
        return Difference(
            f"{name}{index} is {ours!s}, but {judge} has {theirs!s} (rtol {rtol:g}, atol {atol:g})",
            True,
            element,
        )

    def _wanted(self, name: str) -> Bits:
        if isinstance(self._reference, SampledReference):
            return self._sampled[1]
        return (self._computed if self._reference else self._adopted)[name]

    @cached_property
    def _read(self) -> Read:
        return reader(self._workload, random_tables(self._workload, self._seed))

    @cached_property
    def _sampled(self) -> tuple[NDArray[np.bool_], Bits]:
        """Which elements of the output are written, and all that it must hold afterwards."""
        assert isinstance(self._reference, SampledReference)
        [name] = self.outputs
        tensor = self.tensors[name]
        inside, wanted = np.empty(tensor.elements, bool), np.empty(tensor.elements, unsigned(tensor.width))
        for part in self.parts(name):
            offsets = np.arange(part.start, part.stop)
            inside[part], values = self._reference.compute(self._workload.request, self._read, offsets)
            wanted[part] = np.where(inside[part], values, self._read(name, offsets))
        return inside, wanted

    @cached_property
    def _inputs(self) -> dict[str, NDArray[Any]]:
        readable = {name: tensor for name, tensor in self.tensors.items() if tensor.role != "out"}
        return {name: self._input(name, tensor) for name, tensor in readable.items()}

    def _input(self, name: str, tensor: Tensor) -> NDArray[Any]:
        random = np.random.default_rng([self._seed, zlib.crc32(name.encode())])
        if tensor.data is None:
            return _random(random, tensor)
        return self._shaped(tensor.data(random) if callable(tensor.data) else tensor.data, name, "data")

    @cached_property
    def _computed(self) -> dict[str, Bits]:
        assert isinstance(self._reference, WholeReference)
        # Copies, since a reference may well change an `InOut` tensor in place.
        inputs = {name: array.copy() for name, array in self._inputs.items()}
        outputs = self._reference.compute(self._workload.request, inputs)
        return {
            name: _bits(self._shaped(outputs[name], name, "the reference"), self.tensors[name])
            for name in self.outputs
        }

    def _shaped(self, values: Any, name: str, what: str) -> NDArray[Any]:
        tensor = self.tensors[name]
        try:
            with np.errstate(all="ignore"):
                array = np.asarray(values).astype(numpy_dtype(tensor.dtype), copy=False)
            if array.size == tensor.elements and array.squeeze().ndim <= 1:
                array = array.reshape(tensor.shape)
            return np.ascontiguousarray(np.broadcast_to(array, tensor.shape)).reshape(tensor.shape)
        except (TypeError, ValueError) as error:
            raise Mistake(
                f"{self._workload.op.origin}: {what} gives no {tensor.dtype} array of the shape "
                f"{list(tensor.shape)} for {name}: {error}"
            ) from None


def _bits(array: NDArray[Any], tensor: Tensor) -> Bits:
    return array.reshape(-1).view(unsigned(tensor.width))


def _random(random: np.random.Generator, tensor: Tensor) -> NDArray[Any]:
    """Floats lie from -1 to 1."""
    values: NDArray[Any]
    if "float" in tensor.dtype:
        values = random.random(tensor.shape, np.float32) * 2 - 1
    else:
        values = random.integers(0, 2 if tensor.dtype == "bool" else _INTEGER_INPUT, tensor.shape, np.uint8)
    return np.asarray(values).astype(numpy_dtype(tensor.dtype), copy=False)
