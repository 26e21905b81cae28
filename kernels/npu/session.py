"""The child process, which alone touches the device. It is replaced after any fault.

It knows buffers, binaries and argument blocks, but no op. Of a user's Python it runs only a `stock` method.
"""

import os
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from multiprocessing.connection import Connection

from tilewright.kernels.device import Failure, Timing
from tilewright.kernels.npu.acl import Acl
from tilewright.kernels.npu.buffers import Buffers, Guarded
from tilewright.kernels.npu.calls import Call, Packed
from tilewright.kernels.npu.context import Context, DeviceInfo, count_devices
from tilewright.kernels.npu.errors import BAD_PARAMETER, AclError, Fault
from tilewright.kernels.npu.pytorch import PyTorch
from tilewright.kernels.npu.stock import StockMaker
from tilewright.kernels.npu.timing import RuntimeRecorder, time_calls
from tilewright.kernels.npu.toolkit import Toolkit
from tilewright.tiling.errors import Refused
from tilewright.tiling.tensors import Tensor


class Session:
    """What the parent may ask for."""

    _context: Context
    _buffers: Buffers
    _workspace: Guarded | None = None
    _pytorch: PyTorch | None = None
    _calls: list[Call]  # the staged launch, on each set of buffers

    def __init__(self) -> None:
        self._workload_memory, self._trial_memory = ExitStack(), ExitStack()

    def count(self, toolkit: Toolkit) -> int:
        return count_devices(Acl(toolkit.runtime))

    def open(self, toolkit: Toolkit, index: int, kernel_timeout_s: float) -> DeviceInfo:
        self._context = Context(toolkit, index, kernel_timeout_s)
        return self._context.info

    def allocate(self, sizes: Mapping[str, int], workspace_bytes: int, cycled_bytes: int | None) -> None:
        self._clear()
        self._buffers = Buffers(self._context, sizes, workspace_bytes, cycled_bytes)
        self._workload_memory.callback(self._buffers.close)

    def poison(self, name: str) -> None:
        self._buffers.guarded[name].poison()

    def write(self, name: str, offset: int, data: bytes) -> None:
        self._buffers.guarded[name].write(offset, data)

    def read(self, name: str, offset: int, nbytes: int) -> bytes:
        return self._buffers.guarded[name].read(offset, nbytes)

    def seal(self, names: Sequence[str]) -> None:
        self._buffers.seal(names)

    def spread(self, names: Sequence[str]) -> None:
        self._buffers.spread(names)

    def stage(self, packed: Packed) -> None:
        self._trial_memory.close()
        self._workspace = Guarded(self._context, "the workspace", packed.workspace_bytes, self._trial_memory)
        self._workspace.poison()
        # A slot that names no buffer is never read, but it gets a valid address all the same.
        others = {name: self._workspace.address for _, name in packed.slots}
        loader, stream = self._context.loader, self._context.stream
        self._calls = [loader.prepare(packed, others | buffers, stream) for buffers in self._buffers.sets]

    def launch(self) -> None:
        """Once, on the guarded buffers."""
        try:
            self._calls[0]()
        except AclError as error:
            if error.code in BAD_PARAMETER:  # nothing was launched, so this process can go on
                raise Refused(str(error)) from None
            raise
        self._context.wait()

    def damage(self) -> list[str]:
        return [*self._buffers.damage(), *(self._workspace.breaches() if self._workspace else ())]

    def time(self, give_up_us: float | None) -> Timing | Failure:
        recorder = RuntimeRecorder(self._context)
        return time_calls(self._context, recorder, self._calls, self._buffers.eviction, give_up_us)

    def open_pytorch(self) -> str:
        """Returns the version of torch_npu."""
        self._pytorch = self._pytorch or PyTorch(self._context)
        return self._pytorch.version

    def launch_stock(self, make: StockMaker, tensors: Mapping[str, Tensor]) -> None:
        assert self._pytorch
        self._pytorch.stage(make, tensors, self._buffers.sets)
        self._pytorch.launch()

    def time_stock(self) -> Timing | Failure:
        assert self._pytorch
        return time_calls(self._context, self._pytorch, self._pytorch.calls, self._buffers.eviction, None)

    def close(self) -> None:
        self._clear()
        self._context.close()

    def _clear(self) -> None:
        if self._pytorch:
            self._pytorch.release()
        self._workspace = None
        self._trial_memory.close()
        self._workload_memory.close()
        self._context.loader.close()


def serve(connection: Connection) -> None:
    session = Session()
    while True:
        method, arguments = connection.recv()
        try:
            connection.send(getattr(session, method)(*arguments))
        except (Refused, AclError) as error:
            connection.send(error)
        except Exception as error:  # such as a host that is out of memory
            connection.send(Fault(f"the device's process failed with {type(error).__name__}: {error}"))


def _leave_with_parent() -> None:
    """The parent holds our standard input open. This thread runs even while the runtime hangs."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    try:
        serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError):
        os._exit(1)  # without the runtime's teardown, which can spin for ever
