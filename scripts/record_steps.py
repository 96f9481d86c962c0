#!/usr/bin/env python3
"""Records real PyTorch steps against which warpgauge-explain is checked.

Each experiment runs with one planted cause and with its fix. For each, NAME-VARIANT.json.gz is a
profiler trace, and a row of steps.csv has the step's time without the profiler.
scripts/check_explain.py then judges the advice.
It needs torch, torchvision, transformers and an idle GPU.
"""

import argparse
import contextlib
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.synchronize import Barrier, Lock
from pathlib import Path
from typing import Any

SAMPLES, STEPS_A_SAMPLE = 3, 3
Step = Callable[[], object]
Variants = dict[str, Step]


class Steps:
    """Makes each experiment's variants. Only workers import the frameworks, which takes seconds."""

    def __init__(self, device: str, half: str = "bfloat16") -> None:
        self.device, self.half = device, half

    def size(self, full: int) -> int:
        """On the CPU this is only a rehearsal."""
        return full if self.device == "cuda" else 2

    def step(self, network: Any, loss: Callable[[], Any], trains: bool, autocast: bool) -> Step:
        import torch

        optimizer = torch.optim.AdamW(network.parameters(), lr=1e-6) if trains else None
        half = getattr(torch, self.half)
        autocast &= self.device == "cuda"
        network.train(trains)

        def run() -> None:
            with (
                torch.set_grad_enabled(trains),
                torch.autocast(self.device, half, autocast, cache_enabled=False),
            ):
                value = loss()
            if optimizer:
                value.backward()
                optimizer.step()
                optimizer.zero_grad()

        return run

    def vision(
        self, name: str, batch: int, trains: bool, nhwc: bool, autocast: bool = True, **options: Any
    ) -> Step:
        import torch
        import torchvision

        layout = torch.channels_last if nhwc else torch.contiguous_format
        with torch.device(self.device):
            network = torchvision.models.get_model(name, **options).to(memory_format=layout)
            x = torch.randn(self.size(batch), 3, 224, 224).contiguous(memory_format=layout)
            y = torch.zeros(len(x), dtype=torch.long)
        return self.step(
            network, lambda: torch.nn.functional.cross_entropy(network(x), y), trains, autocast
        )

    def language(
        self, name: str, batch: int, seq: int, trains: bool, autocast: bool = True, **options: Any
    ) -> Step:
        import torch
        import transformers

        options = {"num_hidden_layers": self.size(4), "attn_implementation": "sdpa", **options}
        network_type = getattr(transformers, name)
        with torch.device(self.device):
            network = network_type(network_type.config_class(use_cache=False, **options))
            x = torch.randint(1000, (self.size(batch), self.size(seq)))
        labels = x[:, 0] % 2 if "Classification" in name else x
        return self.step(network, lambda: network(x, labels=labels).loss, trains, autocast)

    def layouts(self, name: str, batch: int, trains: bool, dtype: str) -> Variants:
        steps = Steps(self.device, "bfloat16" if dtype == "float" else dtype)
        return {
            "planted": steps.vision(name, batch, trains, nhwc=False, autocast=dtype != "float"),
            "fixed": steps.vision(name, batch, trains, nhwc=True, autocast=dtype != "float"),
        }

    def precisions(self, step: Step) -> Variants:
        import torch

        def run(precision: str) -> None:
            torch.set_float32_matmul_precision(precision)
            step()

        return {"planted": lambda: run("highest"), "fixed": lambda: run("high")}

    def options(self, name: str, values: tuple[Any, Any], *model: Any, **others: Any) -> Variants:
        steps = [self.language(*model, **(others | {name: value})) for value in values]
        return dict(zip(("planted", "fixed"), steps, strict=True))

    def graphed(self, step: Step) -> Variants:
        import torch

        if self.device != "cuda":
            return {"planted": step}
        step()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        return {"planted": step, "fixed": graph.replay}

    def batches(self, network: Any, item: tuple[int, ...], batches: list[int]) -> Variants:
        import torch

        network.to(self.device, torch.bfloat16)

        def step(batch: int) -> Step:
            x = torch.randn(self.size(batch), *item, device=self.device, dtype=torch.bfloat16)
            return self.step(network, lambda: network(x), trains=False, autocast=False)

        return {str(batch): step(batch) for batch in batches}

    def mlp(self, width: int, inner: int, batches: list[int]) -> Variants:
        from torch import nn

        layers = [nn.Linear(width, inner), nn.ReLU(), nn.Linear(inner, width)]
        return self.batches(nn.Sequential(*layers * self.size(12)), (128, width), batches)

    def channels(self, counts: dict[str, int]) -> Variants:
        import torch
        from torch import nn

        def step(count: int) -> Step:
            layers = [nn.Conv2d(count, count, 3, padding=1), nn.ReLU()] * 6
            network: Any = nn.Sequential(*layers).to(self.device)
            network.to(memory_format=torch.channels_last)
            x = torch.randn(self.size(96), 56, 56, count, device=self.device).permute(0, 3, 1, 2)
            return self.step(network, lambda: network(x).sum(), trains=True, autocast=True)

        return {key: step(count) for key, count in counts.items()}

    def encoder(self, inner: int, fused: bool) -> Step:
        import torch
        from torch.nn.attention import SDPBackend, sdpa_kernel

        with torch.device(self.device):
            layer = torch.nn.TransformerEncoderLayer(1024, 8, inner, 0, batch_first=True)
            x = torch.randn(self.size(16), self.size(1024), 1024)

        def loss() -> Any:
            with contextlib.nullcontext() if fused else sdpa_kernel(SDPBackend.MATH):
                return layer(layer(layer(x))).sum()

        return self.step(layer, loss, trains=True, autocast=True)

    def copies(self) -> Variants:
        import torch

        step = self.vision("resnet18", 128, trains=False, nhwc=True)

        def copying(pinned: bool) -> Step:
            x = torch.ones(self.size(128), 3, 224, 224, pin_memory=pinned and self.device == "cuda")
            return lambda: (x.to(self.device), step())

        return {"planted": copying(False), "fixed": copying(True)}


