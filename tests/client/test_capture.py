import pytest

from support.architectures import CONFIGS, build, torch
from tilewright.client import Offline, capture
from tilewright.formats.files import read_workloads

MODES = (torch.no_grad, torch.inference_mode)
pad = torch.nn.functional.pad
checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint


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


def test_a_parameter_can_be_cut_into_views():
    weight = torch.nn.Parameter(torch.randn(6, 4))
    workloads = captured(lambda: weight.chunk(3)[1].narrow(1, 1, 2).contiguous())
    assert [workload["src"] for workload in workloads] == [view(24, [2, 2], [4, 1], 9)]


def test_a_backward_pass_is_captured_too():
    x = torch.randn(4, 6, requires_grad=True)
    with capture() as workloads:
        x.masked_fill(torch.eye(4, 6, dtype=torch.bool), 3).sum().backward()
    assert [w["scalar"] for w in workloads if w["op"] == "select_with_bytes_mask"] == [3, 0]
    assert torch.equal(x.grad, 1 - torch.eye(4, 6))


def test_a_call_under_vmap_is_captured_with_its_batch_and_cond_is_reported():
    x = torch.randn(2, 3, 4, 4)
    workloads = captured(lambda: torch.vmap(lambda one: one.clamp(0, 1))(x))
    assert [workload["shape"] for workload in workloads] == [[2, 3, 4, 4]]
    workloads = captured(lambda: torch.vmap(lambda one: pad(one, [1, 1, 1, 1], "circular"))(x))
    assert [workload["dst"]["size"][:2] for workload in workloads] == [[2, 3]] * 5
    positive = x.sum() > 0
    workloads = captured(lambda: torch.ops.higher_order.cond(positive, torch.clone, torch.neg, (x,)))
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
    wide, sparse, mask, ones = x.to(torch.complex128), x.to_sparse(), x > 0, torch.ones(2, 6)

    def run():
        x.half(), x.to("meta"), wide.t().contiguous(), sparse.clone(), x[:0].clone(), rows.clamp(0.5)
        torch.where(mask, x, x), torch.where(mask, x, x), x.scatter_add(0, rows[:, None], x), x.softmax(0)
        x.t() @ x, x.view(-1).unsqueeze(0), torch.empty_like(x)
        return x.index_copy_(0, rows, ones)

    workloads = captured(run)
    assert list(workloads) == []
    assert workloads.missed == {
        "to_copy: a cast from float32 to float16": 1,
        "to_copy: a transfer between devices": 1,
        "clone: unsupported dtype 'torch.complex128'": 1,
        "clone: a sparse or nested tensor has no strides": 1,
        "clone: empty view": 1,
        "clamp: a cast from int64 to float32": 1,
        "where": 2,
        "scatter_add": 1,
        "softmax": 1,
        "index_copy": 1,
    }
    workloads.save(tmp_path / "workloads.jsonl")
    assert "workloads.jsonl lacks some calls" in caplog.text
    assert "2 x: where" in caplog.text
    assert "2 x: where" in str(workloads)


def test_the_share_of_bytes_counts_what_each_call_reads_and_writes():
    x, table, ids = torch.randn(10, 10), torch.randn(1000, 10), torch.arange(5)

    def run():
        x.clone(), x + x[0], torch.embedding(table, ids)
        return table.index_copy_(0, ids, x[:5])

    workloads = captured(run)
    assert (workloads.covered_bytes, workloads.coverage) == (800, 800 / 2720)
    assert workloads.missed_bytes == {"add": 840, "embedding": 440, "index_copy": 640}
    assert str(workloads).splitlines()[1:3] == [
        "The workloads cover 29% of the bytes moved outside matrix products",
        "  not captured, 1 x: add (31%)",
    ]


