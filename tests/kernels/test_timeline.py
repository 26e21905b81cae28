from itertools import pairwise

import pytest

from support.vectors import ROOT
from tilewright.formats.files import read_workloads
from tilewright.kernels.model.pricing import embedded_model
from tilewright.kernels.model.timeline import MAX_DRAWN_TILES, timeline
from tilewright.kernels.semantics import program_of
from tilewright.tiling.errors import Refused
from tilewright.tiling.workloads import parse_workload

CLAMP = {"op": "clamp", "soc": "Ascend910B2", "dtype": "float16", "min": 0}


def timeline_of(fields, **knobs):
    workload = parse_workload(fields)
    program = program_of(workload, workload.plan(knobs).tiling)
    return timeline(program, workload.platform.soc, embedded_model())


def end_of(drawn):
    return max(span.end_us for span in drawn.spans)


def example_timelines():
    for path in sorted((ROOT / "examples").rglob("*.jsonl")):
        for record in read_workloads(path)[::3]:
            for soc in ("Ascend910B2", "Ascend950PR_9599"):
                for kernel in ("cann", "tilewright"):
                    try:
                        yield timeline_of(record.fields | {"soc": soc, "kernel": kernel})
                    except Refused:
                        continue


def test_a_pipe_does_one_thing_at_a_time_and_a_tile_passes_the_pipes_in_order():
    drawn = list(example_timelines())
    assert len(drawn) > 150
    for one in drawn:
        assert 0 < one.drawn_tiles == min(one.tiles, MAX_DRAWN_TILES)
        assert all(one.launch_us <= span.start_us <= span.free_us <= span.end_us + 1e-9 for span in one.spans)
        for pipe in ("load", "vector", "store"):
            spans = [span for span in one.spans if span.pipe == pipe]
            assert all(first.free_us <= second.start_us for first, second in pairwise(spans))
        for first, second in pairwise(one.spans):
            assert first.tile != second.tile or first.end_us <= second.start_us
        assert end_of(one) < 1.15 * one.estimated_us


@pytest.mark.parametrize("buffers", [1, 2, 3])
def test_a_lone_core_ends_when_the_model_says(buffers):
    drawn = timeline_of(CLAMP | {"shape": [20 * 8192]}, cores=1, tile=8192, buffers=buffers)
    assert (drawn.tiles, len(drawn.spans)) == (20, 60)
    assert end_of(drawn) == pytest.approx(drawn.estimated_us, rel=0.15)


def test_a_second_buffer_lets_the_next_load_start_early():
    def second_load_waits_for_the_vector(buffers):
        spans = timeline_of(CLAMP | {"shape": [4 * 8192]}, cores=1, tile=8192, buffers=buffers).spans
        return spans[3].start_us >= spans[1].end_us

    assert second_load_waits_for_the_vector(1) and not second_load_waits_for_the_vector(2)


def test_the_slowest_core_is_drawn_and_only_its_first_tiles():
    drawn = timeline_of(CLAMP | {"shape": [1 << 38]}, cores=2, tile=1024)
    assert (drawn.tiles, len(drawn.spans)) == (1 << 27, 3 * MAX_DRAWN_TILES)
    pad = {
        "op": "circular_pad",
        "soc": "Ascend910B2",
        "dtype": "float16",
        "shape": [1, 50, 8, 8],
        "pad": [1] * 4,
    }
    tasks = parse_workload(pad).plan().core_tasks
    assert tasks[timeline_of(pad).core] == max(tasks) > min(tasks)
