import pytest

from support.architectures import CONFIGS, build, torch
from tilewright.client import Offline, capture
from tilewright.formats.files import read_workloads

MODES = (torch.no_grad, torch.inference_mode)
pad = torch.nn.functional.pad


def captured(run):
    """The workloads of a call, which neither mode may change; nor may capturing change its result."""
    both = []
    for mode in MODES:
        with mode():
            expected = run()
            with capture() as workloads:
                result = run()
        assert result.is_meta or torch.equal(result, expected)
        both.append(workloads)
    assert list(both[0]) == list(both[1])
    assert both[0].missed == both[1].missed
    return both[0]


def requests(workloads):
    return [{name: w[name] for name in w if name not in ("name", "count")} for w in workloads]


def view(storage, size, stride, offset=0):
    return {"storage_shape": [storage], "size": size, "stride": stride, "offset": offset}


def assert_served(workloads, soc, **options):
    answers = Offline(b"", soc=soc).batch(workloads, **options)
    assert [answer for answer in answers if not isinstance(answer, dict)] == []


@pytest.mark.parametrize("name", CONFIGS)
def test_every_workload_of_a_real_architecture_is_served(name, tmp_path):
    workloads = captured(build(name))
    workloads.save(tmp_path / "workloads.jsonl")
    saved = [record.fields for record in read_workloads(tmp_path / "workloads.jsonl")]
    assert saved == list(workloads)
    also = {"swin": {"select_with_bytes_mask"}, "deberta-v2": {"clamp", "select_with_bytes_mask"}}
    assert {workload["op"] for workload in saved} >= {"view_copy", *also.get(name, ())}
    assert_served(saved, "Ascend950PR_9599")
    assert_served(saved, "Ascend950PR_9599", kernel="tilewright")


def test_the_merging_of_heads_is_counted_once_a_layer():
    merge = {
        "dst": view(704, [2, 11, 4, 8], [352, 32, 8, 1]),
        "src": view(704, [2, 11, 4, 8], [352, 8, 88, 1]),
    }
    assert [w["count"] for w in captured(build("llama")) if merge.items() <= w.items()] == [2]


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_a_circular_convolution_is_one_pad_and_no_copies(rank, device):
    layer = getattr(torch.nn, f"Conv{rank}d")(3, 4, 5, padding=2, padding_mode="circular", device=device)
    x = torch.randn(2, 3, *[9] * rank, device=device)
    workloads = captured(lambda: layer(x))
    assert requests(workloads) == [
        {"op": "circular_pad", "dtype": "float32", "shape": list(x.shape), "pad": [2, 2] * rank}
    ]
    assert not workloads.missed
    assert_served(workloads, "Ascend910B2")


def test_every_way_to_ask_for_a_circular_pad_is_one_workload():
    x, layer = torch.randn(1, 5, 6), torch.nn.CircularPad2d((1, 2, 0, 1))
    pads = [1, 2, 0, 1]
    workloads = captured(
        lambda: layer(x) + pad(input=x, pad=pads, mode="circular") + torch.ops.aten.pad(x, pads, "circular")
    )
    assert [(workload["op"], workload["count"]) for workload in workloads] == [("circular_pad", 3)]


def test_capturing_goes_on_after_a_pad_that_failed():
    with capture() as workloads:
        with pytest.raises(RuntimeError):
            pad(torch.zeros(1, 2, 2), [5, 5, 5, 5], mode="circular")
        torch.zeros(3).clone()
    torch.zeros(4).clone()
    assert [workload["dst"]["size"] for workload in workloads] == [[3]]


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_only_writes_into_a_view_with_gaps_are_marked(device):
    cache, keys = torch.zeros(2, 4, 16, 8, device=device), torch.randn(2, 3, 4, 8, device=device)

    def run():
        for _ in range(2):
            cache[:, :, 5:8] = keys.transpose(1, 2)
        cache[1].transpose(0, 2).copy_(cache[0, 0, 0, :4])  # no gaps, though not contiguous
        return keys.transpose(1, 2).reshape(-1)

    workloads = captured(run)
    write, broadcast, reshape = workloads
    dst = view(1024, [2, 4, 3, 8], [512, 128, 8, 1], 40)
    marked = {"name": "view_copy_0 [ViewCopy]", "count": 2, "op": "view_copy", "dtype": "float32", "dst": dst}
    assert write == {**marked, "src": view(192, [2, 4, 3, 8], [96, 8, 32, 1])}
    assert (broadcast["name"], broadcast["src"]) == ("view_copy_1", view(1024, [8, 16, 4], [0, 0, 1]))
    assert (reshape["name"], reshape["src"]) == ("view_copy_2", write["src"])
    assert list(workloads.view_copy_launches()) == [
        {**marked, "src": view(192, [2, 4, 3, 8], [96, 24, 8, 1])}
    ]


