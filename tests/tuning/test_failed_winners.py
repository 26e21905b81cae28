"""What comes of a tiling that a sweep finds fault with, where it gets no bar."""

import shutil

import pytest

from support.noisy import DEFAULT, OTHERS, WORKLOAD, NoisyDevice, sweep, winner
from support.op_files import _own_registry  # noqa: F401 - a fixture
from support.projects import EXAMPLE, edited, norm_body
from tilewright.kernels.device import Failure
from tilewright.kernels.inspection import inspecting
from tilewright.ops import load
from tilewright.tiling.winners import Evidence, Preference
from tilewright.tiling.workloads import parse_workload

BEST = OTHERS[0]


def device(best, **setup):
    return NoisyDevice(lambda tiling: {DEFAULT: 10.0, BEST: best}.get(tiling, 11.0), 0, 0, **setup)


@pytest.mark.parametrize(
    ("found_by", "status", "expected"),
    [
        ("npu", "rejected", DEFAULT),
        ("sim", "rejected", DEFAULT),
        ("sim", "failed", DEFAULT),
        ("sim", "crashed", DEFAULT),
        ("npu", "failed", BEST),
    ],
)
def test_a_winner_that_fails_a_check_or_has_never_run_loses_its_place(found_by, status, expected):
    sound = device(5.0)
    first = sweep(sound, sound.truth)
    first = first.model_copy(update={"setup": first.setup.model_copy(update={"device": found_by})})
    assert winner(first) == BEST
    second = sweep(device(Failure(status, "the cause")), sound.truth, incumbent=first)
    assert Evidence([second, first]).choose(WORKLOAD, Preference()).plan.tiling == expected


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_a_project_that_is_swept_with_a_wider_tolerance_tries_again_what_missed(tmp_path):
    def winning_blocks(**tolerance):
        body = norm_body((4, 256))
        workload = parse_workload(body | {"outputs": [it | tolerance for it in body["outputs"]]})
        fewer_are_faster = NoisyDevice(lambda tiling: tiling.block_dim, 0, 0)
        with inspecting(workload, before_npu=True) as inspector:
            result = sweep(fewer_are_faster, fewer_are_faster.truth, stored, workload, inspector=inspector)
        return workload.plan(result.finalists[0].knobs).tiling.block_dim

    off_on_one_block = ("op_kernel/residual_rms_norm.cpp", "1.0f /", "(GetBlockNum() == 1 ? 1.05f : 1.0f) /")
    load(edited(EXAMPLE, tmp_path, off_on_one_block))
    stored = {}
    assert [winning_blocks(), winning_blocks(rtol=0.1), winning_blocks()] == [2, 1, 2]
