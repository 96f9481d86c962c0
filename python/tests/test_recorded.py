"""Real steps on an H200, from scripts/record_steps.py. cut_trace.py has cut the traces down."""

import csv
from pathlib import Path

import pytest

from warpgauge.programs import host_program, run_on_shapes

FOLDER = Path(__file__).parent / "recorded"
STEP_MS = {
    row["trace"]: float(row["step_ms"])
    for row in csv.DictReader((FOLDER / "steps.csv").read_text().splitlines())
}
PLANTED = {
    "attention-llama": "attention is not fused",
    "channels-stack": "channel count 98 is unaligned: use 104",
    "hidden-encoder": "hidden size 4100 is unaligned: use 4160",
    "hidden-llama": "hidden size 2730 is unaligned: use 2752",
    "host-resnet18": "bound by the host",
    "layout-resnet18": "use channels_last",
    "layout-resnet50": "use channels_last",
    "layout-vgg": "use channels_last",
    "tf32-vit": "fp32 GEMMs run without tf32",
    "vocabulary-gpt2": "vocabulary 50257: pad to 50304",
}
HEALTHY = ["channels-stack", "host-resnet18", "layout-resnet18", "layout-vgg", "vocabulary-gpt2"]


@pytest.mark.parametrize("name", PLANTED)
def test_the_planted_cause_is_the_one_finding_and_within_a_factor_of_two(name, report):
    (finding,) = report(FOLDER / f"{name}-planted.json.gz")["findings"]
    assert finding["action"].startswith(PLANTED[name])
    assert finding["basis"] == "estimated"
    assert 0.5 < finding["saving_ms"] / (STEP_MS[f"{name}-planted"] - STEP_MS[f"{name}-fixed"]) < 2


def test_a_new_wave_is_found(report):
    (finding,) = report(FOLDER / "wave-mlp-34.json.gz")["findings"]
    assert finding["action"] == "batch 34 starts a new wave: use 33"
    real_ms = STEP_MS["wave-mlp-34"] - STEP_MS["wave-mlp-33"] * 34 / 33
    assert finding["saving_ms"] == pytest.approx(real_ms, rel=0.25)


def test_a_wave_is_found_where_the_library_has_changed_its_tile(report):
    (finding,) = report(FOLDER / "wave-narrow-45.json.gz")["findings"]
    assert finding["action"] == "batch 45 starts a new wave: use 44"


def test_channels_last_is_not_advised_where_it_is_slower(report):
    assert STEP_MS["layout-regnet-fixed"] > STEP_MS["layout-regnet-planted"]
    assert report(FOLDER / "layout-regnet-planted.json.gz")["findings"] == []


def test_a_pageable_copy_is_found(report):
    (finding,) = report(FOLDER / "copy-resnet18-planted.json.gz")["findings"]
    assert finding["kind"] == "pinned_memory"


@pytest.mark.parametrize("name", [f"{n}-fixed" for n in HEALTHY] + ["wave-mlp-32", "wave-mlp-33"])
def test_a_healthy_step_gets_no_advice(name, report):
    assert report(FOLDER / f"{name}.json.gz")["findings"] == []


def test_a_cuda_graph_has_times_but_no_shapes(report):
    result = report(FOLDER / "host-resnet18-fixed.json.gz")
    assert result["time_ms"]["convolution"] == pytest.approx(0.18, abs=0.01)
    assert "no shape" in result["notes"][0]


def test_the_cases_of_resnet50_have_its_flops(report):
    def flops(row):
        sides = (-(-row[side] // row[f"stride_{side}"]) for side in "hw")
        return 2 * next(sides) * next(sides) * row["c"] * row["k"] * row["r"] * row["s"]

    rows = report(FOLDER / "layout-resnet50-planted.json.gz", "--list")
    for name, count in (("fwd", 53), ("dgrad", 52), ("wgrad", 53)):
        assert sum(row["calls"] for row in rows if row.get("pass") == name) == count
    forward = sum(flops(row) * row["calls"] for row in rows if row.get("pass") == "fwd")
    assert forward == pytest.approx(2 * 4.087e9, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "family"),
    [("layout-resnet50", "conv"), ("hidden-llama", "gemm"), ("hidden-llama", "attention")],
)
def test_a_benchmark_takes_its_rows_of_the_list(name, family, explain):
    text = explain(FOLDER / f"{name}-planted.json.gz", "--list", "--format", "csv")
    listed = run_on_shapes(host_program(family), text.encode(), "--list")
    assert len(listed.rows) == text.count(f"\n{family},") > 1
