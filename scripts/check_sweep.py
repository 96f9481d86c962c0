#!/usr/bin/env python3
"""Checks warpgauge.sweep's batch against a long, exhaustive sweep, on three real networks.

It needs torch, torchvision, transformers and an idle GPU.
"""

import argparse
import random
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torchvision
import transformers

import warpgauge

Step = Callable[[int], object]
GOAL = 0.99
MEMORY_LIMIT = 8 << 30  # so that GPT-2 runs out of it


def resnet50() -> tuple[Step, range]:
    network = torchvision.models.resnet50().half().eval().to(memory_format=torch.channels_last)
    images = torch.randn(192, 224, 224, 3, dtype=torch.half).permute(0, 3, 1, 2)
    return torch.no_grad()(lambda batch: network(images[:batch])), range(104, 193, 8)


def bert_base() -> tuple[Step, range]:
    network = transformers.BertModel(transformers.BertConfig()).bfloat16().eval()
    tokens = torch.randint(30000, (69, 512))
    return torch.no_grad()(lambda batch: network(tokens[:batch])), range(58, 70)


def gpt2_training() -> tuple[Step, range]:
    network = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=2, use_cache=False))
    optimizer = torch.optim.AdamW(network.parameters(), lr=1e-6)
    tokens = torch.randint(50000, (64, 512))

    def step(batch: int) -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = network(tokens[:batch], labels=tokens[:batch]).loss
        loss.backward()
        optimizer.step()

    return step, range(4, 65, 2)


def rate(step: Step, batch: int, seconds: float) -> float:
    step(batch)
    torch.cuda.synchronize()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() < start + seconds:
        step(batch)
        calls += 1
    torch.cuda.synchronize()
    return batch * calls / (time.perf_counter() - start)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets a run folder for each network")
    parser.add_argument("--rounds", type=int, default=9, help="of the long sweep")
    parser.add_argument("--seconds", type=float, default=1, help="a batch, in each round")
    options = parser.parse_args()
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(min(MEMORY_LIMIT / total, 1))
    shares = []
    for make in (resnet50, bert_base, gpt2_training):
        with torch.device("cuda"):
            step, batches = make()
        start = time.perf_counter()
        result = warpgauge.sweep(step, batches, options.folder / make.__name__, name=make.__name__)
        print(f"{result}\n  swept in {time.perf_counter() - start:.1f} s")
        rates: dict[int | None, list[float]] = {point.batch: [] for point in result.points}
        for _ in range(options.rounds):
            for point in random.sample(result.points, len(result.points)):
                torch.cuda.empty_cache()
                rates[point.batch].append(rate(step, point.batch, options.seconds))
        medians = {batch: statistics.median(each) for batch, each in rates.items()}
        shares.append(medians[result.best] / max(medians.values()))
        print("  long sweep:", ", ".join(f"{batch}: {r:.0f}/s" for batch, r in medians.items()))
        print(f"  batch {result.best} has {shares[-1]:.2%} of its best rate", flush=True)
    return int(min(shares) < GOAL)


if __name__ == "__main__":
    sys.exit(main())
