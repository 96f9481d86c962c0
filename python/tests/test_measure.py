"""The measured savings, on the CPU variant of the real benchmark, and on one with known times."""

import csv
import subprocess
import sys

import pytest

from traces import Trace
from warpgauge.explain.cases import Gemm
from warpgauge.explain.measure import time_cases
from warpgauge.programs import host_program

# Takes 40 us for an odd n and 10 us otherwise, on an H100.
BENCHMARK = """
import csv, pathlib, sys
flag = lambda name: sys.argv[sys.argv.index(name) + 1]
assert flag("--variant") == "cublaslt-first"
pathlib.Path(flag("--out"), "environment.csv").write_text("key,value\\ndevice,NVIDIA H100\\n")
print("name,status,time_us")
for row in csv.DictReader(sys.stdin):
    print(f"{row['name']},ok,{40 if row['n'] == '4095' else 10 if row['n'] == '4096' else 25}")
"""


@pytest.fixture
def benchmark(explain, monkeypatch, tmp_path):
    program = tmp_path / "warpgauge-gemm"
    program.write_text(f"#!{sys.executable}\n{BENCHMARK}")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))


def test_the_observed_time_is_scaled_by_the_measured_ratio(benchmark, report, tmp_path):
    trace = Trace().linear(4096, 4095, 4096, 2000).linear(4096, 3001, 4096, 1500).save(tmp_path)
    (finding,) = report(trace)["findings"]  # padding 3001 proves to gain nothing
    assert (finding["basis"], finding["saving_ms"]) == ("measured", 1.5)
    assert [each["basis"] for each in report(trace, "--device", "none")["findings"]] == [
        "estimated",
        "estimated",
    ]


def test_another_card_measures_nothing(benchmark, report, tmp_path):
    result = report(Trace(name="NVIDIA A100").linear(4096, 4095, 4096, 2000).save(tmp_path))
    assert result["findings"][0]["basis"] == "estimated"
    assert "not from this machine's NVIDIA H100" in result["notes"][-1]


def test_the_real_benchmark_times_a_shape_beside_its_fix(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(host_program("gemm").parent))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    small, large = Gemm(8, 7, 8, 1, "bf16", "nt"), Gemm(128, 128, 128, 1, "bf16", "tn", "bias")
    times, device = time_cases([large, small], "cpu")
    assert 0 < times[small] < times[large]
    flags = "--device", "cpu", "--m", "1", "--n", "1", "--k", "1", "--out", tmp_path
    subprocess.run([host_program("gemm"), *flags], check=True, capture_output=True)
    assert ["device", device] in csv.reader((tmp_path / "environment.csv").read_text().splitlines())


def test_without_a_gpu_savings_stay_estimated(report, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(host_program("gemm").parent))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    result = report(Trace().linear(4096, 4095, 4096, 2000).save(tmp_path))
    assert result["findings"][0]["basis"] == "estimated"