def test_only_the_largest_ops_left_out_are_printed():
    x = torch.rand(8)
    names = ["abs", "neg", "exp", "log", "sin", "cos", "tan", "tanh", "sqrt", "erf", "floor", "ceil"]
    workloads = captured(lambda: torch.stack([getattr(x, name)() for name in names]))
    assert list(workloads.missed) == names
    assert str(workloads).splitlines()[12:] == ["  and 2 more, which `missed` lists"]


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("write", "missed"),
    [
        (lambda view: view.fill_(0), ["fill"]),
        (lambda view: view.add_(1), ["add"]),
        (lambda view: torch.neg(view, out=view), ["neg"]),
        (lambda view: view.clamp_(0, 1), []),
    ],
)
def test_any_write_into_a_view_with_gaps_ends_in_view_copy(device, write, missed):
    x = torch.ones(2, 6, 16, device=device)
    workloads = captured(lambda: (write(x[:, :, :8]), x)[1])
    [launch] = requests(workloads.view_copy_launches())
    assert launch["dst"] == view(192, [2, 6, 8], [96, 16, 1])
    assert launch["src"] == view(96, [2, 6, 8], [48, 8, 1])
    assert [it["dst"] for it in workloads if "[ViewCopy]" in it["name"]] == [launch["dst"]]
    assert list(workloads.missed) == missed
    assert not captured(lambda: (write(x[1]), x)[1]).view_copy_launches()


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_so_does_a_number_that_is_assigned_to_a_slice(device):
    x = torch.ones(6, 16, device=device)
    with capture() as workloads:
        x[:, :4] = 0
    assert [it["dst"] for it in workloads.view_copy_launches()] == [view(96, [6, 4], [16, 1])]


def test_a_roll_is_copies_that_pytorch_does_not_send_to_view_copy():
    x = torch.randn(4, 6)
    workloads = captured(lambda: x.roll(2, 1).flip(0))
    assert [it["name"] for it in workloads] == ["view_copy_0", "view_copy_1", "view_copy_2"]
    assert not workloads.view_copy_launches()
    assert_served(workloads, "Ascend950PR_9599")


def test_the_copying_forms_of_views_are_copies():
    x = torch.randn(4, 6)
    workloads = captured(lambda: torch.permute_copy(x.narrow_copy(1, 2, 3), [1, 0]))
    assert [it["src"] for it in workloads] == [view(24, [4, 3], [6, 1], 2), view(12, [3, 4], [1, 3])]


def test_a_circular_pad_is_five_view_copy_launches():
    x = torch.randn(2, 3, 8, 8)
    launches = captured(lambda: pad(x, [1, 1, 1, 1], "circular")).view_copy_launches()
    assert [it["dst"]["size"][2:] for it in launches] == [[8, 8], [10, 1], [10, 1], [1, 10], [1, 10]]


@pytest.mark.parametrize("reentrant", [True, False])
def test_a_pad_that_a_checkpoint_recomputes_is_a_pad(reentrant):
    layer = torch.nn.Conv2d(3, 4, 3, padding=1, padding_mode="circular")
    x = torch.randn(2, 3, 8, 8, requires_grad=True)
    with capture() as plain:
        layer(x).sum().backward()
    wanted, x.grad = x.grad, None
    layer.zero_grad()
    with capture() as workloads:
        checkpoint(layer, x, use_reentrant=reentrant).sum().backward()
    assert torch.equal(x.grad, wanted)
    assert list(workloads) == [{**it, "count": it["count"] + (it["op"] == "circular_pad")} for it in plain]
    assert "circular_pad" in {it["op"] for it in plain}


@pytest.mark.parametrize("options", [{}, {"is_causal": True}, {"dropout_p": 0.5}])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_attention_is_one_matrix_product_on_meta_too(options, dtype):
    def attend(device):
        heads = torch.ones(2, 16, 4, 8, device=device, dtype=dtype).transpose(1, 2)

        def run():
            torch.manual_seed(0)
            return torch.nn.functional.scaled_dot_product_attention(heads, heads, heads, **options)

        return run

    for device in ("cpu", "meta"):
        workloads = captured(attend(device))
        assert (list(workloads), workloads.missed) == ([], {})


def test_a_model_gives_the_same_workloads_on_meta_as_on_the_cpu():
    def workloads(device):
        with torch.device(device):
            layer, x = (
                torch.nn.TransformerEncoderLayer(32, 4, 48, batch_first=True).eval(),
                torch.ones(2, 9, 32),
            )
        with torch.no_grad(), capture() as found:
            layer(x)
        return list(found), found.missed_bytes

    assert workloads("meta") == workloads("cpu")
    assert workloads("cpu")[0]


def test_captures_nest_and_leave_pytorch_as_it_was():
    x = torch.randn(1, 4, 4)
    with capture() as outer:
        with capture() as inner:
            pad(x, [1, 1], "circular").masked_fill(x[:, :, :1] > 0, 2)
        pad(x, [1, 1], "circular")
    assert [[it["count"] for it in workloads] for workloads in (inner, outer)] == [[1, 1], [2, 1]]
    assert not torch._C._dispatch_has_kernel_for_dispatch_key("aten::_pad_circular", "AutogradCPU")
