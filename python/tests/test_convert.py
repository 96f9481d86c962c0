import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
import torch
from onnx import helper
from torch import nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from warpgauge.convert.cli import main
from warpgauge.convert.onnx_file import from_onnx
from warpgauge.convert.pytorch import from_torch
from warpgauge.errors import InputError
from warpgauge.programs import host_program

ROOT = Path(__file__).parents[2]
IMAGE, TOKENS = (1, 8, 14, 14), (1, 16, 32)


class Network(nn.Module):
    """`forward` is given the input and then the parts."""

    def __init__(self, forward, *parts):
        super().__init__()
        self.function, self.parts = forward, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def conv(size=3, inputs=8, outputs=8, **options):
    return nn.Conv2d(inputs, outputs, size, **options)


def linears(*sizes):
    return [nn.Linear(*pair) for pair in sizes]


def between(*parts):
    return nn.Sequential(conv(1), *parts, conv(1))


def heads(x, count=2):
    return x.unflatten(-1, (count, -1)).transpose(1, 2)


def plain_attention(x, qkv, out):
    q, k, v = map(heads, qkv(x).chunk(3, -1))
    scores = (q @ k.mT / 4).masked_fill(torch.ones(16, 16).tril() == 0, -1e9)
    return out((scores.softmax(-1) @ v).transpose(1, 2).flatten(2))


def rotary_attention(x, q, k, v):
    def rotate(y):
        return y * torch.ones(8) + torch.cat([-y[..., 4:], y[..., :4]], -1) * torch.ones(8)

    keys, values = rotate(heads(k(x))), heads(v(x))
    return F.scaled_dot_product_attention(rotate(heads(q(x), 4)), keys, values, enable_gqa=True)


def windows(x, qkv):
    return F.scaled_dot_product_attention(*qkv(x).view(4, 4, 3, 2, 16).permute(2, 0, 3, 1, 4))


def half_residual(x, stem, inner):
    kept, half = stem(x).chunk(2, 1)
    return torch.cat([kept, half + inner(half)], 1)


def gated_halves(x, up, down):
    gate, value = up(x).chunk(2, -1)
    return down(F.silu(gate) * value)


def rms_norm(x, first, last):
    y = first(x)
    return last(y * torch.rsqrt(y.pow(2).mean(-1, keepdim=True) + 1e-6))


def written_in_place(x, first, last):
    buffer = torch.zeros(1, 16, 64)
    buffer[..., :32] = first(x)
    return last(buffer)


def rows_of(table):
    text = io.StringIO()
    table.write(text)
    return list(csv.DictReader(io.StringIO(text.getvalue()))), text.getvalue()


def outline(rows):
    """Each row's op and what is fused into it."""
    columns = "op", "norm", "act", "residual"
    return " ".join("+".join(row[name] for name in columns if row[name]) for row in rows)


def count_flops_in_c(text, folder):
    (folder / "table.csv").write_text(text)
    flags = (
        "--device cpu --dtype fp32 --confirm 0 --format csv --iterations 1 --warmup 0 --cache hot"
    )
    command = [host_program("model"), "--model", folder / "table.csv", *flags.split()]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert "table.csv:" not in done.stderr
    return float(next(csv.DictReader(io.StringIO(done.stdout)))["flops"])


