"""concat on the copy kernel: a box for each input."""

from tilewright.tiling.builtin.boxes import plan as boxes
from tilewright.tiling.builtin.boxes.box import Box, BoxAxis, Job, fused
from tilewright.tiling.builtin.boxes.knobs import BoxKnobs
from tilewright.tiling.builtin.concat.request import MAX_INPUTS, Concat, input_name
from tilewright.tiling.dtypes import WIDTH
from tilewright.tiling.op import Plan
from tilewright.tiling.socs import Platform

# Each entry takes so many inputs. Every core reads all of its parameters, so few inputs get a short list.
ENTRIES = {slots: f"tilewright_concat_{slots}" for slots in (8, 32, MAX_INPUTS)}


def job(request: Concat) -> Job:
    width, row_bytes = WIDTH[request.dtype], sum(request.runs) * WIDTH[request.dtype]
    found, start = [], 0
    for number, run in enumerate(request.runs):
        if run:
            axes = fused(width, [BoxAxis(request.rows, run * width, row_bytes), BoxAxis(run, width, width)])
            found.append(Box(width, axes, 0, start, number))
            start += run * width
    return Job(found, rows=request.rows)


def plan(request: Concat, platform: Platform, knobs: BoxKnobs) -> Plan:
    planned = boxes.plan(job(request), platform, knobs)
    slots = min(slots for slots in ENTRIES if slots >= len(request.runs))
    inputs = [input_name(number) if run else None for number, run in enumerate(request.runs)]
    arguments = (*inputs, *[None] * (slots - len(inputs)), "y", "tiling")
    return planned._replace(tiling=planned.tiling._replace(arguments=arguments, entry=ENTRIES[slots]))
