import contextlib
import random
import re
import warnings

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from tables import count_flops_in_c, outline, rows_of, run_model
from warpgauge.convert.onnx_file import from_onnx
from warpgauge.convert.pytorch import from_torch, without_weights
from warpgauge.errors import InputError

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


def group_attention(x, norm, qkv, out):
    """As in a diffusion model's U-Net."""
    q, k, v = qkv(norm(x)).flatten(2).chunk(3, 1)
    return x + out((v @ (q.transpose(1, 2) @ k).softmax(-1).transpose(1, 2)).view_as(x))


def unet(x, down, deep, up, last):
    skip = down(x)
    grown = up(deep(skip))
    rows, columns = skip.shape[2] - grown.shape[2], skip.shape[3] - grown.shape[3]
    return last(torch.cat([skip, F.pad(grown, (0, columns, 0, rows))], 1))


def shifted_windows(x, stem, qkv):
    """As in Swin: 7 x 7 pixels are padded for windows of 4 x 4."""
    y = stem(x).permute(0, 2, 3, 1)
    tiles = F.pad(y, (0, 0, 0, 1, 0, 1)).roll((-2, -2), (1, 2)).view(2, 4, 2, 4, 8).transpose(1, 2)
    q, k, v = qkv(tiles.reshape(4, 16, 8)).view(4, 16, 3, 2, 4).permute(2, 0, 3, 1, 4)
    mixed = ((q @ k.transpose(2, 3)).softmax(-1) @ v).transpose(1, 2).reshape(2, 2, 4, 4, 8)
    return y + mixed.transpose(1, 2).reshape(1, 8, 8, 8)[:, :7, :7]


def cross_attention(x, q, k, v):
    return F.scaled_dot_product_attention(heads(q(x[:, 2:6])), heads(k(x)), heads(v(x)))


def focus(x):
    return torch.cat([x[..., i::2, j::2] for j in (0, 1) for i in (0, 1)], 1)


def shuffle(x):
    return x.view(1, 2, 4, 14, 14).transpose(1, 2).reshape(x.shape)


def channel_statistics(x):
    return torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)


def layer_norm(x):
    centred = x - x.mean(-1, keepdim=True)
    return centred / (centred.pow(2).mean(-1, keepdim=True) + 1e-6).sqrt()


def rms_norm(x, first, last):
    y = first(x)
    return last(y * torch.rsqrt(y.pow(2).mean(-1, keepdim=True) + 1e-6))