CONVERTED = {
    "input conv+batch+relu maxpool conv+silu+after pointwise conv+relu+before avgpool linear": (
        IMAGE,
        Network(
            lambda x, stem, deep, mix, head: head(
                (mix(torch.cat([y := stem(x), z := y + deep(y)], 1)) + z).relu().mean((2, 3))
            ),
            nn.Sequential(conv(bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
            nn.Sequential(conv(padding=1, groups=8), nn.SiLU()),
            conv(1, 16),
            nn.Linear(8, 5),
        ),
    ),
    "input linear attention linear+before norm+layer linear+gelu linear+before norm+layer": (
        TOKENS,
        nn.TransformerEncoderLayer(32, 2, 64, activation="gelu", batch_first=True),
    ),
    "input linear linear linear attention": (
        TOKENS,
        Network(rotary_attention, *linears((32, 32), (32, 16), (32, 16))),
    ),
    "input linear linear pointwise+swiglu linear": (
        TOKENS,
        Network(
            lambda x, gate, up, down: down(F.silu(gate(x)) * up(x)),
            *linears((32, 64), (32, 64), (64, 32)),
        ),
    ),
    "input linear pointwise+swiglu linear": (
        TOKENS,
        Network(gated_halves, *linears((32, 128), (64, 32))),
    ),
    "input linear norm+rms linear": (TOKENS, Network(rms_norm, *linears((32, 32), (32, 8)))),
    "input norm+rms linear": (TOKENS, nn.Sequential(nn.RMSNorm(32), nn.Linear(32, 8))),
    "input conv pointwise conv+before pointwise": (
        IMAGE,
        Network(half_residual, conv(outputs=16), conv(padding=1)),
    ),
    "input conv maxpool conv": (IMAGE, between(nn.MaxPool2d(3, 2, ceil_mode=True))),
    "input conv conv conv": (IMAGE, between(nn.ReflectionPad2d(1), conv())),
    "input conv avgpool conv": (IMAGE, between(nn.AdaptiveAvgPool2d(4))),
    "input conv upsample conv": ((1, 8, 6, 10), between(nn.Upsample(scale_factor=2))),
    "input conv+silu conv": (IMAGE, between(Network(lambda x: x * x.sigmoid()))),
    "input conv+before": (IMAGE, Network(lambda x, part: x + part(x), conv(padding=1))),
    "input conv": ((1, 8, 20), nn.Conv1d(8, 4, 5, 2, 2)),
}


@pytest.mark.parametrize("expected", CONVERTED)
def test_warpgauge_model_counts_the_frameworks_flops(expected, tmp_path):
    shape, network = CONVERTED[expected]
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network.eval()(torch.zeros(shape))
    rows, text = rows_of(from_torch(network, torch.zeros(shape)))
    assert outline(rows) == expected
    assert count_flops_in_c(text, tmp_path) == counter.get_total_flops()


def test_attention_that_is_spelt_out_is_one_row():
    network = Network(plain_attention, *linears((32, 96), (32, 32)))
    rows, _ = rows_of(from_torch(network, torch.zeros(TOKENS)))
    assert outline(rows) == "input linear attention linear"
    assert [rows[2][name] for name in ("heads", "seq", "head_dim", "causal")] == [
        "2",
        "16",
        "16",
        "1",
    ]


def test_more_inputs_than_a_row_takes_are_joined_in_stages(tmp_path):
    parts = [conv(1) for _ in range(40)]
    network = Network(lambda x, *all: all[-1](torch.cat([p(x) for p in all[:-1]], 1)), *parts)
    network.parts.append(conv(1, 320))
    _, text = rows_of(from_torch(network, torch.zeros(1, 8, 2, 2)))
    assert count_flops_in_c(text, tmp_path) == 2 * 2 * 4 * 8 * 320


REFUSED = {
    "LSTM.*recurrent": (TOKENS, nn.LSTM(32, 32)),
    "GRU.*recurrent": (TOKENS, nn.GRU(32, 32)),
    "group norm": (IMAGE, between(nn.GroupNorm(2, 8))),
    "transposed convolution": (IMAGE, between(nn.ConvTranspose2d(8, 8, 2, 2))),
    "one-sided padding": (IMAGE, between(nn.ZeroPad2d((1, 2, 1, 2)), conv(4))),
    "3 dimensions": ((1, 8, 4, 4, 4), nn.Conv3d(8, 8, 1)),
    "dilated pool": (IMAGE, between(nn.MaxPool2d(2, dilation=2))),
    "whole factor": (IMAGE, between(nn.Upsample(scale_factor=1.5))),
    "pixel_shuffle": (IMAGE, nn.Sequential(conv(1), nn.PixelShuffle(2))),
    "reading 8 channels of 14 x 14": (IMAGE, between(Network(lambda x: x[:, :, ::2]))),
    "mul in '1'.*squeeze-and-excitation": (
        IMAGE,
        between(Network(lambda x, p: x * p(x.mean((2, 3), True)).sigmoid(), conv(1))),
    ),
    "cross-attention.* 4 queries to 16 keys": (
        TOKENS,
        Network(lambda x: F.scaled_dot_product_attention(heads(x[:, :4]), heads(x), heads(x))),
    ),
    "within windows": (TOKENS, Network(windows, nn.Linear(32, 96))),
    "weight on the left": (TOKENS, Network(lambda x: torch.ones(1, 16, 16) @ x)),
    "bmm.*different weights": (TOKENS, Network(lambda x: x.view(4, 4, 32) @ torch.ones(4, 32, 8))),
    "bmm.*outside attention": (TOKENS, Network(lambda x, p: p(x) @ x.mT, nn.Linear(32, 32))),
    "routing to experts": (
        TOKENS,
        Network(lambda x, p: torch.ones(4, 8)[p(x).argmax(-1)], nn.Linear(32, 4)),
    ),
    "32768 FLOPs for the model's 49152.*addmm": (
        TOKENS,
        Network(written_in_place, *linears((32, 32), (64, 8))),
    ),
    "FLOPs.*convolution": ((2, 8, 6, 6), conv()),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_no_table_expresses_is_refused_by_name(message):
    shape, network = REFUSED[message]
    with pytest.raises(InputError, match=message):
        from_torch(network, torch.zeros(shape))


def test_the_module_is_left_as_it_was():
    network = between(nn.BatchNorm2d(8).eval())
    from_torch(network, torch.zeros(IMAGE))
    assert [part.training for part in network] == [True, False, True]


def save_onnx(folder, *nodes, shape=(1, 8, 20, 20)):
    sizes = {"w3": (8, 8, 3, 3), "w1": (8, 8, 1, 1), "matrix": (8, 5), "bias": (5,)}
    weights = [onnx.numpy_helper.from_array(torch.zeros(s).numpy(), n) for n, s in sizes.items()]
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
    y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "network", [x], [y], weights)
    path = str(folder / "network.onnx")
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def node(op, inputs, output, **options):
    return helper.make_node(op, inputs.split(), [output], **options)


def test_an_onnx_file_becomes_a_table(tmp_path):
    path = save_onnx(
        tmp_path,
        node("Conv", "x w3", "a", strides=[2, 2], pads=[1] * 4),
        node("Sigmoid", "a", "b"),
        node("Mul", "a b", "c"),
        node("Conv", "c w1", "d"),
        node("Add", "d c", "e"),
        node("Relu", "e", "f"),
        node("GlobalAveragePool", "f", "g"),
        node("Flatten", "g", "h"),
        node("MatMul", "h matrix", "i"),
        node("Add", "i bias", "y"),
        shape=("n", 8, "h", "w"),
    )
    with pytest.raises(InputError, match="the size of the input 'x' is open; give --shape"):
        from_onnx(path)
    rows, text = rows_of(from_onnx(path, (1, 8, 16, 16)))
    assert outline(rows) == "input conv+silu conv+relu+before avgpool linear"
    assert [row["bias"] for row in rows] == ["", "0", "0", "", "1"]
    assert count_flops_in_c(text, tmp_path) == 2 * (64 * 64 * 10 + 40)


@pytest.mark.parametrize(
    ("op", "options", "pad", "side"),
    [
        ("Conv", {"strides": [2, 2], "pads": [0, 0, 1, 1]}, "1", "10"),
        ("MaxPool", {"strides": [2, 2], "pads": [0, 0, 1, 1]}, "1", "10"),
        ("MaxPool", {"strides": [2, 2], "ceil_mode": 1}, "1", "10"),
        ("Conv", {"dilations": [2, 2], "auto_pad": "SAME_UPPER"}, "2", "20"),
    ],
)
def test_onnx_padding_gives_the_outputs_size(op, options, pad, side, tmp_path):
    first = node(op, "x w3" if op == "Conv" else "x", "a", kernel_shape=[3, 3], **options)
    rows, text = rows_of(from_onnx(save_onnx(tmp_path, first, node("Conv", "a w1", "y"))))
    assert (rows[1]["pad_h"], rows[2]["h"]) == (pad, side)
    assert count_flops_in_c(text, tmp_path) > 0


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (node("ConvTranspose", "a w3", "y"), "ConvTranspose.*transposed convolution"),
        (node("Einsum", "a a", "y", equation="nchw,nchw->nc"), "Einsum"),
        (node("Conv", "a w3", "y", pads=[0, 0, 1, 1]), "one-sided padding"),
    ],
)
def test_onnx_operators_are_refused_by_name(last, message, tmp_path):
    with pytest.raises(InputError, match=message):
        from_onnx(save_onnx(tmp_path, node("Conv", "x w1", "a"), last))


def language_model():
    print("loading")
    return nn.Sequential(nn.Embedding(10, 32), nn.Linear(32, 10), nn.LogSoftmax(-1))


@pytest.mark.parametrize("flags", [[], ["--meta"]])
def test_the_command_writes_only_the_table_to_its_output(flags, capsys):
    main([f"{__name__}:language_model", "--shape", "4,7", "--ids", *flags])
    printed = capsys.readouterr()
    rows = list(csv.DictReader(io.StringIO(printed.out)))
    assert (outline(rows), rows[1]["rows"]) == ("input linear", "7")
    assert printed.err == "loading\nleft out: _log_softmax (1)\n"


def test_the_script_names_a_missing_file(tmp_path):
    command = [sys.executable, ROOT / "scripts/layer_table.py", "missing.onnx"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "missing.onnx: [Errno 2]" in done.stderr
