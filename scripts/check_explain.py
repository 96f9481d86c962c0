#!/usr/bin/env python3
"""Checks warpgauge-explain's first finding against the real saving of each recorded experiment.

FOLDER is from scripts/record_steps.py. With warpgauge-gemm and warpgauge-conv on PATH, and the same
model of card, measured savings are judged too.
"""

import argparse
import csv
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from tabulate import tabulate

from warpgauge.explain.findings import MIN_SHARE

# By the first word of an experiment's name.
PLANTED_KIND = {
    "layout": "channels_last",
    "copy": "pinned_memory",
    "channels": "unaligned",
    "hidden": "unaligned",
}
# The least and the most that a saving may be, over the real one.
BOUNDS = {"estimated": (1 / 2, 2), "measured": (2 / 3, 4 / 3)}


def first_finding(trace: Path, device: str) -> dict[str, Any]:
    command = [sys.executable, "-m", "warpgauge.explain", str(trace), "--format", "json"]
    output = subprocess.run([*command, "--device", device], stdout=subprocess.PIPE, check=True)
    nothing = {"kind": "none", "saving_ms": 0, "basis": "estimated"}
    return next(iter(json.loads(output.stdout)["findings"]), nothing)


def real_savings(step_ms: dict[str, float]) -> dict[str, float]:
    """By trace. A wave's is that of the batch one smaller, for as many items, if it saves 5%."""
    savings = {}
    for trace, before in step_ms.items():
        name, variant = trace.rsplit("-", 1)
        if variant == "planted" and f"{name}-fixed" in step_ms:
            savings[trace] = before - step_ms[f"{name}-fixed"]
        elif variant.isdecimal() and (after := step_ms.get(f"{name}-{int(variant) - 1}")):
            saving = before - after * int(variant) / (int(variant) - 1)
            if saving > 0.05 * before:
                savings[trace] = saving
    return savings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with (folder / "steps.csv").open() as file:
        step_ms = {row["trace"]: float(row["step_ms"]) for row in csv.DictReader(file)}
    rows = []
    for trace, real_ms in sorted(real_savings(step_ms).items()):
        word = trace.split("-")[0]
        # A change that gains nothing must not be advised.
        gains = real_ms > MIN_SHARE * step_ms[trace]
        found = (first_finding(folder / f"{trace}.json.gz", device) for device in ("none", "0"))
        for basis, finding in {each["basis"]: each for each in found}.items():
            low, high = (bound * real_ms for bound in BOUNDS[basis])
            is_planted = finding["kind"] == PLANTED_KIND.get(word, word)
            holds = is_planted and low <= finding["saving_ms"] <= high if gains else not is_planted
            saving = finding["kind"], basis, finding["saving_ms"]
            rows.append((trace, step_ms[trace], *saving, real_ms, "pass" if holds else "FAIL"))
    headers = "trace", "step_ms", "first finding", "basis", "saving_ms", "real_ms", ""
    print(tabulate(rows, headers, floatfmt=".2f"))
    return int(not rows or any(row[-1] == "FAIL" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