def written_in_place(x, first, last):
    buffer = torch.zeros(1, 16, 64)
    buffer[..., :32] = first(x)
    return last(buffer)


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
    "input linear+silu linear mul linear": (
        TOKENS,
        Network(
            lambda x, gate, up, down: down(F.silu(gate(x)) * up(x)),
            *linears((32, 64), (32, 64), (64, 32)),
        ),
    ),
    "input linear pointwise+silu mul linear": (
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
    "input conv pad conv conv": (IMAGE, between(nn.ReflectionPad2d((1, 2, 0, 1)), conv())),
    "input conv avgpool conv": (IMAGE, between(nn.AdaptiveAvgPool2d(4))),
    "input conv upsample conv": ((1, 8, 6, 10), between(nn.Upsample(scale_factor=2))),
    "input conv upsample crop pad conv": (IMAGE, between(nn.Upsample((29, 25)))),
    "input conv+silu conv": (IMAGE, between(Network(lambda x: x * x.sigmoid()))),
    "input conv+before": (IMAGE, Network(lambda x, part: x + part(x), conv(padding=1))),
    "input conv": ((1, 8, 20), nn.Conv1d(8, 4, 5, 2, 2)),
    "input conv avgpool conv mul+sigmoid conv": (
        IMAGE,
        between(Network(lambda x, p: x * p(x.mean((2, 3), True)).sigmoid(), conv(1))),
    ),
    "input conv reshape avgpool maxpool pointwise reshape conv mul+sigmoid conv": (
        IMAGE,
        between(Network(lambda x, p: x * p(channel_statistics(x)).sigmoid(), conv(1, 2, 1))),
    ),
    "input avgpool conv conv+before": (
        IMAGE,
        Network(lambda x, p, q: p(x.mean((2, 3), True)) + q(x), conv(1), conv(1)),
    ),
    "input conv norm+group+silu conv": (IMAGE, between(nn.GroupNorm(2, 8), nn.SiLU())),
    "input conv norm+group conv": (IMAGE, between(nn.InstanceNorm2d(8))),
    "input norm+group conv attention conv+before": (
        IMAGE,
        Network(group_attention, nn.GroupNorm(2, 8), conv(1, 8, 24), conv(1)),
    ),
    "input conv maxpool conv pad pointwise conv": (
        (1, 8, 9, 14),
        Network(unet, conv(1), nn.MaxPool2d(2), nn.ConvTranspose2d(8, 4, 2, 2), conv(1, 12)),
    ),
    "input conv conv conv": (IMAGE, between(nn.ConvTranspose2d(8, 8, 3, 2, 1, 1, groups=2))),
    "input conv pad permute linear attention permute crop+before": (
        IMAGE,
        Network(shifted_windows, conv(2, stride=2), nn.Linear(8, 24)),
    ),
    "input crop linear linear linear attention": (
        TOKENS,
        Network(cross_attention, *linears(*[(32, 32)] * 3)),
    ),
    "input linear permute reshape linear permute reshape linear": (
        TOKENS,
        Network(lambda x, p, q: q(torch.ones(1, 12, 16) @ p(x)), *linears((32, 32), (32, 8))),
    ),
    "input permute reshape conv": (IMAGE, Network(lambda x, p: p(focus(x)), conv(1, 32))),
    "input conv permute conv": (IMAGE, between(Network(shuffle))),
    "input conv permute reshape conv": (
        IMAGE,
        nn.Sequential(conv(1, 8, 32), nn.PixelShuffle(2), conv(1)),
    ),
    "input avgpool conv": (IMAGE, Network(lambda x, p: p(x[:, :, ::2, ::3]), conv(1))),
    "input linear norm+layer+gelu_new": (
        TOKENS,
        nn.Sequential(
            nn.Linear(32, 8), Network(layer_norm), Network(lambda x: x * (1 + (x + x**3).tanh()))
        ),
    ),
}


@pytest.mark.parametrize("expected", CONVERTED)
def test_warpgauge_model_counts_the_frameworks_flops(expected, tmp_path):
    shape, network = CONVERTED[expected]
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network.eval()(torch.zeros(shape))
    rows, text = rows_of(from_torch(network, torch.zeros(shape)))
    assert outline(rows) == expected
    assert count_flops_in_c(text, tmp_path) == counter.get_total_flops()


def exported(network, shape, folder):
    path = str(folder / "network.onnx")
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (torch.zeros(shape),), path, opset_version=17, dynamo=False)
    return path


# The exporter folds batch norms, and lacks some operators of the others.
NOT_EXPORTED = (
    r"batch|^input (linear linear linear attention|norm\+rms|conv avgpool conv$|linear attention)"
)


@pytest.mark.parametrize("expected", [key for key in CONVERTED if not re.search(NOT_EXPORTED, key)])
def test_onnx_gives_the_same_rows(expected, tmp_path):
    shape, network = CONVERTED[expected]
    rows, _ = rows_of(from_onnx(exported(network.eval(), shape, tmp_path)))
    assert outline(rows) == expected


