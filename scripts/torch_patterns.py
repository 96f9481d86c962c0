#!/usr/bin/env python3
"""Times PyTorch on warpgauge-memory's row reductions and transpose, eager and compiled.

It prints a CSV row for each pattern, row length and mode, whose gbps counts bytes as
warpgauge-memory does. It needs torch and an idle GPU.
"""

import argparse
import importlib
import statistics
import sys
from collections.abc import Callable
from typing import Any

SAMPLES = 7
LAUNCHES = 4
PATTERNS = ["softmax", "rmsnorm", "cross-entropy", "transpose"]

torch: Any = importlib.import_module("torch")


def make_case(pattern: str, length: int, size: int) -> tuple[Callable[..., Any], list[Any]]:
    """A function and its inputs, which are bf16 but for the transpose's."""
    functional = torch.nn.functional
    dtype = torch.float32 if pattern == "transpose" else torch.bfloat16
    x = torch.randn(size // (length * dtype.itemsize), length, dtype=dtype, device="cuda")
    if pattern == "softmax":
        return lambda x: functional.softmax(x, -1), [x]
    if pattern == "rmsnorm":
        return lambda x, gain: functional.rms_norm(x, gain.shape, gain, 1e-5), [x, x[0].clone()]
    if pattern == "cross-entropy":
        labels = torch.randint(length, x.shape[:1], device="cuda")
        return lambda x, labels: functional.cross_entropy(x, labels, reduction="none"), [x, labels]
    return lambda x: x.t().contiguous(), [x]


def median_us(function: Callable[..., Any], inputs: list[Any]) -> float:
    times = []
    for _ in range(SAMPLES):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        function(*inputs)  # keeps the GPU busy while the host enqueues the rest
        start.record()
        for _ in range(LAUNCHES):
            function(*inputs)
        end.record()
        end.synchronize()
        times.append(1000 * start.elapsed_time(end) / LAUNCHES)
    return float(statistics.median(times))


def measure(pattern: str, length: int, size: int, mode: str) -> str:
    function, inputs = make_case(pattern, length, size)
    if mode == "compile":
        torch.compiler.reset()
        function = torch.compile(function, dynamic=False)
    moved = sum(tensor.nbytes for tensor in [*inputs, function(*inputs)])
    time_us = median_us(function, inputs)
    return f"{pattern},{length},{mode},{time_us:.1f},{moved / time_us / 1000:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pattern", nargs="+", choices=PATTERNS, default=PATTERNS[:3])
    parser.add_argument("--row-length", nargs="+", type=int, default=[4096, 4097, 50257])
    parser.add_argument("--mode", nargs="+", choices=["eager", "compile"], default=["eager"])
    parser.add_argument("--bytes", type=int, default=2**30)
    args = parser.parse_args()
    if not all(0 < 4 * length <= args.bytes for length in args.row_length):
        parser.error("each row length must be positive, and --bytes must hold a row of fp32")
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU")
    print("pattern,row_length,mode,time_us,gbps")
    for mode in args.mode:
        for pattern in args.pattern:
            for length in args.row_length:
                print(measure(pattern, length, args.bytes, mode), flush=True)


if __name__ == "__main__":
    main()
