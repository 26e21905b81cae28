"""`use_winners`: what it takes, and that all else runs as without it."""

import gc
import json
import os
import socket
import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import pytest
import torch
from torch.autograd import forward_ad
from torch.nn import functional

from support.exports import made_up_bar
from support.launches import A2, export_of, winning
from support.server import run_cli
from support.standin.tensors import hits_of, in_private_format, winners_of
from tilewright.client import Client, Refused, capture, circular_pad, overrides, use_winners, view_copy
from tilewright.kernels.npu import binaries

SETTINGS = Path(os.environ["ASCEND_HOME_PATH"], "standin")
NEW = torch.arange(1.0, 97).view(4, 3, 8)
WRITE = view_copy(torch.zeros(4, 40, 8)[:, 5:8], NEW)
TARGETED = WRITE | {"soc": A2, "kernel": "tilewright"}
KNOBS = {"cores": 2}
REGISTERED = {*torch.library._impls}


def write(at=5, device="npu"):
    cache = torch.zeros(4, 40, 8).to(device)
    cache[:, at : at + 3] = NEW.to(device)
    return cache


def with_write(**options):
    return use_winners(export_of(winning(WRITE, **options)))


def overridden():
    return [name.split("/")[1] for name in torch.library._impls - REGISTERED if name.endswith("PrivateUse1")]


def launches_of(winners):
    [override] = winners._overrides.operators.values()
    return [kind.launch for kind in override.kinds.values() if kind.launch]


@pytest.fixture(autouse=True)
def _no_stray_warning(request, caplog):
    yield
    assert "warned" in request.fixturenames or not caplog.get_records("call")


@pytest.fixture
def warned(caplog):
    return lambda: [record.getMessage() for record in caplog.records]


def test_only_the_ops_with_a_win_are_overridden_and_only_meanwhile():
    losing = winning({"op": "clamp", "dtype": "float32", "shape": [8], "min": 0}, beaten=False)
    winners = use_winners(export_of(winning(WRITE), losing)).start()
    assert overridden() == ["copy_"]
    with pytest.raises(Refused, match="in use already"):
        with_write().start()
    write()
    winners.stop()
    write()
    assert (overridden(), winners.hits, winners.misses) == ([], 1, 2)  # the transfers are copies too
    assert hits_of(write, winners) == 1

    forgotten = weakref.ref(with_write().start())
    gc.collect()
    assert overridden() == ["copy_"]
    forgotten().stop()


@pytest.mark.parametrize(
    "stored",
    [
        lambda: [winning(WRITE, beaten=False)],
        lambda: [winning(WRITE, gain_us=-1)],
        lambda: [winning(WRITE).model_copy(update={"stock": ()})],
        lambda: [winning(WRITE | {"soc": "Ascend910B3"})],
        lambda: [winning(WRITE, kernel_version="0")],
        lambda: [winning(WRITE, cann_version="8.5.0")],
        lambda: [winning(WRITE, torch_npu_version="2.1.0")],
        lambda: [winning(WRITE, cache="cold")],
        lambda: [winning(WRITE), made_up_bar(TARGETED)],
        lambda: [winning(WRITE, KNOBS), made_up_bar(TARGETED, KNOBS), made_up_bar(TARGETED)],
    ],
)
def test_without_a_win_for_this_host_nothing_is_overridden(stored, warned):
    with use_winners(export_of(*stored())):
        assert overridden() == []
    [warning] = warned()
    assert "no result beats the stock call on Ascend910B2 with CANN 9.1.0 and torch_npu 2." in warning


def test_a_win_is_for_its_dtype_its_cores_and_its_cache_state():
    assert hits_of(write, use_winners(export_of(winning(WRITE | {"dtype": "int32"})))) == 0
    assert hits_of(write, use_winners(export_of(winning(WRITE, cache="cold")), cache="cold")) == 1
    virtual = use_winners(export_of(winning(WRITE | {"cores": 24})))
    assert hits_of(write, virtual) == 0
    (SETTINGS / "cores").write_text("24")
    try:
        assert (hits_of(write, virtual), hits_of(write, with_write())) == (1, 0)
    finally:
        (SETTINGS / "cores").write_text("48")


def test_a_write_at_any_offset_is_a_hit_with_few_tilings():
    winners = use_winners(export_of(winning(WRITE, KNOBS)))
    assert hits_of(lambda: [write(at) for at in range(38)], winners) == 38
    launches = launches_of(winners)
    assert len(launches) == 16 and {it._prepared.packed.block_dim for it in launches} == {2}


def test_a_small_win_is_taken_only_by_a_graph_which_keeps_it():
    cache, new, graph = torch.zeros(4, 40, 8).npu(), NEW.npu(), torch.npu.NPUGraph()
    with with_write(gain_us=5) as winners:
        write()
        assert winners.hits == 0
        with torch.npu.graph(graph):
            cache[:, 5:8] = new
    assert winners.hits == 1 and not cache.cpu().any()
    for step in (1, 2):
        new += 1
        graph.replay()
        assert torch.equal(cache.cpu()[:, 5:8], NEW + step)
    assert hits_of(write, use_winners(export_of(winning(WRITE, gain_us=5)), eager_gain_us=4)) == 1


