"""The price of a core program: sane where no published timing reaches, and equal to that of a like row."""

import subprocess
import sys
from math import isfinite, log

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from support.cann import circular_pads, view_copies
from support.vectors import vectors, workload_of
from tilewright.kernels.device import Failure
from tilewright.kernels.model.accuracy import predictions
from tilewright.kernels.model.fit import published
from tilewright.kernels.model.pricing import FORM, Model, embedded_model
from tilewright.kernels.model.profiled import as_profiled
from tilewright.kernels.model.rows import Row
from tilewright.kernels.model.terms import FIRST_GUESSES, GUESSED
from tilewright.kernels.model.work import work_of
from tilewright.kernels.program import (
    Access,
    Instruction,
    Loop,
    Nest,
    Operand,
    Phase,
    Program,
    ScalarWork,
    Transfer,
    Vector,
    Wait,
    traffic,
)
from tilewright.kernels.semantics import program_of
from tilewright.kernels.sim import SimDevice
from tilewright.tiling.errors import Refused
from tilewright.tiling.socs import SOCS, find_soc
from tilewright.tiling.workloads import parse_workload

A2, A5 = find_soc("Ascend910B2"), find_soc("Ascend950PR_9599")
MODEL = embedded_model()
socs, caches = st.sampled_from(SOCS), st.sampled_from(["warm", "cold"])


def transfer(
    store, burst=8192, rows=1, pitch=None, offset=0, engine="dma", call_axes=0, space=None, moves=None
):
    pitch = pitch or burst
    memory = Access(space or ("y" if store else "x"), offset, (pitch, 1), moves or (rows * pitch,))
    return Transfer(engine, store, (rows, burst), 1, memory, Access("tile", 0, (burst, 1)), call_axes)


def load(**fields):
    return transfer(False, **fields)


def store(**fields):
    return transfer(True, **fields)


def vector(kind, elements=4096, calls=1):
    tile = Operand(Access("tile", 0, (2,)), 2)
    return Vector((elements,), (tile,), tile, (Instruction(kind, elements, 2, calls),))


def phase(*steps, core_tasks=(16,), **fields):
    return Phase((Nest((sum(core_tasks),), 0, (1,), steps),), core_tasks, **fields)


def program(*phases, buffer_sets=2, setup=()):
    return Program(phases, {"tile": 65536}, 65536 * buffer_sets, buffer_sets, setup)


def price(*steps, soc=A2, cache="warm", core_tasks=(16,), **fields):
    return MODEL.price(program(phase(*steps, core_tasks=core_tasks), **fields), soc, cache)


@pytest.mark.parametrize("soc", [A2, A5])
def test_a_program_costs_what_the_row_that_describes_it_does(soc):
    moved = 24 * 10 * 64 * 96
    row = Row(
        id="like",
        soc=soc.name,
        cores=24,
        buffers=2,
        tiles_per_core=10,
        loads=[{"bytes": 64 * 96, "burst_bytes": 96, "stride_bytes": 160, "align_bytes": 32}],
        vector=[{"op": "add", "dtype": "float16", "elements": 4096}],
        stores=[{"bytes": 64 * 96, "burst_bytes": 64 * 96, "stride_bytes": 64 * 96, "align_bytes": 512}],
        store_from_load_buffer=True,
        total_load_bytes=moved,
        total_store_bytes=moved,
        footprint_bytes=2 * moved,
        l2="warm",
    )
    steps = load(burst=96, rows=64, pitch=160), vector("binary"), store(burst=96, rows=64)
    assert price(*steps, soc=soc, core_tasks=(10,) * 24) == pytest.approx(MODEL.price_work(row.work(), soc))


@given(socs, caches, st.integers(1, 72), st.integers(1, 3000), st.integers(1, 64), st.integers(1, 4))
def test_more_bytes_take_longer_and_never_beat_the_memory(soc, cache, cores, tasks, lines, buffer_sets):
    def time(tasks, lines):
        steps = load(burst=512 * lines), store(burst=512 * lines)
        return price(*steps, soc=soc, cache=cache, core_tasks=(tasks,) * cores, buffer_sets=buffer_sets)

    assert time(tasks, lines) < min(time(tasks + 1, lines), time(tasks, lines + 1))
    if cache == "cold":
        assert 2 * cores * tasks * lines * 512 / time(tasks, lines) / 1000 < (soc.memory_gb_per_s or 800)


@given(socs, caches, st.booleans(), st.integers(0, 11), st.integers(1, 20_000), st.integers(0, 511))
def test_no_pattern_or_engine_beats_one_aligned_dma_burst(soc, cache, stores, power, gap, offset):
    def time(**fields):
        steps = (load(), store(**fields)) if stores else (load(**fields), store())
        return price(*steps, soc=soc, cache=cache, core_tasks=(16,) * 8)

    rows = {"burst": 1 << power, "rows": 8192 >> power, "pitch": (1 << power) + gap, "offset": offset}
    assert time() <= min(time(offset=offset), time(engine="nddma"), time(engine="simt"))
    assert time() <= min(time(**rows, engine="nddma"), time(**rows, engine="simt"))
    assert time() <= time(**rows) <= time(**rows, call_axes=1)


