"""Runs Warpgauge's C programs."""

import csv
import io
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from warpgauge.errors import InputError


class Output(NamedTuple):
    status: int
    rows: list[dict[str, str]]
    messages: str


def host_program(name: str) -> Path:
    """The wheel's host-only build, unless WARPGAUGE_BIN_DIR names another."""
    folder = Path(os.environ.get("WARPGAUGE_BIN_DIR") or Path(__file__).parent / "bin")
    path = folder / f"warpgauge-{name}"
    if not path.is_file():
        raise InputError(f"{path} is missing; in a checkout, set WARPGAUGE_BIN_DIR=build/bin")
    return path


def run_on_shapes(program: Path | str, shapes: bytes, *flags: str) -> Output:
    command = [str(program), "--shapes", "-", "--format", "csv", *flags]
    done = subprocess.run(command, input=shapes, capture_output=True, check=False)
    rows = list(csv.DictReader(io.StringIO(done.stdout.decode())))
    return Output(done.returncode, rows, done.stderr.decode(errors="replace"))