def test_streams_threads_and_devices():
    def on_a_stream(at, device):
        with torch.npu.stream(torch.npu.Stream(device)):
            cache, new = torch.zeros(4, 40, 8).to(device), NEW.to(device)
            for _ in range(10):
                new += 1
                cache[:, at : at + 3] = new
                cache *= 2
            torch.npu.current_stream().synchronize()
        return cache

    def program():
        cache, new = torch.zeros(4, 40, 8).to("npu:1"), NEW.to("npu:1")
        with ThreadPoolExecutor(4) as pool:
            pool.submit(cache[:, 5:8].copy_, new).result()  # on a thread that has no device yet
            return cache, [*pool.map(on_a_stream, range(8), ["npu:0", "npu:1"] * 4)], write(device="npu:1")

    assert hits_of(program, with_write()) == 82
    assert torch.npu.current_device() == 0


def every_op(x):
    padded = [
        functional.pad(x, (1, 2, 2, 1), mode) for mode in ("constant", "reflect", "replicate", "circular")
    ]
    joined = torch.cat([*padded, padded[0].flip(1, 2)], 1).clamp(-0.5, 0.7)
    mask = (torch.arange(joined.shape[-1]) % 3 == 0).npu()
    return joined.masked_fill(mask, -2).clamp_min_(-1).transpose(0, 2).contiguous()


X = torch.linspace(-1, 1, 60).view(2, 5, 6)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_every_op_is_a_hit(mode):
    assert hits_of(mode()(lambda: every_op(X.npu()))) == 10


def test_the_faster_kernel_runs_and_the_vendors_gets_its_workspace():
    pad = circular_pad(X, (1, 2, 2, 1))
    ours = winning(pad).model_copy(update={"default_us": 11})
    winners = use_winners(export_of(ours, winning(pad | {"kernel": "cann"})))
    assert hits_of(lambda: functional.pad(X.npu(), pad["pad"], "circular"), winners) == 1
    [launch] = launches_of(winners)
    assert "workspace" in launch._prepared.needs


def test_gradients_are_the_same():
    def backward():
        x = X.npu().requires_grad_()
        y = every_op(x)
        y.backward(y.detach())
        return y, x.grad

    def forward():
        with forward_ad.dual_level():
            padded = functional.pad(forward_ad.make_dual(X.npu(), -X.npu()), (1, 2), "circular")
            return forward_ad.unpack_dual(padded).tangent

    def mapped():
        return torch.vmap(partial(functional.pad, pad=(1, 2), mode="circular"))(X.npu())

    assert hits_of(backward) >= 9
    winners = winners_of(lambda: functional.pad(X.npu(), (1, 2), "circular"))
    assert hits_of(forward, winners) == 0
    hits_of(mapped, winners)


def test_a_saved_tensor_that_a_hit_changes_is_noticed():
    x = X.npu().requires_grad_()
    with winners_of(lambda: X.npu().clamp_(min=0)) as winners:
        y = x * 2
        z = y * y
        y.clamp_(min=0)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            z.backward(z.detach())
    assert winners.hits == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda cache, new: cache[:, 5:8].copy_(new._neg_view()),
        lambda cache, new: cache._neg_view()[:, 5:8].copy_(new),
        lambda cache, new: cache[:, 5:8].copy_(cache.view(-1)[44:140].view(4, 3, 8)),
        lambda cache, new: cache[:, 5:8].copy_(3),
        lambda cache, new: cache[:, 5:8].copy_(0.1),
        lambda cache, new: cache.view(torch.float64)[:, 5:8].copy_(0.1),
        lambda cache, new: cache[:, 5:8].copy_(new.cpu()),
        lambda cache, new: cache[:, 5:8].copy_(new.half()),
        lambda cache, new: cache[:, 5:8].copy_(new[0, 0, 0]),
        lambda cache, new: cache[:, 5:5].copy_(new[:, :0]),
    ],
)
def test_a_copy_that_only_looks_alike_runs_the_stock_kernel(change):
    def program():
        cache = torch.arange(1280.0).view(4, 40, 8).npu()
        cache[:, 5:8] = cache[:, 5:8].cpu().npu()  # a hit
        change(cache, NEW.npu())
        return cache

    assert hits_of(program, with_write()) == 1


def test_a_private_format_runs_the_stock_kernel():
    cache, new = torch.zeros(4, 40, 8).npu(), in_private_format(NEW)
    with with_write() as winners:
        [copy] = winners._overrides.operators.values()
        copy._stock = lambda keys, dst, src: dst  # the stand-in has no operator that converts formats
        cache[:, 5:8] = new
    assert (winners.hits, winners.misses) == (0, 1)


