"""`launch` on tensors."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from support.launches import A2, WRITE, served
from support.standin.tensors import in_private_format
from tilewright.kernels.npu.direct import launch
from tilewright.ops import load
from tilewright.tiling.errors import Refused

PAD = {"op": "circular_pad", "dtype": "int32", "shape": [2, 5, 6], "pad": [1, 2, 2, 0]}
VALUES = torch.arange(1, 97, dtype=torch.int16).view(4, 3, 8)
TILING = served(WRITE, A2, kernel="tilewright")


def test_a_view_is_launched_at_its_storage_after_queued_operators():
    first, cache = VALUES.npu(), VALUES.new_zeros(4, 10, 8).npu()
    for _ in range(50):
        first += 1
    launch(TILING, dst=cache[:, 5:8], src=first)
    assert torch.equal(cache.cpu()[:, 5:8], VALUES + 50) and cache.cpu().count_nonzero() == 96

    for arguments, cause in (
        ({"dst": cache[:, 6:9]}, "for another tensor than dst"),
        ({"dst": cache[:, 4:7]}, "for another tensor than dst"),
        ({"src": first[:2]}, "for another tensor than src"),
        ({"src": cache}, "overlap"),
        ({"src": VALUES}, "src is on cpu"),
        ({"src": VALUES.numpy()}, "src is on"),
        ({"src": VALUES.to("npu:1")}, "is on npu:., but the stream or another tensor is on npu:"),
        ({"stream": torch.npu.Stream(1)}, "is on npu:0, but the stream"),
        ({"src": in_private_format(first)}, "private NPU format"),
        ({"src": first._neg_view()}, "negated"),
        ({"stream": torch.npu.current_stream().npu_stream}, "no mix"),
    ):
        with pytest.raises(Refused, match=cause):
            launch(TILING, **{"dst": cache, "src": first} | arguments)


@pytest.mark.parametrize("device", ["npu:0", "npu:1"])
def test_a_new_thread_launches_on_the_device_of_its_tensors(device):
    first, cache = VALUES.to(device), VALUES.new_zeros(4, 10, 8).to(device)

    def write():
        launch(TILING, dst=cache[:, 5:8], src=first)
        return torch.npu.current_device()

    with ThreadPoolExecutor() as pool:
        assert pool.submit(write).result() == 0
    assert torch.equal(cache.cpu()[:, 5:8], VALUES)


def test_a_launch_goes_on_the_given_stream_and_follows_a_changed_answer():
    first, cache, side = VALUES.npu(), VALUES.new_zeros(4, 10, 8).npu(), torch.npu.Stream()
    tiling = dict(TILING)
    launch(tiling, dst=cache, src=first, stream=side)
    assert not cache.cpu().any()
    tiling |= served(WRITE | {"dst": WRITE["dst"] | {"offset": 0}}, A2, kernel="tilewright")
    launch(tiling, dst=cache, src=first, stream=side)
    side.synchronize()
    assert torch.equal(cache.cpu()[:, 5:8], VALUES) and torch.equal(cache.cpu()[:, :3], VALUES)


def test_other_ops_start_at_the_tensors_first_element_and_get_a_workspace():
    x = torch.arange(90, dtype=torch.int32).view(3, 5, 6).npu()[1:]
    y = torch.zeros(2, 7, 9, dtype=torch.int32).npu()
    tiling = served(PAD, A2)
    launch(tiling, x=x, y=y)
    assert torch.equal(y.cpu(), torch.nn.functional.pad(x.cpu(), PAD["pad"], mode="circular"))
    with pytest.raises(Refused, match="x must be contiguous"):
        launch(tiling, x=x.transpose(1, 2), y=y)
    with pytest.raises(Refused, match="for another tensor than workspace"):
        launch(tiling, x=x, y=y, workspace=y.new_empty(1000))
    with pytest.raises(Refused, match="workspace is required"):
        launch(tiling, x=x.data_ptr(), y=y.data_ptr(), stream=torch.npu.current_stream())


def test_a_users_kernel_is_launched_only_on_the_tensors_that_its_answer_lists():
    load(Path(__file__).parents[1] / "kernels/npu/ops")
    tiling = json.loads(json.dumps(served({"op": "affine", "n": 8192}, A2)))
    x = torch.arange(8192).remainder(100).half().view(64, 128).npu()
    good = {"x": x, "y": torch.zeros(8192).half().npu(), "echo": torch.zeros(8).long().npu()}
    launch(tiling, **good)
    assert torch.equal(good["y"].cpu(), 1.5 * x.cpu().flatten()) and good["echo"].cpu()[2] == 1 << 40
    for arguments, cause in (
        ({"x": x.view(torch.int16)}, r"for float16 \[8192\], but x is int16 \[64, 128\]"),
        ({"x": torch.zeros(8200).half().npu()}, r"but x is float16 \[8200\]"),
        ({"x": x.T}, "x must be contiguous"),
        ({"y": x}, "x and y overlap"),
        ({"echo": good["y"].view(torch.int64)[:8]}, "echo and y overlap"),
        ({"echo": None}, "echo is required"),
    ):
        with pytest.raises(Refused, match=cause):
            launch(tiling, **good | arguments)
    for change, cause in (
        ({"constants": {"OFFSET": "1\n#include <x>"}}, "neither a number nor an identifier"),
        ({"launch": tiling["launch"] | {"entry": "affine<half>(); f"}}, "no kernel's name"),
        ({"launch": tiling["launch"] | {"kernel_version": "0"}}, "version 0 of"),
    ):
        with pytest.raises(Refused, match=cause):
            launch(tiling | change, **good)

    rows, rotated = (torch.arange(256.0).view(4, 64).npu() for _ in range(2))
    rotation = served({"op": "rotate", "rows": 4}, A2)
    with pytest.raises(Refused, match=r"but x is float32 \[64, 4\]"):
        launch(rotation, x=rows.view(64, 4), y=rotated)
    launch(rotation, x=rows, y=rotated)
    assert torch.equal(rotated.cpu(), rows.cpu().roll(1, 0))


def test_concat_takes_the_entry_for_its_number_of_inputs_and_ignores_an_empty_one():
    parts = [torch.full((3, width), width, dtype=torch.int16) for width in range(12)]
    inputs = {f"x{number}": part.npu() if number else part for number, part in enumerate(parts)}
    y = torch.zeros(3, 66, dtype=torch.int16).npu()
    fields = {"op": "concat", "dtype": "int16", "shapes": [[*part.shape] for part in parts], "axis": 1}
    launch(served(fields, A2), y=y, **inputs)
    assert torch.equal(y.cpu(), torch.cat(parts, 1))
