"""The built-in networks as ordinary eager PyTorch steps, for check_framework_memory.py."""

import csv
import gc
import re
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers.models.llama import modeling_llama

TABLES = Path(__file__).resolve().parent.parent / "models"
TORCHVISION = {"resnet50": "resnet50", "mobilenet-v2": "mobilenet_v2", "vit-b16": "vit_b_16"}
ACTIVATIONS = {
    "": nn.Identity(),
    "relu": nn.ReLU(inplace=True),
    "leaky": nn.LeakyReLU(0.1, inplace=True),
    "silu": nn.SiLU(inplace=True),
}


class TableNetwork(nn.Module):
    """A convolutional network that no library has, from its layer table."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.rows = list(csv.DictReader((TABLES / f"{name}.csv").read_text().splitlines()))
        self.operations = nn.ModuleList(self.operation(row) for row in self.rows)
        previous = ["input"] + [row["name"] for row in self.rows]
        self.edges = [
            re.findall(r"([^\s[]+)(?:\[(\d+):(\d+)])?", row["input"] or before)
            for row, before in zip(self.rows, previous, strict=False)
        ]
        self.last_reader = {
            source: row["name"]
            for row, edges in zip(self.rows, self.edges, strict=True)
            for source in [edge[0] for edge in edges] + [row.get("add")]
        }

    @staticmethod
    def operation(row: dict[str, str]) -> nn.Module:
        def pair(prefix: str) -> tuple[int, int]:
            return int(row[f"{prefix}_h"]), int(row[f"{prefix}_w"])

        if row["op"] == "upsample":
            return nn.Upsample(scale_factor=pair("stride"))
        window = (int(row["r"]), int(row["s"])), pair("stride"), pair("pad")
        if row["op"] == "maxpool":
            return nn.MaxPool2d(*window)
        conv = nn.Conv2d(int(row["c"]), int(row["k"]), *window, pair("dil"), bias=not row["norm"])
        return nn.Sequential(conv, nn.BatchNorm2d(int(row["k"]))) if row["norm"] else conv

    def forward(self, x: Tensor) -> list[Tensor]:
        live = {"input": x}
        for row, edges, operation in zip(self.rows, self.edges, self.operations, strict=True):
            pieces = [
                live[name][:, int(first) : int(end)] if end else live[name]
                for name, first, end in edges
            ]
            x = operation(torch.cat(pieces, 1) if len(pieces) > 1 else pieces[0])
            if row.get("residual") == "after":
                x = ACTIVATIONS[row["act"]](x) + live[row["add"]]
            else:
                x = ACTIVATIONS[row["act"]](x + live[row["add"]] if row.get("add") else x)
            live = {
                name: value
                for name, value in live.items()
                if self.last_reader.get(name) != row["name"]
            }
            live[row["name"]] = x
        return list(live.values())


class LlamaBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        config = transformers.LlamaConfig(
            hidden_size=4096,
            intermediate_size=14336,
            num_attention_heads=32,
            num_key_value_heads=8,
            attn_implementation="sdpa",
        )
        self.block = modeling_llama.LlamaDecoderLayer(config, 0)
        self.rotary = modeling_llama.LlamaRotaryEmbedding(config)

    def forward(self, x: Tensor) -> Any:
        positions = torch.arange(x.shape[1], device=x.device)[None]
        return self.block(x, position_embeddings=self.rotary(x, positions)).flatten(0, 1)


def build(name: str, batch: int) -> tuple[nn.Module, Tensor]:
    """A network with random weights, and its input."""
    if name == "bert-base":
        return transformers.BertForSequenceClassification(transformers.BertConfig()), torch.randint(
            2, (batch, 128)
        )
    if name == "gpt2-small":
        return transformers.GPT2LMHeadModel(transformers.GPT2Config()), torch.randint(
            50257, (batch, 256)
        )
    if name == "llama3-8b-block":
        return LlamaBlock(), torch.randn(batch, 2048, 4096)
    if name in TORCHVISION:
        return torchvision.models.get_model(TORCHVISION[name]), torch.randn(batch, 3, 224, 224)
    network = TableNetwork(name)
    return network, torch.randn(batch, *(int(network.rows[0][size]) for size in "chw"))


def build_on_gpu(name: str, batch: int) -> tuple[nn.Module, Tensor]:
    with torch.device("cuda"):
        return build(name, batch)


def forward_with_loss(network: nn.Module, x: Tensor) -> tuple[Any, Any]:
    if isinstance(network, transformers.PreTrainedModel):
        outputs = network(x, labels=x if network.can_generate() else x[:, 0])
        return outputs, outputs.loss
    outputs = network(x)
    heads = outputs if isinstance(outputs, list) else [outputs]
    return outputs, sum(
        cross_entropy(y, torch.zeros_like(y[:, 0], dtype=torch.long)) for y in heads
    )


def train(network: nn.Module, x: Tensor) -> None:
    """PyTorch's mixed-precision recipe, whose outputs live until the next step has made its own."""
    optimizer = torch.optim.AdamW(network.parameters(), lr=1e-6)
    scaler = torch.GradScaler(init_scale=1.0)  # so that no overflow skips AdamW's first update
    for _ in range(3):
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.float16):
            _outputs, loss = forward_with_loss(network, x)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()


@torch.no_grad()
def infer(network: nn.Module, x: Tensor) -> None:
    for _ in range(2):
        with torch.autocast("cuda", torch.float16):
            _outputs = network.eval()(x)
    del _outputs


@torch.no_grad()
def decode(network: Any, x: Tensor) -> None:
    """The last tokens of GPT-2's context, with its weights in fp16."""
    steps, config, cache = 4, network.config, transformers.DynamicCache()
    network.half().eval()
    torch.cuda.empty_cache()
    shape = len(x), config.n_head, x.shape[1] - steps, config.n_embd // config.n_head
    for layer in range(config.n_layer):
        cache.update(
            *(torch.zeros(shape, dtype=torch.float16, device=x.device) for _ in "kv"), layer
        )
    for _ in range(steps):
        x = network(x[:, -1:], past_key_values=cache).logits.argmax(-1)


def runs(model: str, step: str, batch: int, limit_bytes: int) -> bool:
    torch.cuda.set_per_process_memory_fraction(limit_bytes / torch.cuda.mem_get_info()[1])
    try:
        {"train": train, "infer": infer, "decode": decode}[step](*build_on_gpu(model, batch))
        torch.cuda.synchronize()
        fits = True
    except torch.OutOfMemoryError:
        fits = False
    gc.collect()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    return fits


def measure_context() -> tuple[int, int]:
    """What the card's only process holds outside the allocator, and the card's size."""
    runs("vit-b16", "train", 2, 2**32)
    free, total = torch.cuda.mem_get_info()
    return total - free - torch.cuda.memory_reserved(), total
