"""The layers that PyTorch gives to cuDNN agree with `cpu`, forwards and backwards."""

import copy

import pytest
import torch
from torch import nn
from torch.utils._pytree import tree_leaves


def agree(layer, *inputs, call=lambda layer, *inputs: layer(*inputs), tolerance=1e-4):
    found = []
    for place in ("cuda", torch.float32), ("cpu", torch.float64):
        moved, given = copy.deepcopy(layer).to(*place), [it.detach().to(*place).requires_grad_() for it in inputs]
        outputs = tree_leaves(call(moved, *given))
        loss = sum(output.sin().sum() for output in outputs)
        found.append([*outputs, *torch.autograd.grad(loss, [*given, *moved.parameters()]), *moved.buffers()])
    torch.testing.assert_close(*found, atol=tolerance, rtol=tolerance, check_device=False, check_dtype=False)


@pytest.fixture(autouse=True)
def seeded():
    assert torch.backends.cudnn.is_acceptable(torch.ones(1, device="cuda"))
    torch.manual_seed(0)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("kind", [nn.Conv2d, nn.ConvTranspose2d])
@pytest.mark.parametrize("channels, groups", [((3, 20), 1), ((20, 3), 1), ((12, 8), 4), ((20, 20), 20)])
def test_convolution(layout, kind, channels, groups):
    layer = nn.Sequential(kind(*channels, (3, 2), (2, 1), 1, groups=groups, dilation=2), nn.BatchNorm2d(channels[1]))
    agree(layer.to(memory_format=layout), torch.randn(2, channels[0], 7, 19).to(memory_format=layout), tolerance=5e-4)


def test_fused_convolution():
    x, w, z, bias = map(torch.randn, [(2, 8, 9, 9), (8, 8, 3, 3), (2, 8, 9, 9), (8,)])
    found = torch.cudnn_convolution_add_relu(x.cuda(), w.cuda(), z.cuda(), 0.5, bias.cuda(), [1, 1], [1, 1], [1, 1], 1)
    torch.testing.assert_close(found.cpu(), (torch.conv2d(x, w, bias, 1, 1) + 0.5 * z).relu(), atol=1e-4, rtol=1e-4)


def test_a_graph_replays_a_convolution():
    layer, x, graph = (
        nn.Conv2d(3, 8, 3, padding=1).cuda(),
        torch.zeros(2, 3, 9, 9, device="cuda"),
        torch.cuda.CUDAGraph(),
    )
    layer(x)
    with torch.cuda.graph(graph):
        y = layer(x)
    for _ in range(2):
        x.copy_(torch.randn(x.shape))
        graph.replay()
        assert torch.equal(y, layer(x))


@pytest.mark.parametrize(
    "kind, options",
    [(nn.RNN, {"bias": False}), (nn.GRU, {"batch_first": True}), (nn.LSTM, {}), (nn.LSTM, {"proj_size": 5})],
)
def test_recurrent(kind, options):
    def packed(layer, x):
        output, state = layer(nn.utils.rnn.pack_padded_sequence(x, [2, 6, 3, 6, 1, 4], enforce_sorted=False))
        return output.data, state

    layer, x = kind(7, 20, num_layers=2, bidirectional=True, **options), torch.randn(6, 6, 7)
    agree(layer, x)
    agree(layer, x, call=packed)


def test_dropout_between_recurrent_layers_varies_only_in_training():
    layer, x = nn.LSTM(4, 16, num_layers=2, dropout=0.5).cuda(), torch.randn(5, 3, 4).cuda()
    assert not torch.equal(layer(x)[0], layer(x)[0])
    assert torch.equal(layer.eval()(x)[0], layer(x)[0])


def test_grid_sample():
    def sample(_, x, grid):
        return nn.functional.grid_sample(x, grid, align_corners=True)

    agree(nn.Identity(), torch.randn(2, 3, 5, 6), torch.randn(2, 4, 7, 2), call=sample)
