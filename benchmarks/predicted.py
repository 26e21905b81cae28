"""`"use": "predicted"` against a full sweep, on Llama's copies: `python benchmarks/predicted.py`.

Lengths that are powers of two are swept, and random others predicted. The devices are made up: each is the
model with every parameter off by a random factor of about two. A tiling's loss is its time on such a device
over that of a full sweep's winner there, as a geometric mean. "Model alone" predicts with nothing swept.
"""

import random
from collections.abc import Iterable, Iterator
from statistics import geometric_mean, median, quantiles
from time import process_time

from tilewright.kernels.device import Timing
from tilewright.kernels.model.pricing import Model, embedded_model
from tilewright.tiling.launches import Tiling
from tilewright.tiling.results import Cache, Setup
from tilewright.tiling.workloads import Workload, parse_workload
from tilewright.tuning.candidates import prior_of
from tilewright.tuning.predict import predict
from tilewright.tuning.study import tune

TARGETS = (("Ascend950PR_9599", "cann"), ("Ascend910B2", "tilewright"))
SWEPT_LENGTHS = [16 << doublings for doublings in range(8)]


class MadeUpNpu:
    def __init__(self, seed: int) -> None:
        draw = random.Random(seed)
        parameters = embedded_model().parameters
        self.model = Model({name: value * draw.lognormvariate(0, 0.7) for name, value in parameters.items()})

    def setup(self, workload: Workload, cache: Cache) -> Setup:
        return Setup(device="npu", cache=cache, kernel_version=workload.kernel.entry.version)

    def expect(self, workload: Workload, tilings: Iterable[Tiling]) -> None:
        """It has nothing to compile."""

    def measure(
        self, workload: Workload, tiling: Tiling, cache: Cache, give_up_us: float | None = None
    ) -> Timing:
        return Timing((prior_of(self.model)(workload, tiling, cache),))


def llama_copies(lengths: Iterable[int], soc: str, kernel: str) -> Iterator[Workload]:
    for tokens in lengths:
        for views in (
            {
                "src": {"size": [8, 4, tokens, 128], "stride": [tokens * 128, 0, 128, 1]}
            },  # repeat the KV heads
            {"src": {"size": [32, tokens, 128], "stride": [128, 4096, 1]}},  # split the heads
            {"src": {"size": [8, 128, tokens], "stride": [tokens * 128, 1, 128]}},  # transpose the keys
            {"dst": {"size": [8, tokens, 128], "stride": [4096 * 128, 128, 1]}},  # write the KV cache
        ):
            yield parse_workload({"op": "view_copy", "dtype": "bfloat16", **views}, soc=soc, kernel=kernel)


def report(devices: Iterable[MadeUpNpu], soc: str, kernel: str) -> None:
    model, draw = embedded_model(), random.Random(0)
    losses: dict[str, list[float]] = {"default": [], "model alone": [], "predicted": []}
    milliseconds = []
    for device in devices:
        swept = [tune(each, device, prior_of(model)) for each in llama_copies(SWEPT_LENGTHS, soc, kernel)]
        for workload in llama_copies(draw.sample(range(16, 2048), 10), soc, kernel):
            start = process_time()
            predicted = predict(workload, swept, model)
            milliseconds.append(1000 * (process_time() - start))
            full_sweep_us = tune(workload, device, prior_of(model)).best_us
            plans = (workload.plan(), predict(workload, (), model).plan, predicted.plan)
            for ratios, plan in zip(losses.values(), plans, strict=True):
                ratios.append(prior_of(device.model)(workload, plan.tiling, "warm") / full_sweep_us)
    print(
        f"{soc} {kernel}: {median(milliseconds):.1f} ms at the median,",
        f"{quantiles(milliseconds, n=10)[-1]:.1f} ms at the 90th percentile; slower than a full sweep:",
        ", ".join(f"{name} {geometric_mean(ratios) - 1:.1%}" for name, ratios in losses.items()),
        flush=True,
    )


if __name__ == "__main__":
    for target in TARGETS:
        report(map(MadeUpNpu, range(5)), *target)
