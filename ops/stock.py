"""An author's `stock` method, on its way to the device's process, which alone may run it."""

import pickle
import sys
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle  # type: ignore[import-untyped]

from tilewright.kernels.npu.stock import StockCall, StockMaker
from tilewright.ops.blame import Place
from tilewright.tiling.tensors import Tensor


def authors_stock(
    instance: Any, place: Place, tensors: Mapping[str, Tensor], inputs: Collection[str]
) -> StockMaker:
    """The code itself travels, since it may be in a notebook, or in a script that must not run again."""
    module = sys.modules.get(type(instance).__module__)
    with place.blamed():
        if module:
            cloudpickle.register_pickle_by_value(module)
        try:
            method = cloudpickle.dumps(instance.stock)
        finally:
            if module:
                cloudpickle.unregister_pickle_by_value(module)
    outputs = [name for name, tensor in tensors.items() if tensor.is_written]
    return partial(_make, method, place, [*inputs], outputs)


def _make(
    pickled: bytes, place: Place, inputs: list[str], outputs: list[str], tensors: Mapping[str, Any]
) -> StockCall:
    if (folder := str(Path(place.file).parent)) not in sys.path:
        sys.path.append(folder)  # an op file may import its neighbours
    with place.blamed():
        method = pickle.loads(pickled)

    def call() -> list[tuple[Any, Any]]:
        with place.blamed():
            results = method(**{name: tensors.get(name) for name in inputs})
            if not isinstance(results, Mapping) or not results.keys() >= {*outputs}:
                raise TypeError(f"stock must return a dict with the keys {', '.join(outputs)}")
            for name in outputs:
                got, wanted = results[name], tensors[name]
                if (got.dtype, got.device, got.numel()) != (wanted.dtype, wanted.device, wanted.numel()):
                    raise TypeError(
                        f"stock gives {name} as {got.dtype} {list(got.shape)} on {got.device}, "
                        f"but it is {wanted.dtype} {list(wanted.shape)} on {wanted.device}"
                    )
        return [(tensors[name], results[name]) for name in outputs]

    return call
