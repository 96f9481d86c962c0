"""The sweep, on a clock that each step advances."""

import csv
import random
import subprocess

import pytest
import torch

import warpgauge
from warpgauge import batch_sweep
from warpgauge.errors import InputError
from warpgauge.programs import host_program


class Network:
    """A wave holds 33 items. Its first call at a batch autotunes, and its clock keeps slowing."""

    def __init__(self, monkeypatch, largest=1000, slowdown=1, error=torch.cuda.OutOfMemoryError):
        self.now, self.seen, self.random = 0.0, set(), random.Random(7)
        self.largest, self.slowdown, self.error = largest, slowdown, error
        monkeypatch.setattr(batch_sweep.Timer, "now", lambda _: self.now)
        monkeypatch.setattr(batch_sweep.Timer, "release", lambda _: None)

    def __call__(self, batch):
        if batch > self.largest:
            raise self.error
        seconds = 1e-3 * (1 + 4 * -(-batch // 33)) * self.slowdown * (1 + 2e-4 * self.now)
        self.now += seconds * self.random.uniform(0.995, 1.005) + (batch not in self.seen)
        self.seen.add(batch)


def test_the_last_batch_of_a_wave_is_advised(monkeypatch, tmp_path):
    result = warpgauge.sweep(Network(monkeypatch), range(24, 49), tmp_path, name="mine")
    assert (result.best, result.out_of_memory) == (33, None)
    assert "33 to 34" in result.advice
    rows = list(csv.DictReader((tmp_path / "model.csv").read_text().splitlines()))
    assert [int(row["batch"]) for row in rows] == list(range(24, 49))
    assert float(rows[0]["time_us"]) == pytest.approx(5000, rel=0.02)


def test_its_advice_is_about_the_users_step_whatever_the_name(monkeypatch):
    advice = warpgauge.sweep(Network(monkeypatch), [8, 16], name="resnet50").advice
    assert "best batch: 16" in advice
    assert not any(word in advice for word in ("GiB", "estimate", "random"))


@pytest.mark.parametrize("seed", range(10))
def test_a_noisy_step_gets_99_percent_of_the_best_rate(seed, monkeypatch):
    network, generator = Network(monkeypatch), random.Random(seed)
    rates = {batch: generator.uniform(0.95, 1) for batch in range(40, 60)}

    def step(batch):
        network.now += batch / rates[batch] / 2000 * generator.gauss(1, 0.01)

    assert rates[warpgauge.sweep(step, rates).best] >= 0.99 * max(rates.values())


def test_the_gate_reads_its_folder(monkeypatch, tmp_path):
    for name, slowdown in (("before", 1), ("same", 1), ("slower", 1.5)):
        warpgauge.sweep(Network(monkeypatch, slowdown=slowdown), range(30, 38), tmp_path / name)

    def run(program, *folders):
        return subprocess.run([host_program(program), *folders], cwd=tmp_path).returncode

    assert (run("compare", "before", "same"), run("compare", "before", "slower")) == (0, 1)


@pytest.mark.parametrize(("largest", "best"), [(20, 16), (4, None)])
def test_running_out_of_memory_ends_the_sweep(largest, best, monkeypatch):
    result = warpgauge.sweep(Network(monkeypatch, largest), [32, 8, 16, 64])
    assert (result.best, result.out_of_memory) == (best, 32 if best else 8)


@pytest.mark.parametrize(
    "message",
    [
        "CUDA error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "DefaultCPUAllocator: can't allocate memory",
    ],
)
def test_so_does_a_library_that_runs_out(message, monkeypatch):
    network = Network(monkeypatch, 20, error=RuntimeError(message))
    assert warpgauge.sweep(network, [16, 32]).out_of_memory == 32


def test_another_error_is_the_users_to_see(monkeypatch):
    with pytest.raises(RuntimeError, match="shapes"):
        warpgauge.sweep(Network(monkeypatch, 20, error=RuntimeError("shapes differ")), [16, 32])


def test_an_earlier_run_is_kept_and_nothing_is_timed(tmp_path):
    (tmp_path / "model.csv").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        warpgauge.sweep(pytest.fail, [1], tmp_path)


@pytest.mark.parametrize(("count", "ranks"), [(6, (1, 6)), (9, (2, 8)), (32, (10, 23))])
def test_the_interval_has_the_tabulated_ranks(count, ranks):
    assert batch_sweep.Point(1, None, 1, list(range(count, 0, -1))).interval_us == ranks
