"""Run the winners inside a PyTorch program."""

import logging
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self, get_args

from tilewright.client.offline import Offline
from tilewright.client.remote import Client, ServiceError
from tilewright.client.workloads import Workloads
from tilewright.formats.files import PathOrContents
from tilewright.tiling.errors import Refused
from tilewright.tiling.results import Cache
from tilewright.tiling.workloads import parse_for_sweep

if TYPE_CHECKING:
    from tilewright.client.overrides import Overrides

# Above what a launch from Python costs, with its wait for torch_npu's queue: benchmarks/pytorch.py.
EAGER_GAIN_US = 40.0

_log = logging.getLogger("tilewright.client")
_in_use: list["Winners"] = []  # at most one, which lives until it is stopped


class Winners:
    """While it is started, every thread runs our kernel for each call where that beat the stock one."""

    def __init__(self, source: PathOrContents | Client, cache: Cache, eager_gain_us: float) -> None:
        self._source, self._cache, self._eager_gain_us = source, cache, eager_gain_us
        self._overrides: Overrides | None = None
        self._started, self._has_warned = ExitStack(), False

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> Self:
        """Reads the source anew, builds the kernels, and counts from 0."""
        if _in_use:
            raise Refused("winners are in use already: stop those first")
        with ExitStack() as stack:
            _in_use.append(self)
            stack.callback(_in_use.clear)
            self._overrides, self._has_warned = None, False
            self._install(stack)
            self._started = stack.pop_all()
        return self

    def stop(self) -> None:
        """A graph that was captured meanwhile keeps our kernels."""
        self._started.close()

    @property
    def hits(self) -> int:
        """The calls that ran our kernel. The replays of a graph do not count."""
        return sum(it.hits for it in self._overrides.operators.values()) if self._overrides else 0

    @property
    def misses(self) -> int:
        """The calls of overridden operators that ran the stock kernel."""
        return sum(it.misses for it in self._overrides.operators.values()) if self._overrides else 0

    @property
    def untuned(self) -> Workloads:
        """The misses that a sweep with `--stock` might turn into hits."""
        workloads = Workloads()
        for workload, calls in self._overrides.untuned() if self._overrides else ():
            workloads.add(workload, calls)
        return workloads

    def send_untuned(self, client: Client | None = None) -> None:
        """Put them on a service's list of what to tune next; by default, on that of the source."""
        if not isinstance(service := client or self._source, Client):
            raise Refused("the source is a file, so give the `Client` of a service")
        if named := [{**it, "kernel": parse_for_sweep(it)[0].kernel.name} for it in self.untuned]:
            service.batch(named, soc=named[0]["soc"], cache=self._cache)  # it lists what is asked for

    def __str__(self) -> str:
        return f"{self.hits} hits, {self.misses} misses, {len(self.untuned)} untuned workloads"

    def _install(self, stack: ExitStack) -> None:
        try:
            from tilewright.client.overrides import Overrides
            from tilewright.client.wins import Wins
            from tilewright.kernels.npu.prepared import the_runtime
            from tilewright.kernels.npu.torch_launch import torch_npu
        except ModuleNotFoundError as error:
            raise Refused(f"use_winners needs PyTorch and torch_npu ({error})") from None
        if isinstance(self._source, Client):
            try:
                offline = Offline(self._source.export(soc=the_runtime().soc().name))
            except (ServiceError, Refused) as error:
                self._give_up(error)
                return
        else:
            offline = Offline(self._source)
        wins = Wins(offline, torch_npu.__version__, self._cache)
        self._overrides = Overrides(wins, self._eager_gain_us, self._give_up)
        if not self._overrides.operators:
            self._give_up(Refused(f"no result beats the stock call on {wins}: tune there with --stock"))
        self._overrides.install(stack)

    def _give_up(self, error: Exception) -> None:
        if not self._has_warned:
            self._has_warned = True
            _log.warning("tilewright leaves calls to the stock kernels: %s", error)


def use_winners(
    source: PathOrContents | Client, *, cache: Cache = "warm", eager_gain_us: float = EAGER_GAIN_US
) -> Winners:
    """A context manager, also with `start` and `stop`. `source` is a `jsonl` export, or a service's client.

    Outside the capture of a graph, a call is replaced only if it gains more than `eager_gain_us`.
    """
    if cache not in get_args(Cache):
        raise Refused(f"cache is {cache!r}: it must be 'warm' or 'cold'")
    return Winners(source, cache, eager_gain_us)