@pytest.mark.parametrize(
    ("key", "op", "cells"),
    [
        ("input conv maxpool conv", "maxpool", {"pad_h": "0", "pad_bottom": "1", "pad_right": "1"}),
        (
            "input conv pad conv conv",
            "pad",
            {"pad_h": "0", "pad_w": "1", "pad_bottom": "1", "pad_right": "2"},
        ),
        ("input conv norm+group+silu conv", "norm", {"groups": "2"}),
        ("input conv norm+group conv", "norm", {"groups": "8"}),
        ("input conv permute conv", "permute", {"dims": "2 4", "order": "1 0"}),
        ("input permute reshape conv", "permute", {"dims": "2 7 16", "order": "1 0 2"}),
        ("input crop linear linear linear attention", "attention", {"seq": "4", "kv_seq": "16"}),
        ("input crop linear linear linear attention", "crop", {"pad_w": "2", "pad_right": "10"}),
        (
            "input conv pad permute linear attention permute crop+before",
            "attention",
            {"heads": "2", "seq": "64", "window": "16"},
        ),
    ],
)
def test_rows_have_the_operators_own_numbers(key, op, cells):
    shape, network = CONVERTED[key]
    rows, _ = rows_of(from_torch(network, torch.zeros(shape)))
    assert next(row for row in rows if row["op"] == op).items() >= cells.items()


class EncoderDecoder(nn.Module):
    """As in T5, the decoder's mask is added to a learnt bias."""

    def __init__(self):
        super().__init__()
        self.words, self.bias = nn.Embedding(10, 32), nn.Embedding(32, 2)
        self.layers = nn.ModuleList(linears(*[(32, 32)] * 3))

    def attend(self, layer, x, memory, causal):
        places = torch.arange(memory.shape[1], device=x.device)
        distances = places - places[: x.shape[1], None]
        bias = self.bias(distances + 16).permute(2, 0, 1)[None]
        if causal and not distances.sum().item():
            bias = bias + torch.where(distances > 0, -torch.inf, 0)
        q, k = heads(layer(x)), heads(layer(memory))
        return x + F.scaled_dot_product_attention(q, k, k, bias).transpose(1, 2).flatten(2)

    def forward(self, source, target):
        memory, x = self.words(source), self.words(target)
        memory = self.attend(self.layers[0], memory, memory, False)
        return self.attend(self.layers[2], self.attend(self.layers[1], x, x, True), memory, False)


def encoder_decoder_without_weights():
    with without_weights():
        return EncoderDecoder()


@pytest.mark.parametrize("make", [EncoderDecoder, encoder_decoder_without_weights])
def test_an_encoder_decoder_keeps_its_lengths_and_its_mask(make, capsys):
    source, target = (torch.zeros(1, length, dtype=torch.long) for length in (12, 5))
    rows, _ = rows_of(from_torch(make(), source, target=target))
    found = [(r["seq"], r["kv_seq"], r["causal"]) for r in rows if r["op"] == "attention"]
    assert found == [("12", "", "0"), ("5", "", "1"), ("5", "12", "0")]
    assert [row["embeddings"] for row in rows if row["op"] == "input"] == ["12", ""]
    assert sum(row["unfused"] == "1" for row in rows) == 3
    assert "attention bias (3)" in capsys.readouterr().err


def random_operator(x, earlier, choose):
    """One of the ways in which networks rearrange, combine and read activations."""
    axis, other = choose.randrange(1, x.dim()), choose.randrange(1, x.dim())
    size = x.shape[axis]
    factor = choose.choice([n for n in range(1, size + 1) if size % n == 0])
    alike = choose.choice([each for each in earlier if each.shape == x.shape])
    return choose.choice([
        lambda: x.transpose(axis, other),
        lambda: x.unflatten(axis, (factor, -1)) if x.dim() < 5 else x.flatten(1, 2),
        lambda: x.flatten(axis - 1, axis) if axis > 1 else x,
        lambda: x.narrow(axis, choose.randrange(size - factor + 1), factor),
        lambda: x.movedim(axis, -1)[..., ::2].movedim(-1, axis),
        lambda: torch.cat([x, alike], axis),
        lambda: F.pad(x, (1, 0, 0, choose.randrange(2))),
        lambda: x + alike.relu(),
        lambda: alike * x.mean(axis, keepdim=True).sigmoid(),
        lambda: x + alike.amax(axis, keepdim=True),
        lambda: F.layer_norm(x, x.shape[axis:]),
        lambda: F.group_norm(x, x.shape[1]) if x.numel() > x.shape[1] else x,
        lambda: F.linear(x, torch.ones(choose.choice([x.shape[-1], 4]), x.shape[-1])),
        lambda: F.conv2d(x, torch.ones(6, x.shape[1], 3, 3), padding=1) if x.dim() == 4 else x,
        lambda: (x @ alike.mT).softmax(-1) @ x if x.dim() > 2 else x,
    ])()  # fmt: skip


