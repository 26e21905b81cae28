"""The real torch_npu computes on the stand-in, and keeps its time."""

import torch


def test_operators_graphs_streams_and_events():
    x = torch.arange(24.0).view(4, 6)
    there = x.npu()
    assert torch.equal(torch.cat([there.T, there.T + 1]).cpu(), torch.cat([x.T, x.T + 1]))

    graph, side = torch.npu.NPUGraph(), torch.npu.Stream()
    with torch.npu.graph(graph):
        there[:, :2].add_(1)
    graph.replay()
    graph.replay()
    side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        assert torch.equal(there.cpu()[:, :2], x[:, :2] + 2)

    start, end = (torch.npu.Event(enable_timing=True) for _ in range(2))
    start.record()
    there.flip(0)
    end.record()
    end.synchronize()
    assert round(start.elapsed_time(end) * 1000) == 20
