"""Time a launch: captured batches, replayed between two events.

A replay has a fixed cost, and candidates have batches of different lengths. So a sample is a weighted sum
of several batches' times, in which that cost cancels.
"""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from math import ceil, inf
from typing import NamedTuple, Protocol

from tilewright.kernels.device import Failure, Timing
from tilewright.kernels.npu import acl as abi
from tilewright.kernels.npu.acl import RESULT
from tilewright.kernels.npu.buffers import MAX_LAUNCHES
from tilewright.kernels.npu.calls import Call
from tilewright.kernels.npu.context import Context
from tilewright.kernels.npu.errors import NOT_SUPPORTED, AclError

SAMPLES = 7
_BATCH_US = 1000  # of the shorter batch: long enough that the device never waits for the host
_SLOW_LAUNCH_US = 100_000  # beside it, even 100 us for a replay is a thousandth
_WARM_UP_US = 10_000  # raises the clock
_MOST_WARM_UPS = 500
_MOST_SAMPLING_US = 1_000_000  # a slow launch gets fewer samples
_TICK_US = 0.02  # of the coarsest event clock
_HOST_BOUND = 0.8  # the share of a sample above which the device may have been waiting for the host


class Captured(NamedTuple):
    replay: Call
    close: Call


class Recorder(Protocol):
    """Whoever owns the stream that the calls go to."""

    @property
    def stream(self) -> int: ...

    def capture(self, calls: Sequence[Call]) -> Captured | None:
        """None if the runtime cannot capture."""


class RuntimeRecorder:
    def __init__(self, context: Context) -> None:
        self._acl, self.stream = context.acl, context.stream

    def capture(self, calls: Sequence[Call]) -> Captured | None:
        acl = self._acl
        try:
            acl.aclmdlRICaptureBegin(self.stream, abi.MODEL_RI_CAPTURE_MODE_THREAD_LOCAL)
        except AclError as error:
            if error.code == NOT_SUPPORTED:
                return None
            raise
        for call in calls:
            call()
        model = acl.get("aclmdlRICaptureEnd", self.stream, RESULT)
        return Captured(
            partial(acl.aclmdlRIExecuteAsync, model, self.stream), partial(acl.aclmdlRIDestroy, model)
        )


class _Batch:
    def __init__(
        self, context: Context, recorder: Recorder, calls: Sequence[Call], eviction: int | None
    ) -> None:
        self._context, self._recorder, self._eviction, self.calls = context, recorder, eviction, calls
        self._model = recorder.capture(calls)
        self.host_bound = False  # in the last run
        if self._model is not None:
            self.run()  # the first replay loads the batch

    def run(self) -> float:
        """Microseconds for the whole batch."""
        acl, stream, (start, end) = self._context.acl, self._recorder.stream, self._context.events
        if self._eviction is not None:
            # There is no flush, but prefetching other memory pushes everything out.
            l2_bytes = self._context.info.l2_bytes
            for address in (self._eviction, self._eviction + l2_bytes):
                acl.aclrtCmoAsync(address, l2_bytes, abi.RT_CMO_TYPE_PREFETCH, stream)
        acl.aclrtRecordEvent(start, stream)
        began = time.perf_counter()
        self._enqueue()
        enqueue_us = 1e6 * (time.perf_counter() - began)
        acl.aclrtRecordEvent(end, self._recorder.stream)
        self._context.wait(stream)
        elapsed_us: float = max(1000 * acl.get("aclrtEventElapsedTime", RESULT, start, end), _TICK_US)
        self.host_bound = self._model is None and enqueue_us > _HOST_BOUND * elapsed_us
        return elapsed_us

    def close(self) -> None:
        if self._model is not None:
            self._model.close()

    def _enqueue(self) -> None:
        if self._model is not None:
            self._model.replay()
        else:
            for call in self.calls:
                call()


def time_calls(
    context: Context,
    recorder: Recorder,
    calls: Sequence[Call],
    eviction: int | None,
    give_up_us: float | None,
) -> Timing | Failure:
    """With `eviction`, L2 is emptied before each batch, and no batch makes one of `calls` twice."""
    batch_of = partial(_Batch, context, recorder)
    available = calls if eviction is not None else [*calls] * MAX_LAUNCHES
    launches, most = 1, max(len(available) // 2, 1)
    while True:
        batch = batch_of(available[:launches], eviction)
        elapsed_us = batch.run()
        if elapsed_us >= _BATCH_US / 2 or launches == most:
            break
        batch.close()
        launches = min(ceil(launches * _BATCH_US / elapsed_us), most)
    if launches == 1 and elapsed_us >= _SLOW_LAUNCH_US:
        weights = {batch: 1.0}
    elif len(available) > 1:
        weights = {batch: -1 / launches, batch_of(available[: 2 * launches], eviction): 1 / launches}
    else:  # a second cold launch has no buffers of its own, so warm ones tell the fixed cost
        weights = {batch: 1, batch_of(calls, None): -2, batch_of([*calls] * 2, None): 1}
    sample_us = elapsed_us * sum(len(each.calls) for each in weights) / launches
    outcome = _sample(weights, sample_us, inf if give_up_us is None else give_up_us)
    for batch in weights:
        batch.close()
    return outcome


def _sample(weights: Mapping[_Batch, float], sample_us: float, give_up_us: float) -> Timing | Failure:
    for _ in range(min(int(_WARM_UP_US / sample_us), _MOST_WARM_UPS)):
        for batch in weights:
            batch.run()
    samples = []
    for _ in range(min(ceil(_MOST_SAMPLING_US / sample_us), SAMPLES)):
        launch_us = sum(weight * batch.run() for batch, weight in weights.items())
        if launch_us > 0 and not any(batch.host_bound for batch in weights):
            samples.append(launch_us)
        # One slow sample may be a hiccup.
        if len(samples) > 1 and min(samples) > give_up_us:
            return Timing(tuple(samples), gave_up=True)
    if samples:
        return Timing(tuple(samples), gave_up=min(samples) > give_up_us)
    if any(batch.host_bound for batch in weights):
        return Failure(
            "failed", "this runtime cannot capture a batch, and the kernel is quicker than a launch"
        )
    return Failure("failed", "the runtime's events show no time passing")
