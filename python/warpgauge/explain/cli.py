"""Says where a step's time goes, and ranks what to change by the time that it saves."""

import argparse
import signal
import sys
from pathlib import Path

from warpgauge.errors import InputError
from warpgauge.explain.files import HOW_TO_RECORD, read_step
from warpgauge.explain.findings import find
from warpgauge.explain.measure import measure
from warpgauge.explain.output import format_cases, format_findings, format_page


def count(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) <= 2**24):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 to {2**24}")
    return int(text)


def device(text: str) -> str:
    if not (text.isdecimal() or text in ("cpu", "none")):
        raise argparse.ArgumentTypeError(f"'{text}' is not a CUDA index, cpu or none")
    return text


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "warpgauge-explain",
        description=__doc__,
        epilog=f"{HOW_TO_RECORD}\n\nExit status: 0 fine; 2 bad usage or input.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("file", type=Path, help="a PyTorch profiler trace, a library's log or a config.json")
    add("--format", choices=("table", "csv", "json"), default="table")
    add("--list", action="store_true", help="print the distinct cases instead of the findings")
    add(
        "--out", type=Path, metavar="DIR", help="also write DIR/explain.html, or a named .html file"
    )
    add("--device", type=device, default="0", metavar="N|cpu|none",
        help="where to time shapes, if warpgauge-gemm is on PATH (0)")  # fmt: skip
    add("--steps", type=count, metavar="N", help="how many steps a trace or a log holds")
    add("--batch", type=count, default=8, metavar="N", help="for a config: sequences a step (8)")
    add("--seq", type=count, metavar="N", help="for a config: tokens a sequence (up to 1024)")
    return parser


def write_page(out: Path, page: str) -> None:
    path = out if out.suffix == ".html" else out / "explain.html"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(page)


def main(arguments: list[str] | None = None) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    parser = make_parser()
    flags = parser.parse_args(arguments)
    try:
        step = read_step(flags.file, flags.steps, flags.batch, flags.seq)
        findings = find(step)
        if flags.device != "none" and not flags.list:
            findings = measure(step, findings, flags.device)
        if flags.out:
            write_page(flags.out, format_page(step, findings))
    except InputError as error:
        parser.exit(2, f"{parser.prog}: {flags.file}: {error}\n")
    except OSError as error:
        parser.exit(2, f"{parser.prog}: {error.filename or flags.file}: {error.strerror}\n")
    if flags.list:
        sys.stdout.write(format_cases(step, flags.format))
    else:
        sys.stdout.write(format_findings(step, findings, flags.format))
    return 0