def test_alignment_comes_from_offsets_strides_and_moves():
    def alignment(tasks=2, **fields):
        work = work_of(program(phase(load(**fields), core_tasks=(tasks,))), "warm")
        return work.tasks[0].moves[0].align_bytes

    assert alignment() == 512
    assert alignment(offset=4096 + 64) == 64
    assert alignment(burst=64, rows=32, pitch=1040) == 16
    assert alignment(moves=(8200,)) == 8
    assert alignment(moves=(8200,), tasks=1) == 512


def test_buffers_overlap_tasks_and_a_wait_stops_that():
    serial = price(load(), store(), buffer_sets=1)
    assert price(load(), store(), buffer_sets=3) < price(load(), store()) < 0.8 * serial
    assert price(load(), store(), Wait(), buffer_sets=3) == pytest.approx(serial)


def test_an_inner_loop_costs_what_tasks_do():
    looped = Loop(16, (load(moves=(0, 8192)), vector("gather"), store(moves=(0, 8192))))
    assert price(looped, core_tasks=(1,)) == pytest.approx(price(load(), vector("gather"), store()), rel=0.01)
    assert price(load(), store(), Loop(0, (load(),))) == price(load(), store())


def test_phases_add_up_on_each_core_and_drain_only_at_a_wait():
    def time(*shares, **fields):
        return MODEL.price(
            program(*[phase(load(), store(), core_tasks=share, **fields) for share in shares]), A2
        )

    assert time((8, 0), (0, 8)) == pytest.approx(time((8, 8)))
    assert time((8, 0), (8, 0)) == pytest.approx(time((16, 0)))
    assert time((8, 0), (8, 0), then_wait=True) > time((16, 0), then_wait=True)


def test_the_core_with_the_dearest_tasks_sets_the_time():
    def time(core_tasks):
        light = Nest((8,), 0, (1,), (load(burst=512), store(burst=512)))
        heavy = Nest((8,), 8, (1,), (load(burst=65536), store(burst=65536)))
        return MODEL.price(program(Phase((light, heavy), core_tasks)), A2)

    assert time((12, 4)) < 0.8 * time((8, 8))


def test_vector_work_and_setup_cost_time():
    plain = price(load(), store())
    assert plain < price(load(), vector("unary"), store()) < price(load(), vector("gather"), store())
    assert price(load(), vector("unary"), store()) < price(load(), vector("unary", calls=32), store())
    with_table = price(load(), store(), setup=(Instruction("scalar", 1000, 4),))
    assert with_table - plain == pytest.approx(1000 * 10 / A2.clock_mhz, rel=0.01)


def test_only_the_cores_with_a_task_in_a_phase_open_it():
    def time(core_tasks, **opening):
        long, short = (
            phase(load(), store(), core_tasks=(64, 1)),
            phase(load(), store(), core_tasks=core_tasks),
        )
        return MODEL.price(program(long, short._replace(**opening)), A2)

    for opening in ({"setup": (Instruction("move", 4096, 4),)}, {"basic_blocks": 100}):
        assert time((0, 1), **opening) == pytest.approx(time((0, 1)), abs=0.01)
        assert time((1, 0), **opening) > time((1, 0)) + 0.04


def test_a_gather_is_no_faster_than_the_vendor_says_it_can_be():
    table = price(load(), store(), setup=(Instruction("gather", 64_000, 4),)) - price(load(), store())
    assert table * A2.clock_mhz > 1000 * 12.8


def test_scalar_work_hides_behind_long_tiles_but_not_short_ones():
    def slowdown(burst):
        plain = program(phase(load(burst=burst), store(burst=burst), core_tasks=(1000,)), buffer_sets=4)
        return MODEL.price(plain._replace(scalar=ScalarWork(task=50, transfer=10)), A2) / MODEL.price(
            plain, A2
        )

    assert slowdown(65536) < 1.01 and slowdown(512) > 2


def test_each_line_of_the_struct_that_holds_something_costs_a_read():
    def time(struct):
        return MODEL.price(program(phase(load(), store()))._replace(scalar=ScalarWork(struct=struct)), A2)

    read_us = MODEL.parameters["read_latency_cycles"] / A2.clock_mhz
    assert time(b"\1" * 65 + bytes(200) + b"\1") - time(b"") == pytest.approx(3 * read_us, rel=0.01)


def test_a_profiled_call_is_priced_midway_between_warm_and_cold():
    copy = program(phase(load(), store(), core_tasks=(100,) * 48))
    warm, cold = (
        MODEL.price_work(work_of(copy, c)._replace(launch="operator"), A2) for c in ("warm", "cold")
    )
    assert cold > 2 * warm
    assert MODEL.price_work(as_profiled(work_of(copy, "warm")), A2) == pytest.approx((warm * cold) ** 0.5)


def test_blocks_beyond_the_cores_run_in_waves():
    def time(blocks):
        return price(load(), store(), core_tasks=(100,) * blocks)

    assert time(49) > 1.4 * time(48) > 1.4 * time(47)