@pytest.mark.parametrize("bias", [True, False])
def test_the_copies_inside_a_linear_layer_are_the_same_in_both_modes(bias):
    layer, x = torch.nn.Linear(8, 4, bias=bias), torch.randn(3, 5, 8).transpose(0, 1)
    assert [workload["src"]["stride"] for workload in captured(lambda: layer(x))] == [[8, 40, 1]]


def test_a_backward_pass_is_captured_too():
    x = torch.randn(4, 6, requires_grad=True)
    with capture() as workloads:
        x.masked_fill(torch.eye(4, 6, dtype=torch.bool), 3).sum().backward()
    assert [w["scalar"] for w in workloads if w["op"] == "select_with_bytes_mask"] == [3, 0]
    assert torch.equal(x.grad, 1 - torch.eye(4, 6))


def test_what_hides_its_tensors_still_runs_and_is_reported():
    x = torch.randn(2, 3, 4, 4)
    workloads = captured(lambda: torch.vmap(lambda one: pad(one, [1, 1, 1, 1], "circular"))(x))
    assert [reason.partition(":")[0] for reason in workloads.missed] == ["pad"]
    workloads = captured(lambda: torch.ops.higher_order.cond(x.sum() > 0, torch.clone, torch.neg, (x,)))
    assert workloads.missed == {"whatever runs inside cond": 1}


def test_a_compiled_function_is_captured_and_still_compiles_afterwards():
    graphs, x = [], torch.ones(3, 4)
    compiled = torch.compile(
        lambda: x.mT.contiguous(), backend=lambda graph, _: graphs.append(graph) or graph
    )
    with capture() as workloads:
        compiled()
    assert (len(workloads), len(graphs)) == (1, 0)
    compiled()
    assert len(graphs) == 1


def test_masks_and_bounds_keep_their_kinds_and_exact_values():
    scores, ids = torch.randn(2, 3, 5, 7), torch.arange(6)
    padding = torch.rand(2, 1, 1, 7) > 0.5

    def run():
        ids.clamp(-(2**62) - 1, 2**62 + 1)
        ids.masked_fill(ids > 2, 1.0)
        scores.clamp_min(torch.tensor(0.25))
        scores.clip(max=scores + 1)
        scores.masked_fill(padding.expand(2, 3, 5, 7), -torch.inf)
        return scores.masked_fill(padding, torch.tensor(-torch.inf))

    workloads = captured(run)
    wide, integer, lower, upper, fill = workloads
    assert (wide["min"], wide["max"], repr(integer["scalar"])) == (-(2**62) - 1, 2**62 + 1, "1")
    assert [(w["min"], w["max"]) for w in (lower, upper)] == [(0.25, None), (None, "tensor")]
    assert (fill["count"], fill["mask_shape"], fill["scalar"]) == (2, [2, 1, 1, 7], "-inf")
    assert_served(workloads, "Ascend950PR_9599")


def test_what_no_workload_expresses_is_counted_and_reported(tmp_path, caplog):
    x, rows = torch.randn(4, 6), torch.tensor([0, 2])
    doubles, sparse = x.to(torch.complex128), x.to_sparse()

    def run():
        x.half(), x.to("meta"), doubles.t().contiguous(), sparse.clone(), x[:0].clone()
        x.masked_fill(x[:, :1] > 0, 0), x.clamp(x[0]), rows.clamp(0.5)
        torch.cat([x, x]), torch.cat([x, x], 1), torch.where(x > 0, x, -x), pad(x, [1, 1])
        return x.index_copy_(0, rows, torch.ones(2, 6))

    workloads = captured(run)
    assert list(workloads) == []
    assert workloads.missed == {
        "to_copy: a cast from float32 to float16": 1,
        "to_copy: a transfer between devices": 1,
        "clone: unsupported dtype 'torch.complex128'": 1,
        "clone: a sparse or nested tensor has no strides": 1,
        "clone: empty view": 1,
        "masked_fill: the mask is broadcast along the last axis": 1,
        "clamp: min is a tensor of another shape than x": 1,
        "clamp: a cast to the type of a bound": 1,
        "cat": 2,
        "where": 1,
        "constant_pad_nd": 1,
        "index_copy": 1,
    }
    workloads.save(tmp_path / "workloads.jsonl")
    assert "workloads.jsonl lacks some calls" in caplog.text
    assert "2 x: cat" in caplog.text
    assert "2 x: cat" in str(workloads)
