"""torch_npu in the child: tensors on our buffers, and its calls captured as graphs."""

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from tilewright.kernels.npu.calls import Call
from tilewright.kernels.npu.context import Context
from tilewright.kernels.npu.stock import StockCall, StockMaker, call_into_buffers
from tilewright.kernels.npu.timing import Captured
from tilewright.tiling.dtypes import BITS
from tilewright.tiling.errors import Refused
from tilewright.tiling.tensors import Tensor


class PyTorch:
    """It is a `Recorder`, so its calls are timed by the same code and events as our kernels."""

    def __init__(self, context: Context) -> None:
        if not find_spec("torch_npu"):
            raise Refused("torch_npu is not installed on the worker")
        # It refuses to capture under the other settings, and none changes what the device runs.
        os.environ.update(TASK_QUEUE_ENABLE="1", ASCEND_LAUNCH_BLOCKING="0")
        self._torch, self._torch_npu = import_module("torch"), import_module("torch_npu")
        self._context, self._npu = context, self._torch_npu.npu
        self.version = str(self._torch_npu.__version__)
        self._device = self._torch.device("npu", context.info.index)
        self._npu.set_device(self._device)
        self._stream = self._npu.Stream()
        self._npu.set_stream(self._stream)
        self._torch.set_grad_enabled(False)
        context.limit_kernels()  # torch_npu has set its own limit
        self.calls: list[StockCall] = []  # one for each set of buffers

    @property
    def stream(self) -> int:
        """Reading it waits until torch_npu's queue has put all its work there."""
        return int(self._stream.npu_stream)

    def stage(
        self, make: StockMaker, tensors: Mapping[str, Tensor], sets: Sequence[Mapping[str, int]]
    ) -> None:
        self.calls = [
            make({name: self._tensor(tensor, addresses[name]) for name, tensor in tensors.items()})
            for addresses in sets
        ]

    def launch(self) -> None:
        """Once, with its results brought into the first set of buffers."""
        call_into_buffers(self.calls[0])
        self._context.wait(self.stream)

    def capture(self, calls: Sequence[Call]) -> Captured:
        graph = self._npu.NPUGraph()
        with self._npu.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            # A result's memory is used again only by the same call, as our kernels' outputs are.
            results: dict[Call, object] = {}
            for call in calls:
                results.pop(call, None)
                results[call] = call()
        return Captured(graph.replay, graph.reset)

    def release(self) -> None:
        """Gives back the memory that it holds in reserve, which the next workload may need."""
        self.calls = []
        self._npu.empty_cache()

    def _tensor(self, tensor: Tensor, address: int) -> Any:
        """A type that PyTorch lacks comes as bytes, as torch_npu takes it. A 4-bit tensor comes flat."""
        dtype = getattr(self._torch, tensor.dtype, self._torch.uint8)
        shape = tensor.shape if BITS[tensor.dtype] >= 8 else (tensor.elements,)
        if not tensor.nbytes:
            return self._torch.empty(shape, dtype=dtype, device=self._device)
        storage = self._torch_npu._C._construct_storage_from_data_pointer(
            address, self._device, tensor.nbytes
        )
        flat = self._torch.empty(0, dtype=dtype, device=self._device)
        return flat.set_(storage, 0, (tensor.elements,), (1,)).view(shape)