LLAMA = {"hidden_size": 1024, "num_attention_heads": 16, "vocab_size": 8192}
BERT = "BertForSequenceClassification"
# The experiments of one list share a worker.
EXPERIMENTS: list[dict[str, Callable[[Steps], Variants]]] = [
    {"layout-resnet50": lambda s: s.layouts("resnet50", 192, True, "float16")},
    {"layout-mobilenet": lambda s: s.layouts("mobilenet_v2", 160, True, "bfloat16")},
    {
        "layout-resnet18": lambda s: s.layouts("resnet18", 256, False, "float16"),
        "layout-vgg": lambda s: s.layouts("vgg11", 96, True, "bfloat16"),
        "layout-resnet34": lambda s: s.layouts("resnet34", 96, True, "float"),
    },
    {
        "host-resnet18": lambda s: s.graphed(s.vision("resnet18", 4, False, nhwc=True)),
        "host-resnet50": lambda s: {"planted": s.vision("resnet50", 16, True, nhwc=True)},
    },
    {
        "tf32-vit": lambda s: s.precisions(s.vision("vit_b_16", 16, False, True, autocast=False)),
        "copy-resnet18": lambda s: s.copies(),
    },
    {
        "wave-mlp": lambda s: s.mlp(1024, 8192, [32, 33, 34, 36]),
        "wave-narrow": lambda s: s.mlp(768, 6144, [43, 44, 45]),
    },
    {
        "channels-stack": lambda s: s.channels({"planted": 98, "fixed": 104}),
        "hidden-encoder": lambda s: {
            "planted": s.encoder(4100, True),
            "fixed": s.encoder(4160, True),
        },
        "attention-encoder": lambda s: {
            "planted": s.encoder(4160, False),
            "fixed": s.encoder(4160, True),
        },
    },
    {
        "vocabulary-gpt2": lambda s: s.options(
            "vocab_size", (50257, 50304), "GPT2LMHeadModel", 16, 512, True
        )
    },
    {
        "hidden-llama": lambda s: s.options(
            "intermediate_size", (2730, 2752), "LlamaForCausalLM", 16, 1024, True, **LLAMA
        )
    },
    {
        "attention-bert": lambda s: s.options(
            "attn_implementation", ("eager", "sdpa"), BERT, 32, 512, True
        ),
        "tf32-bert": lambda s: s.precisions(s.language(BERT, 32, 256, True, False)),
    },
    {
        "attention-llama": lambda s: s.options(
            "attn_implementation",
            ("eager", "sdpa"),
            *("LlamaForCausalLM", 4, 2048, False),
            **{"intermediate_size": 2816, **LLAMA},
        ),
        "host-bert": lambda s: {"planted": s.language(BERT, 2, 64, True)},
    },
    {
        "layout-regnet": lambda s: s.layouts("regnet_y_3_2gf", 128, False, "float16"),
        "vocabulary-roberta": lambda s: s.options(
            "vocab_size", (50265, 50304), "RobertaForMaskedLM", 32, 256, False
        ),
    },
    {
        "layout-resnext": lambda s: s.layouts("resnext50_32x4d", 96, True, "bfloat16"),
        "layout-regnetx": lambda s: s.layouts("regnet_x_3_2gf", 96, True, "float16"),
    },
    {
        "layout-densenet": lambda s: s.layouts("densenet121", 128, False, "float16"),
        "wave-wide": lambda s: s.mlp(1536, 6144, [21, 22, 23]),
    },
    {"layout-efficientnet": lambda s: s.layouts("efficientnet_b0", 128, True, "bfloat16")},
]


