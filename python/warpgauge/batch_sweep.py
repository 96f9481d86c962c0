"""Times the user's own step at each batch, and writes a run folder."""

import csv
import dataclasses
import datetime
import gc
import math
import os
import platform
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from tqdm import tqdm

from warpgauge.errors import InputError
from warpgauge.programs import host_program

Step = Callable[[int], object]

WARMUP_CALLS = 3  # the first autotunes and allocates an optimizer's state; the second needs both
SAMPLE_SECONDS = 0.02
MIN_ROUNDS, MAX_ROUNDS = 8, 32
PRECISION = 0.0025  # of the contenders' medians
CONTENDER_SHARE = 0.99  # of the best rate
# Outside PyTorch's CUDA allocator it is a plain RuntimeError: of CUDA, cuBLAS, cuDNN or the host.
OUT_OF_MEMORY = re.compile("out of memory|ALLOC(ATION)?_FAILED|can't allocate memory")
DTYPES = ("fp32", "tf32", "fp16", "bf16", "int8")
PASSES = ("infer", "train", "decode")


@dataclasses.dataclass
class Point:
    batch: int
    peak_bytes: int | None  # that PyTorch's allocator reserved; None on the CPU
    calls: int  # in a sample
    samples_us: list[float] = dataclasses.field(default_factory=list)

    @property
    def time_us(self) -> float:
        return statistics.median(self.samples_us)

    @property
    def interval_us(self) -> tuple[float, float]:
        """The order statistics that hold the median with 95% confidence; needs six samples."""
        ordered, count = sorted(self.samples_us), len(self.samples_us)
        outside = 0
        while sum(math.comb(count, i) for i in range(outside + 2)) <= 0.025 * 2**count:
            outside += 1
        return ordered[outside], ordered[-1 - outside]


def is_decided(points: list[Point]) -> bool:
    """Whether one batch alone may have about the best rate, or those that may are known closely."""
    bar = CONTENDER_SHARE * max(point.batch / point.time_us for point in points)
    contenders = [point for point in points if point.batch / point.interval_us[0] >= bar]
    widths = ((p.interval_us[1] - p.interval_us[0]) / p.time_us for p in contenders)
    return len(contenders) == 1 or max(widths) <= 2 * PRECISION


@dataclasses.dataclass
class Sweep:
    best: int | None  # the batch that warpgauge-model advises
    advice: str
    points: list[Point]
    out_of_memory: int | None  # the batch that ended the sweep

    def __str__(self) -> str:
        ending = f"batch {self.out_of_memory} ran out of memory\n" if self.out_of_memory else ""
        return ending + self.advice


class Timer:
    def __init__(self, step: Step) -> None:
        import torch

        self.step = step
        self.cuda = torch.cuda if torch.cuda.is_available() else None
        self.memory_errors = MemoryError, torch.cuda.OutOfMemoryError
        self.points: list[Point] = []
        self.out_of_memory: int | None = None

    def now(self) -> float:
        if self.cuda:
            self.cuda.synchronize()
        return time.perf_counter()

    def release(self) -> None:
        gc.collect()
        if self.cuda:
            self.cuda.empty_cache()
            self.cuda.reset_peak_memory_stats()

    def seconds(self, batch: int, warmup: int, calls: int) -> float | None:
        """Of one call. Running out of memory drops this batch and the larger ones."""
        try:
            for _ in range(warmup):
                self.step(batch)
            start = self.now()
            for _ in range(calls):
                self.step(batch)
            return (self.now() - start) / calls
        except (MemoryError, RuntimeError) as error:
            if not isinstance(error, self.memory_errors) and not OUT_OF_MEMORY.search(str(error)):
                raise
            self.out_of_memory = batch
            self.points = [point for point in self.points if point.batch < batch]
        self.release()  # only now, since the exception held the step's tensors
        return None

    def warm_up(self, batches: list[int]) -> None:
        for batch in tqdm(batches, "warming up", leave=False, disable=None, unit="batch"):
            self.release()
            seconds = self.seconds(batch, WARMUP_CALLS, 1)
            if seconds is None:
                break
            peak_bytes = self.cuda.max_memory_reserved() if self.cuda else None
            calls = math.ceil(SAMPLE_SECONDS / max(seconds, 1e-6))
            self.points.append(Point(batch, peak_bytes, calls))

    def sample(self) -> None:
        """Every round has every batch, shuffled, so that a drifting clock favours none."""
        generator = random.Random(1)
        for done in tqdm(range(MAX_ROUNDS), "timing", leave=False, disable=None, unit="round"):
            if not self.points or (done >= MIN_ROUNDS and is_decided(self.points)):
                break
            for point in generator.sample(self.points, len(self.points)):
                if point in self.points and (seconds := self.seconds(point.batch, 1, point.calls)):
                    point.samples_us.append(1e6 * seconds)

    def environment(self) -> dict[str, object]:
        if not self.cuda:
            return {"device": platform.machine(), "device_kind": "cpu"}
        card = self.cuda.get_device_properties(self.cuda.current_device())
        return {
            "device": card.name,
            "device_kind": "gpu",
            "uuid": f"GPU-{card.uuid}",
            "compute_capability": f"{card.major}.{card.minor}",
            "sm_count": card.multi_processor_count,
            "memory_bytes": card.total_memory,
        }