def random_network(seed):
    def forward(x):
        choose = random.Random(seed)
        earlier = [F.conv2d(x, torch.ones(8, 3, 1, 1))]
        for _ in range(12):
            earlier.append(random_operator(earlier[-1], earlier, choose))
        return earlier[-1]

    return Network(forward)


def test_any_table_that_is_written_is_accepted_with_the_frameworks_flops(tmp_path):
    expected = {}
    for seed in range(50):
        network, example = random_network(seed), torch.zeros(1, 3, 4, 6)
        with FlopCounterMode(display=False) as counter:
            network(example)
        with contextlib.suppress(InputError):
            (tmp_path / f"{seed}.csv").write_text(rows_of(from_torch(network, example))[1])
            expected[f"{seed}.csv"] = counter.get_total_flops()
    assert len(expected) > 45
    rows = run_model(tmp_path, ",".join(expected))
    assert {row["model"]: float(row["flops"]) for row in rows} == expected


def test_attention_that_is_spelt_out_is_one_row():
    network = Network(plain_attention, *linears((32, 96), (32, 32)))
    rows, _ = rows_of(from_torch(network, torch.zeros(TOKENS)))
    assert outline(rows) == "input linear attention linear"
    assert rows[2]["unfused"] == "1"
    assert [rows[2][name] for name in ("heads", "seq", "head_dim", "causal")] == [
        "2",
        "16",
        "16",
        "1",
    ]


@pytest.mark.parametrize("window", [4, 16])
def test_a_sliding_window_is_named(window, capsys):
    def attend(x, owner):
        mask = torch.ones(16, 16).tril().triu(1 - window).bool()
        return F.scaled_dot_product_attention(*[heads(owner(x))] * 3, mask)

    rows, _ = rows_of(from_torch(Network(attend, nn.Linear(32, 32)), torch.zeros(TOKENS)))
    assert rows[-1]["causal"] == "1"
    assert ("sliding window (1)" in capsys.readouterr().err) == (window < 16)


def test_a_mask_without_values_is_named(capsys):
    def attend(x, owner):
        return F.scaled_dot_product_attention(*[heads(owner(x))] * 3, owner.mask)

    with torch.device("meta"):
        network = Network(attend, nn.Linear(32, 32))
        network.parts[0].register_buffer("mask", torch.ones(16, 16).tril().bool())
    rows_of(from_torch(network, torch.zeros(TOKENS)))
    assert "mask without values; see --causal (1)" in capsys.readouterr().err


def test_more_inputs_than_a_row_takes_are_joined_in_stages(tmp_path):
    parts = [conv(1) for _ in range(40)]
    network = Network(lambda x, *all: all[-1](torch.cat([p(x) for p in all[:-1]], 1)), *parts)
    network.parts.append(conv(1, 320))
    _, text = rows_of(from_torch(network, torch.zeros(1, 8, 2, 2)))
    assert count_flops_in_c(text, tmp_path) == 2 * 2 * 4 * 8 * 320


