"""Reads the logs that the C programs import."""

import re

from warpgauge.errors import InputError
from warpgauge.explain.cases import Conv, Gemm, case_of
from warpgauge.explain.step import Step, modelled_step
from warpgauge.programs import host_program, run_on_shapes

MIN_VOCABULARY = 30_000  # a log names no size, and a wider output is hardly ever a hidden layer's


def read_log(data: bytes, steps: int | None) -> Step | None:
    """None if it is no log."""
    for kind in (Gemm, Conv):
        output = run_on_shapes(host_program(kind.family), data, "--list")
        if empty := re.search(
            r": ([^:]* without a shape .*|more than the limit .*)", output.messages
        ):
            raise InputError(empty[1])
        title = re.search(r": read as ([^;]+);", output.messages)
        if title and output.status == 0:
            calls = {}
            for row in output.rows:
                count = re.search(r"\((\d+) calls?\)$", row["name"])
                calls[case_of(kind, row)] = int(count[1]) if count else 1
            step = modelled_step(title[1], calls)
            step.count = steps or 1
            if not steps:
                step.notes.append("The whole log is taken for one step; --steps changes that.")
            sizes = (case.n for case in calls if isinstance(case, Gemm))
            step.size_names = {size: "vocabulary" for size in sizes if size >= MIN_VOCABULARY}
            step.notes += [
                f"Line {line}: {note}."
                for line, note in re.findall(r":(\d+): (.*)", output.messages)
                if "other text" not in note and "runs no GEMM" not in note
            ]
            return step
    return None
