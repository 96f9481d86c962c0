"""Times each costly shape of a finding beside its fix, with Warpgauge's benchmarks."""

import csv
import shutil
import tempfile
from pathlib import Path

from warpgauge.explain.cases import Case, axes_of, to_csv
from warpgauge.explain.findings import Change, Finding, rank
from warpgauge.explain.step import Step
from warpgauge.programs import run_on_shapes

# The library's first choice, which is what a framework runs.
VARIANTS = {"gemm": "cublaslt-first", "conv": "cudnn-first"}
COVERAGE = 0.9  # of a finding's time; the other shapes keep their estimates
MAX_CHANGES = 12
NO_GPU = 3


class NotMeasuredError(Exception):
    """Has a message unless there is simply nothing to measure with."""


def costly_changes(step: Step, finding: Finding) -> list[Change]:
    changes = sorted(finding.changes, key=lambda change: -step.cases[change.case].time_us)
    left_us = COVERAGE * sum(step.cases[change.case].time_us for change in changes)
    for count, change in enumerate(changes[:MAX_CHANGES], 1):
        left_us -= step.cases[change.case].time_us
        if left_us <= 0:
            return changes[:count]
    return []


def time_cases(cases: list[Case], device: str) -> tuple[dict[Case, float], str]:
    """The times of those that ran, and the device's name. The cases are of one family."""
    family = cases[0].family
    program = shutil.which(f"warpgauge-{family}")
    if not program:
        raise NotMeasuredError
    rows = [{"name": f"case {index}", **axes_of(case)} for index, case in enumerate(cases)]
    variant = "cpu" if device == "cpu" else VARIANTS[family]
    with tempfile.TemporaryDirectory() as folder:
        flags = "--device", device, "--variant", variant, "--out", folder
        output = run_on_shapes(program, to_csv(rows, rows[0]).encode(), *flags)
        if output.status == NO_GPU:
            raise NotMeasuredError
        times = {
            cases[int(row["name"].split()[1])]: float(row["time_us"])
            for row in output.rows
            if row["status"] == "ok"
        }
        if not times:
            raise NotMeasuredError(f"warpgauge-{family} timed no shape on {variant}")
        with Path(folder, "environment.csv").open() as file:
            return times, next(row[1] for row in csv.reader(file) if row[0] == "device")


def measure_finding(step: Step, finding: Finding, device: str) -> None:
    changes = costly_changes(step, finding)
    times: dict[Case, float] = {}
    for family in VARIANTS:
        pairs = [(each.case, each.fixed) for each in changes if each.case.family == family]
        if pairs:
            timed, name = time_cases(list(dict.fromkeys(sum(pairs, ()))), device)
            if step.is_observed and name != step.card.name:
                raise NotMeasuredError(f"the trace is not from this machine's {name}")
            times |= timed
    if not changes or any(each.case not in times or each.fixed not in times for each in changes):
        return
    for change in changes:
        usage = step.cases[change.case]
        before_us = usage.time_us if step.is_observed else max(usage.calls, 1) * times[change.case]
        ratio = times[change.fixed] * change.repeats / times[change.case]
        change.saving_us = before_us * (1 - ratio)
    finding.saving_us = sum(change.saving_us for change in finding.changes)
    finding.evidence += f"; shapes timed on {name}"
    finding.basis = "measured"


def measure(step: Step, findings: list[Finding], device: str) -> list[Finding]:
    """Ranks them again. Those that cannot be measured stay estimated."""
    try:
        for finding in findings:
            measure_finding(step, finding, device)
    except NotMeasuredError as error:
        step.notes += [f"Savings are estimated, since {cause}." for cause in error.args]
    return rank(step, findings)