REFUSED = {
    "LSTM.*recurrent": (TOKENS, nn.LSTM(32, 32)),
    "GRU.*recurrent": (TOKENS, nn.GRU(32, 32)),
    "3 dimensions": ((1, 8, 4, 4, 4), nn.Conv3d(8, 8, 1)),
    "dilated pool": (IMAGE, between(nn.MaxPool2d(2, dilation=2))),
    "_trilinear": (TOKENS, Network(lambda x, p: p(x, x), nn.Bilinear(32, 32, 4))),
    "im2col in '1'": (IMAGE, nn.Sequential(conv(1), nn.Unfold(2))),
    "maximum.*two activations": (IMAGE, Network(lambda x, p: x.maximum(p(x)), conv(1))),
    "2 images in one item": (IMAGE, Network(lambda x, p: p(x.view(2, 4, 14, 14)), conv(1, 4))),
    "keys of 16 channels and values of 4": (
        TOKENS,
        Network(lambda x: (heads(x) @ heads(x).mT).softmax(-1) @ heads(x[..., :8])),
    ),
    "bias that a layer computes": (
        TOKENS,
        Network(
            lambda x, p: F.scaled_dot_product_attention(*[x[None]] * 3, p(x)[None]),
            nn.Linear(32, 16),
        ),
    ),
    "topk.*experts": (TOKENS, Network(lambda x, p: p(x).topk(2), nn.Linear(32, 4))),
    "bmm.*different weights": (TOKENS, Network(lambda x: x.view(4, 4, 32) @ torch.ones(4, 32, 8))),
    "bmm.*outside attention": (TOKENS, Network(lambda x, p: p(x) @ x.mT, nn.Linear(32, 32))),
    "routing to experts": (
        TOKENS,
        Network(lambda x, p: torch.ones(4, 8)[p(x).argmax(-1)], nn.Linear(32, 4)),
    ),
    "copy.*writing into a view": (
        TOKENS,
        Network(written_in_place, *linears((32, 32), (64, 8))),
    ),
    "32768 FLOPs for the model's 65536.*addmm": (
        TOKENS,
        Network(lambda x, p: p(x) + p(torch.ones(1, 16, 32)), nn.Linear(32, 32)),
    ),
    "a batch of 2": ((2, 8, 6, 6), conv()),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_no_table_expresses_is_refused_by_name(message):
    shape, network = REFUSED[message]
    with pytest.raises(InputError, match=message):
        from_torch(network, torch.zeros(shape))


def test_an_expert_that_python_picks_is_refused():
    def route(x, router, *experts):
        return experts[int(router(x).mean(1).argmax())](x)

    with pytest.raises(InputError, match="routing to experts"):
        from_torch(Network(route, *linears((32, 2), (32, 32), (32, 32))), torch.zeros(TOKENS))


def test_a_branch_on_an_activation_is_named():
    network = Network(lambda x, a, b: y if (y := a(x)).max() > 0 else b(y), conv(), conv())
    assert "branches on an activation" in from_torch(network, torch.zeros(IMAGE)).left_out


@pytest.mark.filterwarnings("ignore")
def test_a_quantized_first_layer_is_not_taken_for_preparing_the_input():
    network = nn.Sequential(torch.ao.nn.quantized.dynamic.Linear(32, 32), nn.Linear(32, 4))
    with pytest.raises(InputError, match=r"linear_dynamic.*packed weights"):
        from_torch(network, torch.zeros(TOKENS))


def test_a_bag_of_embeddings_is_an_input():
    network = nn.Sequential(nn.EmbeddingBag(50, 16), nn.Linear(16, 4))
    rows, _ = rows_of(from_torch(network, torch.zeros(1, 5, dtype=torch.long)))
    assert (outline(rows), rows[0]["embeddings"]) == ("input linear", "50")


def test_the_module_is_left_as_it_was():
    network = between(nn.BatchNorm2d(8).eval())
    from_torch(network, torch.zeros(IMAGE))
    assert [part.training for part in network] == [True, False, True]