def write_run(folder: Path, labels: dict[str, str], timer: Timer) -> None:
    environment = {
        "format_version": 1,
        "date": f"{datetime.datetime.now(datetime.timezone.utc):%Y-%m-%dT%H:%M:%SZ}",
        **timer.environment(),
        "model.finished": 1,
        "model.rows": len(timer.points),
    }
    rows = [
        {
            "family": "model",
            "sweep": "",
            "name": f"model={labels['model']} batch={point.batch}",
            **labels,
            "eager": 1,
            "batch": point.batch,
            "variant": "vendor",  # a framework runs the vendor's kernels, and advice reads those
            "origin": "vendor",
            "status": "ok",
            "time_us": f"{point.time_us:.3f}",
            "time_lo_us": f"{point.interval_us[0]:.3f}",
            "time_hi_us": f"{point.interval_us[1]:.3f}",
            "samples": len(point.samples_us),
            "item_us": f"{point.time_us / point.batch:.4f}",
            "cache": "hot",
            "mode": "sustained",
            "data": "user",
            "items_per_s": f"{1e6 * point.batch / point.time_us:.3f}",
            "framework_bytes": point.peak_bytes,
            "device_bytes": environment.get("memory_bytes"),
            "note": "",
        }
        for point in timer.points
    ]
    tables: dict[str, list[tuple[object, ...]]] = {
        "environment": [("key", "value"), *environment.items()],
        "model": [tuple(rows[0]), *(tuple(row.values()) for row in rows)],
    }
    for name, table in tables.items():
        with (folder / f"{name}.csv").open("x", newline="", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows(table)


def sweep(
    step: Step,
    batches: Iterable[int],
    out: str | os.PathLike[str] | None = None,
    *,
    name: str = "step",
    dtype: str = "fp16",
    pass_: str = "train",
) -> Sweep:
    """Calls `step(batch)` many times at each batch, and recommends one.

    `out` is a new or empty run folder. `name`, `dtype` and `pass_` only label its rows.
    """
    sizes = sorted(set(batches))
    if not sizes or any(size != int(size) or size < 1 for size in sizes):
        raise InputError("the batches must be one or more whole numbers above 0")
    if dtype not in DTYPES or pass_ not in PASSES or not re.fullmatch(r"\w[\w .+-]{0,60}", name):
        raise InputError(f"dtype is one of {DTYPES}, pass_ one of {PASSES}, and name a few words")
    adviser = host_program("model")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(out or scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty, and a run is never overwritten")
        timer = Timer(step)
        timer.warm_up([int(size) for size in sizes])
        timer.sample()
        if not timer.points:
            return Sweep(None, "", [], timer.out_of_memory)
        write_run(folder, {"model": name, "dtype": dtype, "pass": pass_}, timer)
        command = [str(adviser), "--from", str(folder.resolve())]
        advice = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    best = re.search(r"^  best batch[^:]*: (\d+) ", advice, re.MULTILINE)
    return Sweep(int(best[1]) if best else None, advice.strip(), timer.points, timer.out_of_memory)
