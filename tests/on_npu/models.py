"""Under `use_winners`, PyTorch's own samples and two real models give the same bits."""

from functools import partial

import pytest
import torch
import transformers
from torch.testing._internal.common_methods_invocations import op_db

from support.standin.tensors import hits_of, observed, to_npu, winners_of

NAMES = ("cat", "flip", "clamp", "clamp_min", "clamp_max", "masked_fill", "constant_pad_nd", "contiguous")
NAMES += ("nn.functional.pad", "stack", "clone")
SAMPLED = [op for op in op_db if op.name in NAMES and "negative" not in op.variant_test_name]


@pytest.mark.parametrize("op", SAMPLED, ids=lambda op: op.full_name)
def test_the_samples_of_op_db(op):
    torch.manual_seed(0)
    calls = []
    for number, drawn in enumerate(op.sample_inputs("cpu", torch.float32)):
        dtype = (torch.float32, torch.bfloat16, torch.int32)[number % 3]
        dense = drawn.transform(partial(cast, dtype=dtype))
        for sample in (dense, dense.noncontiguous()):
            calls.append((op.op, sample))
            if op.inplace_variant and not sample.broadcasts_input:
                calls.append((op.inplace_variant, sample))

    def run(function, sample):
        first, args, kwargs = arguments = to_npu((sample.input, sample.args, sample.kwargs))
        return function(first, *args, **kwargs), arguments

    hits = hits_of(lambda: [run(*call) for call in calls])
    # The others have no axes or no elements, or would take several launches.
    assert hits == 0 if op.name == "stack" else hits >= len(calls) / 8


def cast(value, dtype):
    return value.to(dtype) if isinstance(value, torch.Tensor) and value.is_floating_point() else value


def on_npu(config, **options):
    """`Module.npu` would give the weights of a convolution a private format, which the stand-in lacks."""
    model = transformers.AutoModel.from_config(config, attn_implementation="eager", **options)
    return model.eval()._apply(torch.Tensor.npu)


def llama():
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "vocab_size": 50}
    model = on_npu(transformers.LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2))
    mask, positions = torch.full((2, 1, 7, 7), -torch.inf).triu(1).npu(), torch.arange(7)[None].npu()
    return lambda ids: model(ids, mask, positions).last_hidden_state, lambda: torch.randint(50, (2, 7))


def swin():
    sizes = {"image_size": 20, "patch_size": 2, "embed_dim": 8, "window_size": 4}
    model = on_npu(transformers.SwinConfig(**sizes, depths=[2], num_heads=[2]), add_pooling_layer=False)
    return lambda pixels: model(pixels).last_hidden_state, lambda: torch.randn(1, 3, 20, 20)


@pytest.mark.parametrize("make", [llama, swin])
@torch.no_grad()
def test_a_model_eager_and_captured(make):
    torch.manual_seed(0)
    forward, draw = make()
    given, graph = draw().npu(), torch.npu.NPUGraph()
    hits = hits_of(partial(forward, given))
    assert hits >= 9
    with winners_of(partial(forward, given), gain_us=1) as winners, torch.npu.graph(graph):
        result = forward(given)
    assert winners.hits == hits
    for _ in range(2):
        given.copy_(draw())
        graph.replay()
        assert observed(result) == observed(forward(given)) and result.cpu().isfinite().all()