def test_a_bad_call_fails_as_without_winners():
    x = X.npu()
    with winners_of(lambda: (write(), torch.cat([x, x]), x.clone().clamp_(min=0))):
        for call, cause in (
            (lambda: x[:1].expand(2, 5, 6).copy_(X.npu()), "more than one element"),
            (lambda: x.view(-1)[1:].copy_(x.view(-1)[:-1]), "single memory location"),
            (lambda: torch.cat([x, x], 3), "out of range"),
        ):
            with pytest.raises((RuntimeError, IndexError), match=cause):
                call()


def test_each_scalar_gets_its_own_tiling_and_a_doubtful_one_none():
    def fill(*values):
        mask = (X > 0).npu()
        return [X.half().npu().masked_fill_(mask, value) for value in values]

    winners = winners_of(partial(fill, 1))
    assert hits_of(partial(fill, 0.0, -0.0, 1, True, 0.1, -torch.inf, 0.0), winners) == 7
    assert hits_of(partial(fill, torch.nan, torch.tensor(2.0).npu()), winners) == 0

    def clamp():
        bound = torch.tensor(0.0).npu()
        return [X.npu().clamp(min=bound.add_(0.25)) for _ in range(2)]

    assert hits_of(clamp) == 0


def test_a_capture_inside_sees_the_same_calls():
    def program():
        with capture() as workloads:
            every_op(X.npu())
        return [*workloads]

    alone = program()
    with winners_of(lambda: every_op(X.npu())) as winners:
        assert program() == alone
        before = winners.hits
        every_op(X.npu())
        assert winners.hits == before + 10


def test_the_kinds_of_call_are_bounded_but_a_graph_still_gets_its_wins(monkeypatch):
    monkeypatch.setattr(overrides, "MOST_KINDS", 0)
    cache, new = torch.zeros(4, 40, 8).npu(), NEW.npu()
    with with_write() as winners:
        write()
        assert winners.hits == 0
        with torch.npu.graph(torch.npu.NPUGraph()):
            cache[:, 5:8] = new
    assert winners.hits == 1


def test_a_failed_build_leaves_the_stock_kernels_with_one_warning(monkeypatch, tmp_path, warned):
    compiler = SETTINGS.parent / "bin/bisheng"
    working = compiler.read_text()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for cached in (binaries.find_binary, binaries._compiled):
        cached.cache_clear()
    compiler.write_text("#!/bin/sh\necho 'error: out of luck' >&2; exit 1\n")
    try:
        assert hits_of(lambda: (write(), every_op(X.npu()))) == 0
    finally:
        compiler.write_text(working)
    [warning] = warned()
    assert "out of luck" in warning


def test_a_failed_launch_falls_back_with_one_warning(warned):
    (SETTINGS / "aclrtLaunchKernelWithHostArgs").write_text("107000 2")
    assert hits_of(lambda: [write(at) for at in (1, 1, 2, 3)], with_write()) == 1
    [warning] = warned()
    assert "107000" in warning


def test_an_unreachable_service_leaves_the_stock_kernels_with_one_warning(warned):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05, retries=0)
        assert hits_of(write, use_winners(client)) == 0
    [warning] = warned()
    assert "GET /export" in warning


def test_a_bad_file_is_an_error(tmp_path):
    for source, cause in ((tmp_path / "none.jsonl", "none.jsonl"), (b"{}\n", "line 1")):
        with pytest.raises(Refused, match=cause):
            use_winners(source).start()
    with pytest.raises(Refused, match="cache is 'hot'"):
        use_winners(b"", cache="hot")
    assert hits_of(write, with_write()) == 1


def test_a_service_gives_the_winners_and_takes_the_misses(tmp_path):
    url, x = os.environ["SERVICE_URL"], X.npu()
    slower = view_copy(x[:, :2], x[:, 2:4].contiguous())
    (tmp_path / "winners.jsonl").write_bytes(export_of(winning(WRITE), winning(slower, beaten=False)))
    imported = run_cli("import", tmp_path / "winners.jsonl", "--db", os.environ["SERVICE_DB"])
    assert imported.returncode == 0, imported.stderr
    with Client(url) as client, use_winners(client) as winners:
        write()
        x[:, :2] = X[:, :2].contiguous().npu()
        for _ in range(3):
            x.transpose(0, 2).contiguous()
        winners.send_untuned()
    assert str(winners) == "1 hits, 7 misses, 1 untuned workloads"
    winners.untuned.save(tmp_path / "misses.jsonl")
    saved = json.loads((tmp_path / "misses.jsonl").read_text())
    [wanted] = httpx.get(f"{url}/wanted").json()["items"]
    assert (saved["count"], saved["src"]["stride"]) == (3, [1, 6, 30])
    assert (wanted["calls"], wanted["workload"]["src"]) == (3, saved["src"])