def test_l2_serves_what_fits_and_what_is_read_again():
    def us_per_task(tasks, cache, **source):
        steps = load(burst=65536, **source), store(burst=65536)
        return price(*steps, cache=cache, core_tasks=(tasks,) * 48) / tasks

    assert us_per_task(16, "warm") < 0.5 * us_per_task(16, "cold")
    assert us_per_task(1600, "warm") == pytest.approx(us_per_task(1600, "cold"), rel=0.01)
    assert us_per_task(1600, "cold", moves=(0,)) < 0.7 * us_per_task(1600, "cold")
    steps = load(), store(space="workspace"), Wait(), load(space="workspace"), store()
    footprint = work_of(program(phase(*steps)), "cold").footprint
    assert (footprint.read, footprint.written, footprint.reread_share) == (16 * 8192, 32 * 8192, 0.5)


@pytest.mark.parametrize(
    ("guess", "soc", "steps"),
    [
        (None, A2, (load(), vector("binary"), store(burst=64, rows=128, pitch=200))),
        ("nddma", A5, (load(engine="nddma"), store())),
        ("simt", A5, (load(), store(engine="simt"))),
        ("strided_store_950", A5, (load(), store(burst=64, rows=128, pitch=200))),
        ("unknown_bandwidth", find_soc("Ascend910B4-1"), (load(), store())),
        ("unfitted_vector", A2, (load(), vector("gather"), store())),
    ],
)
def test_what_ifs_move_only_with_the_guesses_that_a_program_leans_on(guess, soc, steps):
    doubted = program(phase(*steps))
    time, what_if = MODEL.price(doubted, soc, "cold"), MODEL.what_if(doubted, soc, "cold")
    for name, halved, doubled in zip((*GUESSED, "all"), what_if[::2], what_if[1::2], strict=True):
        if guess and name in (guess, "all"):
            assert halved < time < doubled
        else:
            assert halved == time == doubled


@settings(max_examples=25)
@given(st.one_of(view_copies(), circular_pads()), st.sampled_from(["cann", "tilewright"]), caches)
def test_real_programs_are_priced_for_all_that_they_move(fields, kernel, cache):
    op, soc = ("circular_pad", A2) if "pad" in fields else ("view_copy", A5)
    workload = parse_workload(fields, op=op, kernel=kernel, soc=soc.name)
    try:
        plans = workload.candidates()
    except Refused:
        reject()
    for plan in plans[::5]:
        derived = program_of(workload, plan.tiling)
        work, exact = work_of(derived, cache), traffic(derived)
        moves = [(task.repeats, move) for task in work.tasks for move in task.moves]
        moved = sum(repeats * move.bursts * move.burst_bytes for repeats, move in moves)
        assert moved == exact.loaded_bytes.sum() + exact.stored_bytes.sum()
        assert sum(repeats * move.calls for repeats, move in moves) == exact.loads.sum() + exact.stores.sum()
        assert all(isfinite(time) and time > 1 for time in MODEL.what_if(derived, soc, cache))


def test_other_prices_come_with_another_form_number():
    """If this fails, raise `FORM` and note the new sum."""
    model, total = Model(FIRST_GUESSES), 0
    for op, soc, name in (("view_copy", A5, "view_copy"), ("circular_pad", A2, "circular_pad.vendor_tests")):
        for vector in vectors(name):
            if "error" not in vector["expect"]:
                workload = workload_of(vector, op, soc.name)
                program = program_of(workload, workload.plan().tiling)
                total += log(model.price(program, soc, "warm") * model.price(program, soc, "cold"))
    total += sum(map(log, predictions(model, published())))
    assert (FORM, total) == (2, pytest.approx(3383.14118, abs=1e-5))


def test_the_version_follows_the_parameters_and_stored_models_open():
    assert Model(MODEL.parameters).version == MODEL.version == Model.from_json({}).version
    learnt = Model.from_json({"block_us/2201": 0.12, "a_term_of_another_release": 3})
    assert learnt.version != MODEL.version
    assert learnt.to_json() == {"block_us/2201": 0.12}


def test_the_simulator_reports_prices_as_estimates():
    workload = parse_workload({"op": "view_copy", "dtype": "int8", "src": {"size": [99, 50]}}, soc=A5.name)
    tiling, device = workload.plan().tiling, SimDevice(MODEL)
    setup, timing = device.setup(workload, "cold"), device.measure(workload, tiling, "cold")
    assert (setup.device, setup.cache, setup.model_version) == ("sim", "cold", MODEL.version)
    assert timing.samples_us == (MODEL.price(program_of(workload, tiling), A5, "cold"),)
    assert len(timing.what_if_us) == 14
    unknown_key = device.measure(workload, tiling._replace(key=7), "cold")
    assert unknown_key == Failure("rejected", "the kernel has no tiling key 7")


def test_pricing_does_not_import_scipy():
    code = (
        "import sys, tilewright.kernels.sim, tilewright.tuning.calibration; sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-P", "-c", code]).returncode == 0
