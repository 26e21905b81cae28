"""Plot the timing model against the published timings: `python benchmarks/model.py docs/timing-model.png`.

It also shows how much the five-fold scores owe to the fit's first guesses, how far off the model is on
the calls in profiles of whole models, and how long a price takes.
"""

import argparse
import gzip
import json
import random
from functools import partial
from pathlib import Path
from time import process_time

import matplotlib.pyplot as plt
import numpy as np

from tilewright.formats.files import read_workloads
from tilewright.kernels.model.accuracy import Accuracy, accuracy, held_out_predictions, predictions
from tilewright.kernels.model.fit import fit_published, published
from tilewright.kernels.model.pricing import embedded_model
from tilewright.kernels.model.profiled import profiled, streaming
from tilewright.kernels.model.terms import FIRST_GUESSES, GUESSED
from tilewright.kernels.model.work import Observation
from tilewright.kernels.semantics import program_of
from tilewright.tiling.socs import find_soc
from tilewright.tiling.workloads import parse_workload

WORKLOADS = Path(__file__).parents[1] / "examples" / "model_workloads.jsonl"
PROFILES = Path(__file__).parents[1] / "tests" / "data" / "profile_rows.jsonl.gz"
STARTS = 10


def plot(rows: list[Observation], path: Path) -> None:
    measured = np.array([row.measured_us for row in rows])
    predicted = np.array(held_out_predictions(fit_published, rows))
    figure, axes = plt.subplots(figsize=(6, 5.6), layout="constrained")
    ends = np.array([1, 10_000])
    axes.fill_between(ends, ends * 0.75, ends * 1.25, color="0.9", label="within 25%")
    axes.plot(ends, ends, color="0.5", linewidth=0.8)
    for family, marker, colour in (("910B", "o", "#0072b2"), ("950", "^", "#d55e00")):
        shown = np.array([row.soc.family == family for row in rows])
        label = f"{family}, {shown.sum()} timings"
        axes.scatter(measured[shown], predicted[shown], 16, colour, marker=marker, alpha=0.7, label=label)
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends, xlabel="Measured, µs", ylabel="Predicted, µs")
    axes.set_title("Each timing, predicted by a fit that left its group out")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=120)


def print_scores_from_other_guesses(rows: list[Observation]) -> None:
    draw = random.Random(0)
    scores = []
    for _ in range(STARTS):
        start = {
            name: value if name in GUESSED else value * 1.5 ** draw.uniform(-1, 1)
            for name, value in FIRST_GUESSES.items()
        }
        scores.append(accuracy(rows, held_out_predictions(partial(fit_published, start=start), rows)))
    print(f"Five-fold, from {STARTS} sets of first guesses, each guess off by up to 1.5 times:")
    for name, *shares in zip(Accuracy._fields, *scores, strict=True):
        print(f"  {name:13} {min(shares):.2%} to {max(shares):.2%}")


def print_error_on_profiled_calls(rows: list[Observation]) -> None:
    calls = profiled()
    median, p90, *_ = accuracy(calls, held_out_predictions(partial(fit_published, rows), calls))
    print(f"{len(calls)} profiled calls, five-fold: median error {median:.1%}, 90th percentile {p90:.0%}")
    unseen = [
        Observation(
            streaming([call["load_bytes"]] if call["load_bytes"] else [], call["store_bytes"], call["cores"]),
            find_soc(call["soc"]),
            call["measured_us"],
            call["op"],
        )
        for call in map(json.loads, gzip.decompress(PROFILES.read_bytes()).splitlines())
    ]
    median, p90, *_ = accuracy(unseen, predictions(embedded_model(), unseen))
    print(f"{len(unseen)} of other models, in no fit: median error {median:.1%}, 90th percentile {p90:.0%}")
    for cache, l2 in (("cold", "cleared"), ("warm", "steady")):
        taken = [
            call._replace(work=call.work._replace(footprint=call.work.footprint._replace(l2=l2)))
            for call in unseen
        ]
        print(f"  with L2 taken as {cache}: {accuracy(taken, predictions(embedded_model(), taken))[0]:.0%}")


def print_pricing_time() -> None:
    workloads = [parse_workload(fields, soc="Ascend950PR_9599") for _, fields in read_workloads(WORKLOADS)]
    programs = [program_of(workload, plan.tiling) for workload in workloads for plan in workload.candidates()]
    model, soc, start = embedded_model(), workloads[0].platform.soc, process_time()
    for program in programs:
        model.price(program, soc)
    each_us = (process_time() - start) / len(programs) * 1e6
    print(f"A price takes {each_us:.0f} µs, over {len(programs)} programs.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    rows = published()
    plot(rows, parser.parse_args().picture)
    print_scores_from_other_guesses(rows)
    print_error_on_profiled_calls(rows)
    print_pricing_time()


if __name__ == "__main__":
    main()
