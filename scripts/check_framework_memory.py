#!/usr/bin/env python3
"""Holds warpgauge-model's memory advice against real PyTorch steps on this GPU.

For each built-in network and each size of card, it runs the largest batch that the advice allows,
with the allocator limited to that size less the CUDA context, and then bisects for the largest
that runs. It prints a CSV row for each, and exits 1 if an allowed batch runs out of memory or is
under 80% of one that runs.
It needs torch, torchvision, transformers and an idle GPU.
"""

import argparse
import importlib
import multiprocessing
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

GIB = 2**30
LEAST_SHARE = 0.8
STEPS = ["train", "infer", "decode"]
MODELS = sorted(
    table.stem for table in (Path(__file__).resolve().parent.parent / "models").glob("*.csv")
)


class Case(NamedTuple):
    model: str
    step: str
    gib: int


def load_steps() -> None:
    """Only the workers import PyTorch, which takes seconds."""
    importlib.import_module("framework_steps")


def in_torch(function: str, *arguments: Any) -> Any:
    return getattr(importlib.import_module("framework_steps"), function)(*arguments)


def is_allowed(program: str, case: Case, batch: int) -> bool:
    """Asks for advice on a run of one row, whose framework_bytes the program works out."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.csv").write_text(
            "family,model,dtype,pass,batch,variant,origin,status,time_us\n"
            f"model,{case.model},fp16,{case.step},{batch},vendor,vendor,ok,1\n"
        )
        advice = subprocess.run(
            [program, "--from", folder, "--max-memory", f"{case.gib}G"],
            check=True,
            text=True,
            stdout=subprocess.PIPE,
        ).stdout
    return f"GiB: {batch} (" in advice


def bisect(holds: Callable[[int], bool], low: int, high: int, precision: float) -> tuple[int, int]:
    """Narrows a range in which `low` holds and `high` does not."""
    while high - low > max(1, precision * low):
        middle = (low + high) // 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low, high


def check(program: str, case: Case, context_bytes: int, precision: float) -> tuple[object, ...]:
    """The largest batch allowed, the largest that ran, the least that failed, and the verdict."""

    def runs(batch: int) -> bool:
        return bool(in_torch("runs", case.model, case.step, batch, case.gib * GIB - context_bytes))

    allowed = bisect(lambda batch: is_allowed(program, case, batch), 0, 2**16, 0)[0]
    if allowed > 0 and not runs(allowed):
        return allowed, *bisect(runs, 0, allowed, precision), "out of memory"
    low, high = allowed, int(allowed / LEAST_SHARE) + 1
    while runs(high):
        low, high = high, int(high / LEAST_SHARE) + 1
    return allowed, *bisect(runs, low, high, precision), "ok" if low == allowed else "too cautious"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/bin/warpgauge-model")
    parser.add_argument("--model", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--pass", dest="steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument(
        "--gib", nargs="+", type=int, default=[8, 24], help="the sizes of card to imitate"
    )
    parser.add_argument(
        "--precision", type=float, default=0.02, help="to which the largest batch is found"
    )
    options = parser.parse_args()
    verdicts: list[object] = []
    with ProcessPoolExecutor(len(options.model), multiprocessing.get_context("spawn")) as workers:
        measuring = workers.submit(in_torch, "measure_context")
        for _ in options.model[1:]:
            workers.submit(load_steps)
        context_bytes, card_bytes = measuring.result()
        print(f"The CUDA context takes {context_bytes >> 20} MiB.", file=sys.stderr)
        print("model,pass,gib,allowed,ran,failed,verdict", flush=True)

        def report(case: Case) -> object:
            checking = workers.submit(
                check, options.program, case, context_bytes, options.precision
            )
            if checking.exception():
                print(f"{case}: {checking.exception()!r}", file=sys.stderr)
            result = ("", "", "", "error") if checking.exception() else checking.result()
            print(",".join(map(str, case + result)) + "\n", end="", flush=True)
            return result[-1]

        for gib in options.gib:
            cases = [
                Case(model, step, gib)
                for step in options.steps
                for model in options.model
                if step != "decode" or model == "gpt2-small"
            ]
            side_by_side = (card_bytes - len(options.model) * context_bytes) // (
                gib * GIB - context_bytes
            )
            with ThreadPoolExecutor(max(side_by_side, 1)) as threads:
                verdicts += threads.map(report, cases)
    return int(set(verdicts) != {"ok"})


if __name__ == "__main__":
    sys.exit(main())
