"""Capture the workloads of a PyTorch program."""

from collections.abc import Iterator
from contextlib import contextmanager

from tilewright.client.workloads import Workloads
from tilewright.tiling.errors import Refused


@contextmanager
def capture() -> Iterator[Workloads]:
    """Record the calls that PyTorch runs in this thread: as workloads where an op expresses them."""
    try:
        from tilewright.client.torch_modes import recording
    except ModuleNotFoundError as error:
        raise Refused(f"capture needs PyTorch ({error}): install tilewright[torch]") from None
    workloads = Workloads()
    with recording(workloads):
        yield workloads