def record(folder: Path, name: str, step: Step, device: str, card: Lock) -> None:
    import torch

    synchronize = getattr(torch, device).synchronize
    profiler = torch.profiler.profile(
        record_shapes=True,
        schedule=torch.profiler.schedule(wait=0, warmup=1, active=2),
    )
    with card:
        times = []
        step()
        for _ in range(SAMPLES):
            synchronize()
            start = time.perf_counter()
            for _ in range(STEPS_A_SAMPLE):
                step()
            synchronize()
            times.append(1e3 * (time.perf_counter() - start) / STEPS_A_SAMPLE)
        with (folder / "steps.csv").open("a") as file:
            print(f"{name},{statistics.median(times):.3f},{min(times):.3f}", file=file)
        profiler.start()
        for index in range(3):
            step()
            synchronize()
            if index < 2:
                profiler.step()
    profiler.stop()
    profiler.export_chrome_trace(str(folder / f"{name}.json.gz"))


def work(folder: Path, index: int, device: str, warm: Barrier, card: Lock) -> None:
    """Workers warm up side by side, and then time in turn, on a quiet host."""
    import torch

    try:
        with torch.profiler.profile():  # its first use takes seconds
            torch.ones(1, device=device)
        steps = {}
        for name, make in EXPERIMENTS[index].items():
            steps.update({f"{name}-{key}": step for key, step in make(Steps(device)).items()})
        for step in [*steps.values()] * 2:
            step()
        getattr(torch, device).synchronize()
    finally:
        warm.wait()
    for name, step in steps.items():
        record(folder, name, step, device, card)
        print(f"recorded {name}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--worker", type=int, nargs="+", default=range(len(EXPERIMENTS)))
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    (options.folder / "steps.csv").write_text("trace,step_ms,least_ms\n")
    shared = options.device, multiprocessing.Barrier(len(options.worker)), multiprocessing.Lock()
    workers = [
        multiprocessing.Process(target=work, args=(options.folder, index, *shared))
        for index in options.worker
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return int(any(worker.exitcode for worker in workers))


if __name__ == "__main__":
    sys.exit(main())
